"""A plain `def` activity, and a recovery that reads only histories."""

import asyncio
import uuid
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client, WorkflowHistory

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import notices, payments

TIMEOUT = timedelta(minutes=1)


@dataclass
class Order:
    id: str
    card: str
    cents: int


@activity.defn
def charge(order: Order) -> None:
    key = f"charge-{order.id}"
    asyncio.run(payments.charge(order.id, order.card, order.cents, key=key))


@activity.defn
async def send_receipt(order: Order) -> None:
    await notices.post(order.id, f"You paid {order.cents}")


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


ENDINGS = ("completed", "failed", "canceled", "terminated", "timed_out")


async def recover(client: Client, build_id: str) -> int:
    count = 0
    for id in sorted(await find_affected(client, build_id), reverse=True):
        history = await client.get_workflow_handle(id).fetch_history()
        last = history.events[-1]
        closed = any(last.HasField(f"workflow_execution_{it}_event_attributes") for it in ENDINGS)
        if not closed and (point := reset_point(history, build_id)):
            request = ResetWorkflowExecutionRequest(namespace=client.namespace, reason="receipts")
            request.workflow_execution.CopyFrom(WorkflowExecution(workflow_id=id))
            request.workflow_task_finish_event_id, request.request_id = point, uuid.uuid4().hex
            await client.workflow_service.reset_workflow_execution(request)
            count += 1
    return count
