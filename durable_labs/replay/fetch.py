"""Download histories from a running server."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

from temporalio.client import WorkflowExecution
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.errors import UsageError
from durable_labs.history.files import to_json
from durable_labs.history.steps import History
from durable_labs.replay.model import HistoryFile
from durable_labs.sdk.connection import PATIENCE, connect
from durable_labs.text import shorten

_AT_ONCE = 8
_PATIENCE = timedelta(seconds=PATIENCE)


async def fetch(
    address: str,
    namespace: str,
    query: str | None,
    limit: int | None,
    folder: Path,
    on_saved: Callable[[], None],
) -> list[HistoryFile]:
    """Save each matching run in `folder`. Runs that expire meanwhile are passed over."""
    client = await connect(address, namespace)
    sources: list[HistoryFile] = []

    async def save(run: WorkflowExecution) -> None:
        handle = client.get_workflow_handle(run.id, run_id=run.run_id)
        try:
            events = (await handle.fetch_history(rpc_timeout=_PATIENCE)).events
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return
            raise
        name = f"{quote(run.id, safe='').lstrip('.')[:150]}_{quote(run.run_id, safe='')}.json"
        size = (folder / name).write_text(to_json(History(run.id, events)), "utf-8")
        sources.append(HistoryFile(name, str(folder / name), size=size))
        on_saved()

    try:
        folder.mkdir(parents=True, exist_ok=True)
        batch = []
        async for run in client.list_workflows(query, limit=limit, rpc_timeout=_PATIENCE):
            batch.append(run)
            if len(batch) == _AT_ONCE:
                await asyncio.gather(*map(save, batch))
                batch.clear()
        await asyncio.gather(*map(save, batch))
    except RPCError as error:
        raise UsageError(f"{address} answered: {shorten(error.message, 300)}") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}.") from None
    if not sources:
        matching = f" matches {query}" if query else " was found"
        raise UsageError(f"No workflow in namespace '{namespace}' at {address}{matching}.")
    return sorted(sources)
