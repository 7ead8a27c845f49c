"""Runs in a host: a caller of our own, so that the handler can be graded by itself."""

from contextlib import suppress
from types import ModuleType
from typing import Any

from temporalio import workflow
from temporalio.client import Client
from temporalio.exceptions import NexusOperationError
from temporalio.worker import Worker


@workflow.defn(sandboxed=False)
class Caller:
    @workflow.run
    async def run(self, operation: str, job: dict[str, Any]) -> None:
        """The history tells how the operation went."""
        shop: Any = workflow.create_nexus_client(service="PrintShop", endpoint="print-shop")
        with suppress(NexusOperationError):
            await shop.execute_operation(operation, job)


def worker(lab: ModuleType, client: Client) -> Worker:
    return Worker(client, task_queue="labs", workflows=[Caller])
