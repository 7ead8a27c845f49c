"""Lab 702: resets."""

import asyncio
import os
import sys
import uuid
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowHistory
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import notices, payments

TIMEOUT = timedelta(minutes=1)


@dataclass
class Order:
    id: str
    card: str
    cents: int


@activity.defn
async def charge(order: Order) -> None:
    key = f"charge-{order.id}"
    await payments.charge(order.id, order.card, order.cents, key=key)


@activity.defn
async def send_receipt(order: Order) -> None:
    await notices.post(order.id, f"You paid {order.cents}")


@activity.defn
async def send_reminder(order: Order) -> None:
    await notices.post(order.id, f"You owe {order.cents}")


@workflow.defn
class OrderWorkflow:
    """The repaired code. The bad build ran `send_reminder` in place of `send_receipt`."""

    def __init__(self) -> None:
        self.confirmed = self.dispatched = False
        self.notes: list[str] = []

    @workflow.signal
    def confirm(self) -> None:
        self.confirmed = True

    @workflow.signal
    def add_note(self, note: str) -> None:
        self.notes.append(note)

    @workflow.signal
    def dispatch(self) -> None:
        self.dispatched = True

    @workflow.run
    async def run(self, order: Order) -> list[str]:
        await workflow.wait_condition(lambda: self.confirmed)
        await workflow.execute_activity(charge, order, start_to_close_timeout=TIMEOUT)
        await workflow.execute_activity(send_receipt, order, start_to_close_timeout=TIMEOUT)
        await workflow.wait_condition(lambda: self.dispatched)
        return self.notes


async def find_affected(client: Client, build_id: str) -> list[str]:
    query = (
        "WorkflowType = 'OrderWorkflow' AND ExecutionStatus = 'Running' "
        f"AND BuildIds = 'unversioned:{build_id}'"
    )
    return [run.id async for run in client.list_workflows(query)]


def reset_point(history: WorkflowHistory, build_id: str) -> int | None:
    for event in history.events:
        if event.workflow_task_completed_event_attributes.worker_version.build_id == build_id:
            return event.event_id
    return None


async def recover(client: Client, build_id: str) -> None:
    for workflow_id in await find_affected(client, build_id):
        # The list may be out of date, so the latest run decides.
        latest = await client.get_workflow_handle(workflow_id).describe()
        if latest.status != WorkflowExecutionStatus.RUNNING:
            continue
        run = client.get_workflow_handle(workflow_id, run_id=latest.run_id)
        point = reset_point(await run.fetch_history(), build_id)
        if point is None:
            continue
        await client.workflow_service.reset_workflow_execution(
            ResetWorkflowExecutionRequest(
                namespace=client.namespace,
                workflow_execution=WorkflowExecution(workflow_id=run.id, run_id=latest.run_id),
                workflow_task_finish_event_id=point,
                reason=f"Build {build_id} was bad",
                request_id=str(uuid.uuid4()),
            )
        )


async def main(*words: str) -> None:
    client = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "localhost:7233"))
    match words:
        case ("worker", build_id):
            await Worker(
                client,
                task_queue="labs",
                workflows=[OrderWorkflow],
                activities=[charge, send_receipt, send_reminder],
                build_id=build_id,
            ).run()
        case ("recover", build_id):
            await recover(client, build_id)
        case _:
            print("Give one of: worker ID, recover ID")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
