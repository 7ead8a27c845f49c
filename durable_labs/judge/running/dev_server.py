"""One dev server process, in memory, for the checks that need what only a real server has."""

import asyncio
import json
import secrets
from contextlib import suppress
from datetime import timedelta

import psutil
from temporalio.api.workflowservice.v1 import (
    GetSystemInfoRequest,
    ListWorkflowExecutionsRequest,
    RegisterNamespaceRequest,
)
from temporalio.client import Client
from temporalio.service import RPCError

from durable_labs.binary import HOW_TO_GET_DEV_SERVER, find_temporal
from durable_labs.errors import KitError
from durable_labs.judge.running.server import Server

_OLDEST = (1, 31)
_TRIES = 1000
_SETTINGS = {
    "frontend.enableServerVersionCheck": False,
    # The judge looks many times a second.
    "frontend.namespaceRPS.visibility": 10_000,
    "frontend.globalNamespaceWorkerDeploymentReadRPS": 10_000,
    # What follows only shortens waits that would otherwise take seconds or minutes.
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
    "matching.wv.VersionDrainageStatusVisibilityGracePeriod": "200ms",
    "matching.wv.VersionDrainageStatusRefreshInterval": "200ms",
    "history.workflowIdReuseMinimalInterval": "0s",
    "system.namespaceCacheRefreshInterval": "200ms",
    "system.refreshNexusEndpointsMinWait": "10ms",
    "component.nexusoperations.retryPolicy.initialInterval": "50ms",
}


class DevServer(Server):
    """It costs over a second of processor time to start, so scenarios share one where they can."""

    async def new_namespace(self, prefix: str) -> Client:
        """A client in a namespace whose name no answer can foresee."""
        client = await self.connect(f"{prefix}-{secrets.token_hex(3)}")
        request = RegisterNamespaceRequest(namespace=client.namespace)
        request.workflow_execution_retention_period.FromTimedelta(timedelta(days=1))
        await client.workflow_service.register_namespace(request)
        for _ in range(_TRIES):
            if await _can_list(client):
                return client
        raise KitError("The dev server made a namespace, and does not serve it.")

    def _program(self) -> str:
        if not (temporal := find_temporal()):
            raise KitError(
                f"This check needs Temporal's dev server, which was not found.\n"
                f"{HOW_TO_GET_DEV_SERVER}"
            )
        return temporal

    def _command(self) -> list[str]:
        # With no environment, it reads none of the user's settings.
        command = ["env", "-i", "HOME=/nonexistent", self._program(), "server", "start-dev"]
        command += ["--headless", "--ip=127.0.0.1", f"--port={self._port}", "--log-level=never"]
        return command + [
            f"--dynamic-config-value={key}={json.dumps(value)}" for key, value in _SETTINGS.items()
        ]

    async def _is_ready(self, process: psutil.Process) -> bool:
        """It listens before it answers."""
        with suppress(RuntimeError, RPCError):
            client = await self.connect("default")
            await _require_version(client)
            return await _can_list(client)
        return False


async def _can_list(client: Client) -> bool:
    with suppress(RPCError):
        request = ListWorkflowExecutionsRequest(namespace=client.namespace)
        await client.workflow_service.list_workflow_executions(request)
        return True
    await asyncio.sleep(0.02)
    return False


async def _require_version(client: Client) -> None:
    version = (await client.workflow_service.get_system_info(GetSystemInfoRequest())).server_version
    if tuple(map(int, version.split(".")[:2])) < _OLDEST:
        raise KitError(
            f"This check needs server {_OLDEST[0]}.{_OLDEST[1]} or newer, and {find_temporal()} "
            f"has {version}. Upgrade or remove it.\n{HOW_TO_GET_DEV_SERVER}"
        )
