"""The workflows whose histories lab 104 reads."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

TIMEOUT = timedelta(hours=1)


@dataclass
class MathInput:
    a: int
    b: int


@activity.defn
async def add(input: MathInput) -> int:
    return input.a + input.b


@activity.defn
async def multiply(a: int, b: int) -> int:
    return a * b


@activity.defn
async def echo(value: Any) -> Any:
    return value


@activity.defn
async def refuse(reason: str) -> None:
    raise ApplicationError(reason, non_retryable=True)


@activity.defn
async def linger() -> None:
    activity.heartbeat()  # The reply to a heartbeat is what brings a cancellation.
    await asyncio.Event().wait()


@workflow.defn
class WaitWorkflow:
    """Adds, waits for `submit`, and subtracts. With no value in time, it returns the sum."""

    def __init__(self) -> None:
        self.value: int | None = None

    @workflow.signal
    def submit(self, value: int) -> None:
        self.value = value

    @workflow.signal
    def note(self, word: str, number: int) -> None:
        """Only there to be found in the history."""

    @workflow.signal
    def attach(self, value: Any) -> None:
        """Likewise, with one argument of any kind."""

    @workflow.signal
    def ping(self) -> None:
        """Likewise, with no arguments."""

    @workflow.run
    async def run(self, input: MathInput, wait: int) -> int:
        total = await workflow.execute_activity(add, input, start_to_close_timeout=TIMEOUT)
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: self.value is not None, timeout=wait)
        return total - (self.value or 0)


@workflow.defn
class OverlapWorkflow:
    """Runs activities and timers all at once, and then stays open."""

    @workflow.run
    async def run(self, a: int, b: int, wait: int) -> None:
        await asyncio.gather(
            workflow.sleep(2 * wait),
            workflow.execute_activity(add, MathInput(a, b), start_to_close_timeout=TIMEOUT),
            workflow.execute_activity(add, MathInput(a, b + 1), start_to_close_timeout=TIMEOUT),
            workflow.execute_activity(multiply, args=[a, b], start_to_close_timeout=TIMEOUT),
            workflow.sleep(wait),
        )
        await workflow.wait_condition(lambda: False)


@workflow.defn
class EchoWorkflow:
    """Echoes all the values at once, and sets two timers of one length. It cancels the first."""

    @workflow.run
    async def run(self, values: list[Any]) -> list[Any]:
        echoes = [
            workflow.start_activity(echo, args=[value], start_to_close_timeout=TIMEOUT)
            for value in values
        ]
        first, second = (asyncio.create_task(workflow.sleep(60)) for _ in range(2))
        await asyncio.gather(*echoes)
        first.cancel()
        await second
        return values[:1]


@workflow.defn
class MishapWorkflow:
    """Its timer is cancelled, and activities fail, time out and are cancelled. It stays open."""

    @workflow.run
    async def run(self, a: int, b: int) -> None:
        deadline = asyncio.create_task(workflow.sleep(600))
        with suppress(ActivityError):
            await workflow.execute_activity(refuse, "no", start_to_close_timeout=TIMEOUT)
        deadline.cancel()
        with suppress(ActivityError):
            await workflow.execute_activity(
                multiply,
                args=[a, b],
                start_to_close_timeout=timedelta(seconds=10),
                retry_policy=RetryPolicy(maximum_attempts=1),
            )
        lingering = workflow.start_activity(
            linger,
            start_to_close_timeout=TIMEOUT,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        await workflow.execute_activity(add, MathInput(a, b), start_to_close_timeout=TIMEOUT)
        lingering.cancel()
        with suppress(ActivityError):
            await lingering
        await workflow.wait_condition(lambda: False)


@workflow.defn
class FailingWorkflow:
    """Fails for this reason, under a chain of `depth` other failures."""

    @workflow.run
    async def run(self, reason: str, depth: int) -> None:
        if depth == 0:
            raise ApplicationError(reason)
        try:
            await workflow.execute_activity(refuse, reason, start_to_close_timeout=TIMEOUT)
        except ActivityError as error:
            if depth == 1:
                raise
            raise ApplicationError("could not go on") from error


@workflow.defn
class CountdownWorkflow:
    """Continues as new until the count is zero."""

    @workflow.run
    async def run(self, count: int) -> None:
        if count:
            workflow.continue_as_new(count - 1)
