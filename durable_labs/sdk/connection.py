"""Connect to a real server, or say why that failed."""

import asyncio
import os

from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig

from durable_labs.errors import UsageError
from durable_labs.sdk import runtime
from durable_labs.text import shorten

PATIENCE = 30
_OLDER_VARIABLES = {
    "TEMPORAL_TLS_CERT": "TEMPORAL_TLS_CLIENT_CERT_PATH",
    "TEMPORAL_TLS_CERT_DATA": "TEMPORAL_TLS_CLIENT_CERT_DATA",
    "TEMPORAL_TLS_KEY": "TEMPORAL_TLS_CLIENT_KEY_PATH",
    "TEMPORAL_TLS_KEY_DATA": "TEMPORAL_TLS_CLIENT_KEY_DATA",
    "TEMPORAL_TLS_CA": "TEMPORAL_TLS_SERVER_CA_CERT_PATH",
    "TEMPORAL_TLS_CA_DATA": "TEMPORAL_TLS_SERVER_CA_CERT_DATA",
}
"""The Temporal CLI still honours these names, and the SDK does not."""


def configured_namespace() -> str:
    """The one that the Temporal CLI would use."""
    return configuration().get("namespace") or "default"


def configuration() -> ClientConnectConfig:
    """The Temporal CLI's profile, under its variables."""
    renamed = {new: os.environ[old] for old, new in _OLDER_VARIABLES.items() if os.environ.get(old)}
    try:
        return ClientConfig.load_client_connect_config(override_env_vars=renamed | dict(os.environ))
    except (RuntimeError, ValueError, OSError) as error:
        raise UsageError(f"Cannot use the Temporal CLI's settings: {error}") from None


async def connect(address: str, namespace: str = "default", *, local: bool = False) -> Client:
    """TLS and API keys come from where the Temporal CLI takes them, unless `local` is set."""
    try:
        config = {} if local else configuration()
        config.update({"target_host": address, "namespace": namespace})
        connecting = Client.connect(**config, runtime=runtime.shared())
        return await asyncio.wait_for(connecting, 10 if local else PATIENCE)
    except (RuntimeError, ValueError, OSError) as error:
        said = str(error) or "it does not answer"
        cause = "connection refused" if "ConnectionRefused" in said else shorten(said, 200)
        raise UsageError(f"Cannot connect to {address}: {cause}.") from None
