"""Lab 201, answered plainly by a model that had the stub and the contract, but no solution."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, exceptions, workflow
from temporalio.common import RetryPolicy

ATTEMPT = timedelta(seconds=3)
OVERALL = timedelta(seconds=15)


@dataclass
class Parcel:
    kilograms: int
    delay: int


@dataclass
class Quote:
    cents: int


@activity.defn
async def get_quote(parcel: Parcel) -> Quote:
    """Stands in for a carrier that takes `delay` seconds to answer."""
    await asyncio.sleep(parcel.delay)
    if parcel.kilograms > 30:
        raise exceptions.ApplicationError("too heavy", non_retryable=True)
    return Quote(cents=500 + 100 * parcel.kilograms)


def no_quote(error: exceptions.ActivityError) -> str:
    cause = error.cause
    if isinstance(cause, exceptions.TimeoutError):
        return "no quote: timed out"
    return f"no quote: {cause.message}"


@workflow.defn
class QuickQuoteWorkflow:
    @workflow.run
    async def run(self, parcel: Parcel) -> str:
        try:
            quote = await workflow.execute_activity(
                get_quote,
                parcel,
                start_to_close_timeout=ATTEMPT,
                retry_policy=RetryPolicy(maximum_attempts=1),
            )
        except exceptions.ActivityError as error:
            return no_quote(error)
        return f"{quote.cents} cents"


@workflow.defn
class PatientQuoteWorkflow:
    @workflow.run
    async def run(self, parcel: Parcel) -> str:
        try:
            quote = await workflow.execute_activity(
                get_quote, parcel, start_to_close_timeout=ATTEMPT, schedule_to_close_timeout=OVERALL
            )
        except exceptions.ActivityError as error:
            return no_quote(error)
        return f"{quote.cents} cents"
