"""`labs history` on one long history, beside the same command at an earlier commit.

The history is recorded from a real run the first time, and kept in .labs/benchmarks/history.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile

import replay_orders as orders
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from timing import LABS, ROOT, compare

from durable_labs.history.files import read_history, to_json
from durable_labs.history.steps import History
from durable_labs.judge.running.server import Server

EVENTS_A_ROUND = 49


async def record(path, size):
    server = await Server.start()
    try:
        client = await server.connect("default")
        async with Worker(
            client,
            task_queue="bench",
            workflows=[orders.Countdown],
            workflow_runner=UnsandboxedWorkflowRunner(),
            debug_mode=True,
        ):
            rounds = size // EVENTS_A_ROUND
            run = await client.start_workflow("Countdown", rounds, id="long", task_queue="bench")
            await run.result()
            history = History(run.id, (await run.fetch_history()).events)
    finally:
        server.close()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(to_json(history))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=90_000, help="events")
    parser.add_argument("--against", default="a96b05f", help="a commit; by default, version 0.1.0")
    options = parser.parse_args()
    path = ROOT / f".labs/benchmarks/history/{options.size}.json"
    if not path.exists():
        asyncio.run(record(path, options.size))
    with tempfile.TemporaryDirectory() as earlier:
        archive = ["git", "-C", ROOT, "archive", options.against, "durable_labs"]
        subprocess.run(["tar", "-xC", earlier], input=subprocess.check_output(archive), check=True)
        before = ["env", f"PYTHONPATH={earlier}", sys.executable, "-P", "-m", "durable_labs"]
        print(f"{len(read_history(path).events):,} events")
        compare({options.against: [*before, "history", path], "now": [*LABS, "history", path]})
