"""Connect to a real server, or say why that failed."""

import asyncio

from temporalio.client import Client
from temporalio.envconfig import ClientConfig

from durable_labs.errors import UsageError
from durable_labs.sdk import runtime
from durable_labs.text import shorten

PATIENCE = 30


async def connect(address: str, namespace: str = "default", *, local: bool = False) -> Client:
    """TLS and API keys come from where the Temporal CLI takes them, unless `local` is set."""
    try:
        config = {} if local else ClientConfig.load_client_connect_config()
        config.update({"target_host": address, "namespace": namespace})
        connecting = Client.connect(**config, runtime=runtime.shared())
        return await asyncio.wait_for(connecting, 10 if local else PATIENCE)
    except (RuntimeError, ValueError, OSError) as error:
        said = str(error) or "it does not answer"
        cause = "connection refused" if "ConnectionRefused" in said else shorten(said, 200)
        raise UsageError(f"Cannot connect to {address}: {cause}.") from None
