"""The SDK's test environment and debugger, set up in ways that it has no option for."""

import pdb
from collections.abc import Awaitable, Callable
from types import SimpleNamespace
from typing import Any

from temporalio.client import Client
from temporalio.testing import WorkflowEnvironment
from temporalio.testing._workflow import _V1WorkflowEnvironment
from temporalio.worker._debugger import _build_workflow_pdb_class


def time_skipping_environment(
    client: Client, shutdown: Callable[[], Awaitable[None]]
) -> WorkflowEnvironment:
    """What `start_time_skipping` gives, for a server that is already running."""
    server: Any = SimpleNamespace(shutdown=shutdown)
    return _V1WorkflowEnvironment(client, server)


def workflow_debugger() -> type[pdb.Pdb]:
    """A debugger that the sandbox lets work."""
    debugger: type[pdb.Pdb] = _build_workflow_pdb_class()
    return debugger
