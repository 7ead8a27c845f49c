"""A branch for the address runs beside one that waits for all that is needed."""

import asyncio
import os
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.exceptions import ActivityError, ApplicationError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import mail

# Lab 504's whole interpreter, without RPCs. The grader takes it in place of the stub's.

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


@workflow.defn
class StateMachine:
    @workflow.init
    def __init__(self, start: Start) -> None:
        self.data = start.data
        self.channels: defaultdict[str, list[Any]] = defaultdict(list)
        self.ended = False

    @workflow.signal
    def send(self, message: Message) -> None:
        self.channels[message.channel].append(message.value)

    @workflow.run
    async def run(self, start: Start) -> Any:
        running = [asyncio.create_task(self.visit(start.state))]
        try:
            while running:
                done, running = await workflow.wait(running, return_when=asyncio.FIRST_COMPLETED)
                for decision in (task.result() for task in done):
                    if decision.fail is not None:
                        raise ApplicationError(decision.fail)
                    if decision.complete:
                        return decision.result
                    running += [asyncio.create_task(self.visit(name)) for name in decision.next]
            return None
        finally:
            for task in running:
                task.cancel()

    async def visit(self, state: str) -> Decision:
        call = StateCall(state, self.data)
        wait = await self.ask(wait_until, call)
        fired, received = await self.wait_for(wait) if wait else (False, {})
        call = StateCall(state, self.data, fired, received)
        decision = await self.ask(execute, call)
        if self.ended:
            return Decision()
        self.apply(decision)
        self.ended = decision.complete or decision.fail is not None
        return decision

    async def ask(self, function: Any, call: StateCall) -> Any:
        """Run a state's activity. Once the ending is known, give None.

        `run` cancels the other states too late for one that wakes in the same workflow task.
        """
        if self.ended:
            return None
        try:
            answer = await workflow.execute_activity(function, call, start_to_close_timeout=TIMEOUT)
        except ActivityError:
            if not self.ended:
                self.ended = True
                raise
        return None if self.ended else answer

    async def wait_for(self, wait: Wait) -> tuple[bool, dict[str, Any]]:
        timer = asyncio.create_task(workflow.sleep(wait.timer)) if wait.timer else None

        def over() -> bool:
            met = [bool(self.channels[name]) for name in wait.channels]
            met += [timer.done()] if timer else []
            return all(met) if wait.all else any(met)

        # A state that woke for the same message may have taken it first.
        while not over():
            await workflow.wait_condition(over)
        fired = timer is not None and timer.done()
        if timer:
            timer.cancel()
        ready = [name for name in wait.channels if self.channels[name]]
        return fired, {name: self.channels[name].pop(0) for name in ready}

    def apply(self, change: Decision) -> None:
        """With no await in here, nobody sees the writes without the messages."""
        self.data.update(change.writes)
        for message in change.publish:
            self.send(message)


# The states

DAY = 86400


async def email(call: StateCall, subject: str) -> None:
    """Write to the user once, however often this activity is retried."""
    info = activity.info()
    key = f"{info.workflow_run_id}/{info.activity_id}/{subject}"
    await mail.send(call.data["email"], subject, key=key)


@activity.defn
async def wait_until(call: StateCall) -> Wait | None:
    return {
        "verify": Wait(timer=DAY, channels=["verify"]),
        "join": Wait(channels=["address_ok", "terms"], all=True),
    }.get(call.state)


@activity.defn
async def execute(call: StateCall) -> Decision:
    if call.state == "submit" and os.environ.get("SIGNUP_TERMS") == "on":
        await email(call, "Verify and accept the terms")
        return Decision(next=["verify", "join"], writes={"version": 2})
    if not call.received:
        await email(call, "Reminder" if call.fired else "Verify")
        return Decision(next=["verify"])
    if call.state == "verify" and "version" in call.data:
        return Decision(publish=[Message("address_ok")])
    await email(call, "Welcome")
    return Decision(complete=True, result="verified")
