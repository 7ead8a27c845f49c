"""All orders at once, by the server's own reset points, with a key from the workflow ID."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowHistory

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
    key = f"{activity.info().workflow_id}/{activity.info().activity_type}"
    await payments.charge(order.id, order.card, order.cents, key=key)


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
    runs = client.list_workflows(f'BuildIds IN ("unversioned:{build_id}")', page_size=1)
    return [
        run.id
        async for run in runs
        if run.workflow_type == "OrderWorkflow" and run.status == WorkflowExecutionStatus.RUNNING
    ]


def reset_point(history: WorkflowHistory, build_id: str) -> int | None:
    builds = {
        event.event_id: event.workflow_task_completed_event_attributes.worker_version.build_id
        for event in history.events
    }
    return min((id for id, build in builds.items() if build == build_id), default=None)


async def recover(client: Client, build_id: str) -> None:
    async def recover_one(workflow_id: str) -> None:
        latest = await client.get_workflow_handle(workflow_id).describe()
        for point in latest.raw_info.auto_reset_points.points:
            if point.build_id == build_id and latest.close_time is None:
                request = ResetWorkflowExecutionRequest(
                    namespace=client.namespace,
                    workflow_execution=WorkflowExecution(workflow_id=workflow_id),
                    workflow_task_finish_event_id=point.first_workflow_task_completed_id,
                    reason="bad build",
                    request_id=f"{latest.run_id}-{build_id}",
                )
                await client.workflow_service.reset_workflow_execution(request)

    await asyncio.gather(*map(recover_one, await find_affected(client, build_id)))
