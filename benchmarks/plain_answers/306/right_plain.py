"""Lab 306, answered plainly by a model that had the stub and the contract, but no solution."""

import asyncio
from dataclasses import dataclass, replace
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import mail

TIMEOUT = timedelta(seconds=10)
RETRIES = RetryPolicy(maximum_attempts=3, non_retryable_error_types=["BadAddress"])


@dataclass
class LongMailing:
    subject: str
    window: int = 10
    page_size: int = 100
    offset: int = 0
    sent: int = 0


@dataclass
class Page:
    offset: int
    limit: int


@dataclass
class Email:
    to: str
    subject: str


@activity.defn
async def load_page(page: Page) -> list[str]:
    return await mail.subscribers(page.offset, page.limit)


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


async def send_page(mailing: LongMailing, addresses: list[str]) -> int:
    slots = asyncio.Semaphore(mailing.window)

    async def send_one(address: str) -> bool:
        async with slots:
            return await deliver(Email(address, mailing.subject))

    results = await asyncio.gather(*(send_one(address) for address in addresses))
    return sum(results)


@workflow.defn
class LongMailingWorkflow:
    @workflow.run  # noqa: RET503
    async def run(self, mailing: LongMailing) -> int:
        page = Page(mailing.offset, mailing.page_size)
        addresses = await workflow.execute_activity(load_page, page, start_to_close_timeout=TIMEOUT)
        sent = mailing.sent + await send_page(mailing, addresses)
        if len(addresses) < mailing.page_size:
            return sent
        workflow.continue_as_new(
            replace(mailing, offset=mailing.offset + mailing.page_size, sent=sent)
        )
