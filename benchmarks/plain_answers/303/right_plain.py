"""Lab 303, answered plainly by a model that had the stub and the contract, but no solution."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import mail

TIMEOUT = timedelta(seconds=10)
RETRIES = RetryPolicy(maximum_attempts=3, non_retryable_error_types=["BadAddress"])


@dataclass
class Mailing:
    subject: str
    addresses: list[str]
    batch_size: int = 10


@dataclass
class Batch:
    subject: str
    addresses: list[str]


@dataclass
class Email:
    to: str
    subject: str


@activity.defn
async def send_email(email: Email) -> None:
    info = activity.info()
    # The same in every attempt of this activity, and in no other activity.
    key = f"{info.workflow_run_id}/{info.activity_id}"
    await mail.send(email.to, email.subject, key=key)


async def deliver(email: Email) -> bool:
    """Workflow code that has one email sent. False if the address is bad."""
    try:
        await workflow.execute_activity(
            send_email, email, start_to_close_timeout=TIMEOUT, retry_policy=RETRIES
        )
    except ActivityError as error:
        if isinstance(error.cause, ApplicationError) and error.cause.type == "BadAddress":
            workflow.logger.warning("Skipped %s", email.to)
            return False
        raise
    return True


def split(mailing: Mailing) -> list[Batch]:
    size = mailing.batch_size
    starts = range(0, len(mailing.addresses), size)
    return [Batch(mailing.subject, mailing.addresses[start : start + size]) for start in starts]


@workflow.defn
class BatchWorkflow:
    @workflow.run
    async def run(self, batch: Batch) -> int:
        sent = 0
        for address in batch.addresses:
            if await deliver(Email(address, batch.subject)):
                sent += 1
        return sent


@workflow.defn
class ChildBatchesWorkflow:
    @workflow.run
    async def run(self, mailing: Mailing) -> int:
        total = 0
        for number, batch in enumerate(split(mailing)):
            total += await workflow.execute_child_workflow(
                BatchWorkflow.run, batch, id=f"{workflow.info().workflow_id}-batch-{number}"
            )
        return total
