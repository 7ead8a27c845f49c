"""Lab 301, answered plainly by a model that had the stub and the contract, but no solution."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import mail

TIMEOUT = timedelta(seconds=10)


@dataclass
class Mailing:
    subject: str
    addresses: list[str]


@dataclass
class Email:
    to: str
    subject: str


@activity.defn
async def send_email(email: Email) -> None:
    info = activity.info()
    await mail.send(email.to, email.subject, key=f"{info.workflow_run_id}-{info.activity_id}")


@workflow.defn
class OneByOneWorkflow:
    @workflow.run
    async def run(self, mailing: Mailing) -> int:
        policy = RetryPolicy(maximum_attempts=3, non_retryable_error_types=["BadAddress"])
        sent = 0
        for address in mailing.addresses:
            try:
                await workflow.execute_activity(
                    send_email,
                    Email(address, mailing.subject),
                    start_to_close_timeout=TIMEOUT,
                    retry_policy=policy,
                )
            except ActivityError as error:
                if isinstance(error.cause, ApplicationError) and error.cause.type == "BadAddress":
                    continue
                raise
            sent += 1
        return sent
