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
    # TODO Task 1: charge the card with `payments.charge`, once for each order.
    raise NotImplementedError("Task 1: charge the card.")


@activity.defn
async def check_settled(charge_id: str) -> None:
    # TODO Task 3: ask `settlement.is_settled` once, and fail if it is not.
    raise NotImplementedError("Task 3: ask `settlement.is_settled` once, and fail if it is not.")


@workflow.defn
class CheckoutWorkflow:
    # TODO Task 1: keep the outcome where the update can wait for it.

    @workflow.update
    async def decision(self) -> str:
        # TODO Task 1: answer as soon as the card is approved or declined.
        raise NotImplementedError("Task 1: answer as soon as the card is approved or declined.")

    @workflow.run
    async def run(self, order: Order) -> str:
        # TODO Task 3: poll until the charge is settled.
        # TODO Task 1: authorize in a local activity.
        raise NotImplementedError("Task 1: authorize in a local activity.")


async def pay(client: Client, order: Order) -> str:
    # TODO Task 2: start the checkout and get its decision, in one request.
    raise NotImplementedError("Task 2: start the checkout and get its decision, in one request.")
