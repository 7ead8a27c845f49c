"""Download histories from a running server, while earlier ones are replayed."""

import asyncio
from collections import Counter, deque
from collections.abc import Generator
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

from temporalio.api.history.v1 import History as Events
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.errors import UsageError
from durable_labs.history.files import to_json
from durable_labs.history.steps import History
from durable_labs.replay.model import HistoryFile, Selection
from durable_labs.sdk.connection import PATIENCE, connect
from durable_labs.text import shorten

_AT_ONCE = 16
_PATIENCE = timedelta(seconds=PATIENCE)


def fetch(runs: Selection, folder: Path, keep: bool) -> Generator[HistoryFile, None, None]:
    """Save each run in `folder`, as JSON if it is to be kept. Runs that expire are passed over."""
    found = False
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with asyncio.Runner() as runner:
            client = runner.run(connect(runs.address, runs.namespace))
            waiting, loop = deque(runner.run(_list(client, runs))), runner.get_loop()
            saving = deque[asyncio.Task[HistoryFile | None]]()
            try:
                while waiting or saving:
                    while waiting and len(saving) < _AT_ONCE:
                        saving.append(
                            loop.create_task(_save(client, *waiting.popleft(), folder, keep))
                        )
                    if file := loop.run_until_complete(saving.popleft()):
                        found = True
                        yield file
            finally:
                for task in saving:  # One error is enough.
                    task.cancel()
    except RPCError as error:
        raise UsageError(f"{runs.address} answered: {shorten(error.message, 300)}") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    if not found and not runs.allow_empty:
        matching = f"matches {runs.query}" if runs.query else "was found"
        raise UsageError(
            f"No workflow in namespace '{runs.namespace}' at {runs.address} {matching}. "
            "If that is no fault, give --allow-empty."
        )


async def _list(client: Client, runs: Selection) -> list[tuple[str, str]]:
    chosen, of_type = [], Counter[str]()
    limit = None if runs.sample else runs.limit
    async for run in client.list_workflows(runs.query, limit=limit, rpc_timeout=_PATIENCE):
        of_type[run.workflow_type] += 1
        if not runs.sample or of_type[run.workflow_type] <= runs.sample:
            chosen.append((run.id, run.run_id))
        if len(chosen) == runs.limit:
            break
    return sorted(chosen, key=lambda run: _file_name(*run))


async def _save(
    client: Client, workflow_id: str, run_id: str, folder: Path, keep: bool
) -> HistoryFile | None:
    handle = client.get_workflow_handle(workflow_id, run_id=run_id)
    try:
        events = (await handle.fetch_history(rpc_timeout=_PATIENCE)).events
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return None
        raise
    path = folder / _file_name(workflow_id, run_id)
    if keep:
        size = path.write_text(to_json(History(workflow_id, events)), "utf-8")
        return HistoryFile(str(path), str(path), size=size)
    size = path.write_bytes(Events(events=events).SerializeToString())
    # Its JSON would be about five times as long, and limits go by that.
    return HistoryFile(path.name, str(path), size=5 * size, fetched_id=workflow_id)


def _file_name(workflow_id: str, run_id: str) -> str:
    return f"{quote(workflow_id, safe='').lstrip('.')[:150]}_{quote(run_id, safe='')}.json"
