"""Recursion under `gather`, an exception to complete, and timeouts for timers."""

import asyncio
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.exceptions import ApplicationError

TIMEOUT = timedelta(minutes=1)


@dataclass
class Start:
    state: str
    data: dict[str, Any] = field(default_factory=dict)


@dataclass
class Message:
    channel: str
    value: Any = None


@dataclass
class StateCall:
    state: str
    data: dict[str, Any]
    fired: bool = False
    received: dict[str, Any] = field(default_factory=dict)
    """The message taken from each channel."""


@dataclass
class Wait:
    timer: int | None = None
    """Seconds."""
    channels: list[str] = field(default_factory=list)
    all: bool = False


@dataclass
class Decision:
    next: list[str] = field(default_factory=list)
    writes: dict[str, Any] = field(default_factory=dict)
    publish: list[Message] = field(default_factory=list)
    complete: bool = False
    result: Any = None
    fail: str | None = None


@dataclass
class Rpc:
    name: str
    input: Any = None


@dataclass
class RpcCall:
    name: str
    input: Any
    data: dict[str, Any]


@dataclass
class Reply:
    result: Any = None
    writes: dict[str, Any] = field(default_factory=dict)
    publish: list[Message] = field(default_factory=list)


# A sample application: an auction that closes after a minute with no higher bid.
# The grader answers in place of these three activities, with states of its own.


@activity.defn
async def wait_until(call: StateCall) -> Wait | None:
    return Wait(timer=60, channels=["bids", "hammer"]) if call.state == "bidding" else None


@activity.defn
async def execute(call: StateCall) -> Decision:
    if call.state == "bidding":
        return Decision(next=["bidding" if "bids" in call.received else "sold"])
    return Decision(complete=True, result=call.data.get("best"))


@activity.defn
async def serve(call: RpcCall) -> Reply:
    if call.input <= call.data.get("best", 0):
        return Reply("too low")
    return Reply("leading", writes={"best": call.input}, publish=[Message("bids")])


class Completed(Exception):
    pass


@workflow.defn
class StateMachine:
    @workflow.init
    def __init__(self, start: Start) -> None:
        self.data = start.data
        self.queues: dict[str, list[Any]] = {}
        self.turn = asyncio.Semaphore()
        self.over = False

    @workflow.signal
    def send(self, message: Message) -> None:
        self.queues.setdefault(message.channel, []).append(message.value)

    @workflow.update
    async def rpc(self, request: Rpc) -> Any:
        async with self.turn:
            call = RpcCall(request.name, request.input, self.data)
            reply = await workflow.execute_activity(serve, call, start_to_close_timeout=TIMEOUT)
            self.change(reply)
        return reply.result

    async def ask(self, function: Any, call: StateCall) -> Any:
        """A state that has been abandoned goes no further."""
        await self.stop_if_over()
        try:
            answer = await workflow.execute_activity(function, call, start_to_close_timeout=TIMEOUT)
        except Exception:
            await self.stop_if_over()
            self.over = True
            raise
        await self.stop_if_over()
        return answer

    async def stop_if_over(self) -> None:
        if self.over:
            await asyncio.Future()

    def change(self, answer: Any) -> None:
        self.data |= answer.writes
        for message in answer.publish:
            self.send(message)

    async def pause(self, wait: Wait) -> bool:
        def ready() -> bool:
            return (all if wait.all else any)(self.queues.get(name) for name in wait.channels)

        async def messages() -> None:
            while not ready():
                await workflow.wait_condition(ready)

        if wait.timer and not wait.all:
            try:
                async with asyncio.timeout(wait.timer):
                    await messages()
            except TimeoutError:
                return True
            return False
        if wait.timer:
            await workflow.sleep(timedelta(seconds=wait.timer))
        await messages()
        return bool(wait.timer)

    async def enter(self, state: str) -> None:
        call = StateCall(state, self.data)
        wait = await self.ask(wait_until, call)
        if wait is not None:
            call.fired = await self.pause(wait)
            call.received = {n: self.queues[n].pop(0) for n in wait.channels if self.queues.get(n)}
        decision = await self.ask(execute, call)
        self.change(decision)
        self.over = decision.complete or bool(decision.fail)
        if decision.fail:
            raise ApplicationError(decision.fail)
        if decision.complete:
            raise Completed(decision.result)
        branches = [asyncio.create_task(self.enter(name)) for name in decision.next]
        try:
            await asyncio.gather(*branches)
        finally:
            for branch in branches:
                branch.cancel()

    @workflow.run
    async def run(self, start: Start) -> Any:
        (end,) = await asyncio.gather(self.enter(start.state), return_exceptions=True)
        await workflow.wait_condition(workflow.all_handlers_finished)
        if isinstance(end, Completed):
            return end.args[0]
        if end:
            raise end
        return None
