"""Replay a folder, or a server's runs, as the SDK documents it. Writes the run IDs that fail."""

import asyncio
import json
import os
import sys
from pathlib import Path

from replay_orders import Checkout
from temporalio.client import Client, WorkflowHistory
from temporalio.worker import Replayer


async def main():
    async def histories():
        for path in sorted(Path(sys.argv[1]).glob("*.json")):
            yield WorkflowHistory.from_json(path.stem, path.read_text())

    if Path(sys.argv[1]).is_dir():
        runs = histories()
    else:
        runs = (await Client.connect(sys.argv[1])).list_workflows().map_histories()
    replayer = Replayer(workflows=[Checkout])
    results = await replayer.replay_workflows(runs, raise_on_replay_failure=False)
    Path(sys.argv[2]).write_text(json.dumps(sorted(results.replay_failures)))


if __name__ == "__main__":
    asyncio.run(main())
    os._exit(0)  # Older SDKs can abort while the interpreter shuts down.
