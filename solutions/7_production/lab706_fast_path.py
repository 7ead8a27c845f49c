"""Lab 706: answer early, and settle slowly."""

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
        self.outcome: str | None = None

    @workflow.update
    async def decision(self) -> str:
        await workflow.wait_condition(lambda: self.outcome is not None)
        assert self.outcome
        return self.outcome

    @workflow.run
    async def run(self, order: Order) -> str:
        charge_id = await workflow.execute_local_activity(
            authorize, order, start_to_close_timeout=TIMEOUT
        )
        self.outcome = "approved" if charge_id else "declined"
        if charge_id:
            await workflow.execute_activity(
                check_settled,
                charge_id,
                start_to_close_timeout=TIMEOUT,
                retry_policy=RetryPolicy(initial_interval=POLL_EVERY, backoff_coefficient=1),
            )
        await workflow.wait_condition(workflow.all_handlers_finished)
        return "settled" if charge_id else "declined"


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
