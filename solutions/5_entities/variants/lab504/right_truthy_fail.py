"""Tests `fail` for truth, which will do because a message is never empty."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.exceptions import ActivityError, ApplicationError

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


@workflow.defn
class StateMachine:
    @workflow.init
    def __init__(self, start: Start) -> None:
        self.data = start.data
        self.channels: defaultdict[str, list[Any]] = defaultdict(list)
        self.lock = asyncio.Lock()
        self.ended = False

    @workflow.signal
    def send(self, message: Message) -> None:
        self.channels[message.channel].append(message.value)

    def apply(self, change: Decision | Reply) -> None:
        self.data.update(change.writes)
        for message in change.publish:
            self.send(message)

    @workflow.update
    async def rpc(self, request: Rpc) -> Any:
        async with self.lock:
            call = RpcCall(request.name, request.input, self.data)
            reply = await workflow.execute_activity(serve, call, start_to_close_timeout=TIMEOUT)
            self.apply(reply)
            return reply.result

    @workflow.run
    async def run(self, start: Start) -> Any:
        running = [asyncio.create_task(self.visit(start.state))]
        try:
            while running:
                done, running = await workflow.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    decision = task.result()
                    if decision.fail:
                        raise ApplicationError(decision.fail)
                    if decision.complete:
                        return decision.result
                    running += [asyncio.create_task(self.visit(name)) for name in decision.next]
            return None
        finally:
            for task in running:
                task.cancel()
            await workflow.wait_condition(workflow.all_handlers_finished)

    async def visit(self, state: str) -> Decision:
        try:
            wait = await workflow.execute_activity(
                wait_until, StateCall(state, self.data), start_to_close_timeout=TIMEOUT
            )
            fired, received = await self.wait_for(wait) if wait else (False, {})
            if self.ended:
                return Decision()
            call = StateCall(state, self.data, fired, received)
            decision = await workflow.execute_activity(
                execute, call, start_to_close_timeout=TIMEOUT
            )
        except ActivityError:
            self.ended = True
            raise
        if self.ended:
            return Decision()
        self.apply(decision)
        self.ended = decision.complete or bool(decision.fail)
        return decision

    async def wait_for(self, wait: Wait) -> tuple[bool, dict[str, Any]]:
        timer = asyncio.create_task(workflow.sleep(wait.timer)) if wait.timer else None

        def over() -> bool:
            met = [bool(self.channels[name]) for name in wait.channels]
            met += [timer.done()] if timer else []
            return all(met) if wait.all else any(met)

        while not over():
            await workflow.wait_condition(over)
        fired = timer is not None and timer.done()
        if timer:
            timer.cancel()
        return fired, {
            name: self.channels[name].pop(0) for name in wait.channels if self.channels[name]
        }
