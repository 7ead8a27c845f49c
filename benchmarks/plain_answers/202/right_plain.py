"""Lab 202, answered plainly by a model that had the stub and the contract, but no solution."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import payments

TIMEOUT = timedelta(seconds=10)


@dataclass
class Payment:
    order_id: str
    card: str
    cents: int


@activity.defn
async def charge_card(payment: Payment) -> str:
    return await payments.charge(
        payment.order_id, payment.card, payment.cents, key=payment.order_id
    )


@workflow.defn
class PaymentWorkflow:
    @workflow.run
    async def run(self, payment: Payment) -> str:
        policy = RetryPolicy(
            initial_interval=timedelta(seconds=1),
            backoff_coefficient=2.0,
            maximum_interval=timedelta(minutes=1),
            maximum_attempts=5,
            non_retryable_error_types=["CardDeclined"],
        )
        try:
            return await workflow.execute_activity(
                charge_card, payment, start_to_close_timeout=TIMEOUT, retry_policy=policy
            )
        except ActivityError as error:
            raise ApplicationError(
                f"Payment failed: {error.cause}", type="PaymentFailed"
            ) from error
