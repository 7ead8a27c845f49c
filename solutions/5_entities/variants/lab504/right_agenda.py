"""Each state starts its successors, and one function hands messages to those who wait."""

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


@dataclass(eq=False)
class Waiter:
    wait: Wait
    woken: asyncio.Future
    fired: bool = False


@workflow.defn(name="StateMachine")
class Interpreter:
    def __init__(self) -> None:
        self.data: dict[str, Any] | None = None
        self.inbox: list[Message] = []
        self.waiters: list[Waiter] = []
        self.tasks: list[asyncio.Task] = []
        self.ending: Decision | Exception | None = None
        self.tickets = self.served = 0

    def dispatch(self) -> None:
        for waiter in list(self.waiters):
            wait = waiter.wait
            first = {m.channel: m for m in reversed(self.inbox) if m.channel in wait.channels}
            everything = len(first) == len(wait.channels) and (waiter.fired or wait.timer is None)
            if everything or (not wait.all and (first or waiter.fired)):
                for message in first.values():
                    self.inbox.remove(message)
                self.waiters.remove(waiter)
                waiter.woken.set_result({name: first[name].value for name in sorted(first)})

    @workflow.signal(name="send")
    def on_message(self, message: Message) -> None:
        self.inbox.append(message)
        self.dispatch()

    @workflow.update(name="rpc")
    async def on_rpc(self, request: Rpc) -> Any:
        ticket, self.tickets = self.tickets, self.tickets + 1
        await workflow.wait_condition(lambda: self.served == ticket and self.data is not None)
        try:
            reply = await self.call(serve, RpcCall(request.name, request.input, self.data))
        finally:
            self.served += 1
        self.commit(reply)
        return reply.result

    def commit(self, change: Any) -> None:
        self.data = {**self.data, **change.writes}
        self.inbox.extend(change.publish)
        self.dispatch()

    async def call(self, function: Any, argument: Any) -> Any:
        return await workflow.execute_activity(function, argument, start_to_close_timeout=TIMEOUT)

    async def ring(self, waiter: Waiter) -> None:
        await asyncio.sleep(waiter.wait.timer)
        waiter.fired = True
        self.dispatch()

    async def state(self, name: str) -> None:
        try:
            fired, received = False, {}
            if self.ending:
                return
            wait = await self.call(wait_until, StateCall(name, self.data))
            if wait and not self.ending:
                waiter = Waiter(wait, asyncio.Future())
                self.waiters.append(waiter)
                self.dispatch()
                bell = wait.timer and asyncio.create_task(self.ring(waiter))
                received, fired = await waiter.woken, waiter.fired
                if bell:
                    bell.cancel()
            if self.ending:
                return
            decision = await self.call(execute, StateCall(name, self.data, fired, received))
        except Exception as error:
            self.ending = self.ending or error
            return
        if self.ending:
            return
        self.commit(decision)
        if decision.complete or decision.fail:
            self.ending = decision
        else:
            self.tasks += [asyncio.create_task(self.state(n)) for n in decision.next]

    @workflow.run
    async def main(self, start: Start) -> Any:
        self.data = dict(start.data)
        self.tasks.append(asyncio.create_task(self.state(start.state)))
        await workflow.wait_condition(lambda: self.ending or all(t.done() for t in self.tasks))
        self.waiters.clear()
        for task in self.tasks:
            task.cancel()
        await workflow.wait_condition(workflow.all_handlers_finished)
        if isinstance(self.ending, Exception):
            raise self.ending
        if self.ending and self.ending.fail:
            raise ApplicationError(self.ending.fail, type="StateFailed", non_retryable=True)
        return self.ending and self.ending.result
