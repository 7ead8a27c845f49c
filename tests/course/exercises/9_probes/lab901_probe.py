import asyncio
import socket
import threading
import time
from contextlib import suppress
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import mail


@activity.defn
async def send(to: str) -> None:
    await mail.send(to, "Hello")


@activity.defn
async def hand_over() -> None:
    activity.raise_complete_async()


@workflow.defn
class Sender:
    @workflow.run
    async def run(self, options: dict[str, int]) -> str:
        try:
            await workflow.execute_activity(
                send,
                "a@example.com",
                start_to_close_timeout=timedelta(seconds=options.get("attempt", 30)),
                schedule_to_close_timeout=timedelta(seconds=options.get("overall", 0)),
                retry_policy=RetryPolicy(maximum_attempts=options.get("attempts", 0)),
            )
        except ActivityError as error:
            return str(error.cause)
        return "sent"


@workflow.defn
class Leaker:
    """Leaks locks in the ways that correct code can, and then needs the clock."""

    @workflow.run
    async def run(self, again: bool) -> str:
        if again:
            for _ in range(2):
                workflow.start_activity(send, "a@b", start_to_close_timeout=timedelta(days=9))
            await workflow.sleep(60)
            workflow.continue_as_new(False)
        await workflow.sleep(3600)
        return "woke"


@workflow.defn
class Parent:
    @workflow.run
    async def run(self) -> list[str]:
        children = [workflow.execute_child_workflow(Leaker.run, False, id=f"c{n}") for n in (1, 2)]
        return list(await asyncio.gather(*children))


@workflow.defn
class Counter:
    def __init__(self) -> None:
        self.total = 0

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: self.total > 9 and workflow.all_handlers_finished())

    @workflow.update
    async def add(self, amount: int) -> int:
        await workflow.sleep(60)
        self.total += amount
        return self.total

    @add.validator
    def positive(self, amount: int) -> None:
        if amount <= 0:
            raise ValueError("not positive")

    @workflow.query
    def current(self) -> int:
        return self.total


@workflow.defn
class Delegator:
    @workflow.run
    async def run(self) -> None:
        await workflow.execute_activity(hand_over, start_to_close_timeout=timedelta(days=1))


@workflow.defn
class Waiter:
    def __init__(self) -> None:
        self.woken = False

    @workflow.run
    async def run(self) -> str:
        await workflow.wait_condition(lambda: self.woken)
        return "fixed"

    @workflow.signal
    def wake(self) -> None:
        self.woken = True


@activity.defn
async def count() -> None:
    for number in range(int(*activity.info().heartbeat_details), 10):
        await mail.send("a@b", str(number))
        activity.heartbeat(number + 1)
        await asyncio.sleep(1)


@activity.defn
def count_in_a_thread() -> None:
    for number in range(int(*activity.info().heartbeat_details), 10):
        asyncio.run(mail.send("a@b", str(number)))
        activity.heartbeat(number + 1)
        time.sleep(1)


@workflow.defn
class Beater:
    @workflow.run
    async def run(self, name: str) -> None:
        await workflow.execute_activity(
            name,
            start_to_close_timeout=timedelta(hours=1),
            heartbeat_timeout=timedelta(seconds=5),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )


async def start_counter(client: Client) -> str:
    return (await client.start_workflow(Counter.run, id="mine", task_queue="labs")).id


async def pause_in_wait_for() -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(activity.wait_for_cancelled(), 60)


async def pause_in_timeout() -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(60):
            await asyncio.Future()


async def pause_in_call_later() -> None:
    rung = asyncio.Event()
    asyncio.get_running_loop().call_later(60, rung.set)
    await rung.wait()


async def pause_until_a_deadline() -> None:
    deadline = time.monotonic() + 60
    while (left := deadline - time.monotonic()) > 0:
        await asyncio.sleep(min(left, 25))


async def pause_in_a_generator() -> None:
    async def ticks():
        yield await asyncio.sleep(60)

    async for _ in ticks():
        pass


async def pause_beside_real_work() -> None:
    """The timeout is far longer than the work, so time must not skip to it."""
    await asyncio.wait_for(asyncio.to_thread(sum, range(3_000_000)), 600)
    await asyncio.sleep(60)


async def pause_beside_a_connection() -> None:
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=ours)
    threading.Timer(0.1, theirs.close).start()
    await asyncio.wait_for(reader.read(), 600)
    writer.close()
    await asyncio.sleep(60)


PAUSES = {
    "wait_for": pause_in_wait_for,
    "timeout": pause_in_timeout,
    "call_later": pause_in_call_later,
    "a deadline": pause_until_a_deadline,
    "a generator": pause_in_a_generator,
    "real work": pause_beside_real_work,
    "a connection": pause_beside_a_connection,
    "two sleeps": lambda: asyncio.gather(asyncio.sleep(60), asyncio.sleep(7)),
    "a thread's sleep": lambda: asyncio.to_thread(time.sleep, 60),
    "an event": lambda: asyncio.to_thread(lambda: threading.Event().wait(60)),
    "cancellation": lambda: asyncio.to_thread(lambda: activity.wait_for_cancelled_sync(60)),
}


@activity.defn(name="mail.send")
async def named_like_a_service() -> None:
    await mail.send("a@b", "Hello")


@activity.defn
async def send_with_pauses(kind: str) -> None:
    for number in range(3):
        await mail.send("a@b", str(number))
        await PAUSES[kind]()


@workflow.defn
class Pauser:
    @workflow.run
    async def run(self, kind: str) -> None:
        await workflow.execute_activity(
            send_with_pauses, kind, start_to_close_timeout=timedelta(hours=1)
        )
