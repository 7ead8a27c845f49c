"""Waits on an asyncio event, returns early when declined, and caps the backoff instead."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client, WithStartWorkflowOperation
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import payments, settlement

TASK_QUEUE = "labs"
TIMEOUT = timedelta(seconds=5)
POLL_EVERY = timedelta(minutes=1)


@dataclass
class Order:
    id: str
    card: str
    cents: int


@activity.defn
async def authorize(order: Order) -> str | None:
    """The charge's ID, or None if the card is declined."""
    try:
        return await payments.charge(order.id, order.card, order.cents, key=order.id)
    except payments.CardDeclined:
        return None


@activity.defn
async def check_settled(charge_id: str) -> None:
    if not await settlement.is_settled(charge_id):
        raise ApplicationError("Not settled yet", category=ApplicationErrorCategory.BENIGN)


@workflow.defn
class CheckoutWorkflow:
    def __init__(self) -> None:
        self.decided = asyncio.Event()
        self.charge_id: str | None = None

    @workflow.update
    async def decision(self) -> str:
        await self.decided.wait()
        return "declined" if self.charge_id is None else "approved"

    @workflow.run
    async def run(self, order: Order) -> str:
        self.charge_id = await workflow.start_local_activity(
            authorize, order, schedule_to_close_timeout=timedelta(minutes=5)
        )
        self.decided.set()
        await workflow.wait_condition(workflow.all_handlers_finished)
        if self.charge_id is None:
            return "declined"
        policy = RetryPolicy(initial_interval=POLL_EVERY, maximum_interval=POLL_EVERY)
        await workflow.execute_activity(
            check_settled, self.charge_id, start_to_close_timeout=TIMEOUT, retry_policy=policy
        )
        return "settled"


async def pay(client: Client, order: Order) -> str:
    start = WithStartWorkflowOperation(
        CheckoutWorkflow.run,
        order,
        id=f"checkout-{order.id}",
        task_queue=TASK_QUEUE,
        id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
    )
    return await client.execute_update_with_start_workflow(
        CheckoutWorkflow.decision, start_workflow_operation=start
    )
