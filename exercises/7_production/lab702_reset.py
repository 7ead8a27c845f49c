"""Lab 702: resets. The lesson is lab702_reset.md, beside this file."""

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
    # TODO Task 1: this key survives a retry, but not a reset.
    key = f"{activity.info().workflow_run_id}-{activity.info().activity_id}"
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
    # TODO Task 2: list the running orders that this build touched.
    raise NotImplementedError("Task 2: list the running orders that this build touched.")


def reset_point(history: WorkflowHistory, build_id: str) -> int | None:
    # TODO Task 3: find the event to go back to.
    raise NotImplementedError("Task 3: find the event to go back to.")


async def recover(client: Client, build_id: str) -> None:
    # TODO Task 4: reset each affected order.
    raise NotImplementedError("Task 4: reset each affected order.")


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
