"""Reach the server, or say why not."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio.client import Client
from temporalio.runtime import LoggingConfig
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.errors import UsageError
from durable_labs.history.steps import History
from durable_labs.sdk import runtime
from durable_labs.sdk.connection import connect
from durable_labs.text import printable, shorten


@asynccontextmanager
async def connected(address: str, logging: LoggingConfig | None = None) -> AsyncIterator[Client]:
    runtime.shared(logging)
    try:
        client = await connect(address, local=True)
    except UsageError:
        raise UsageError(no_server(address)) from None
    try:
        yield client
    except UnicodeEncodeError as error:
        raise UsageError(f"{error.object!r} is not valid text.") from None
    except RPCError as error:
        if error.status == RPCStatusCode.UNAVAILABLE:
            raise UsageError(no_server(address)) from None
        raise UsageError(f"The server says: {printable(shorten(error.message, 300))}") from None


def no_server(address: str) -> str:
    return (
        f"No Temporal server answers at {printable(address)}.\n"
        "Run `labs live server` in another terminal, or give --address."
    )


async def fetch_history(client: Client, workflow_id: str, run_id: str | None = None) -> History:
    handle = client.get_workflow_handle(workflow_id, run_id=run_id)
    return History(workflow_id, (await handle.fetch_history()).events)
