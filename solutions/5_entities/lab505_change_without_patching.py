"""Lab 505: change by flag."""

import asyncio
import os
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import mail

# An interpreter that runs one state at a time. Leave it as it is: the states are below it.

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
    """Over when the timer fires or any of the channels has a message."""

    timer: int | None = None
    """Seconds."""
    channels: list[str] = field(default_factory=list)


@dataclass
class Decision:
    next: list[str] = field(default_factory=list)
    """At most one state."""
    writes: dict[str, Any] = field(default_factory=dict)
    complete: bool = False
    result: Any = None


@workflow.defn
class StateMachine:
    def __init__(self) -> None:
        self.inbox: list[Message] = []

    @workflow.signal
    def send(self, message: Message) -> None:
        self.inbox.append(message)

    @workflow.run
    async def run(self, start: Start) -> Any:
        state, data = start.state, start.data
        while True:
            call = StateCall(state, data)
            wait = await workflow.execute_activity(wait_until, call, start_to_close_timeout=TIMEOUT)
            if wait:
                await self.wait_for(wait, call)
            then = await workflow.execute_activity(execute, call, start_to_close_timeout=TIMEOUT)
            if then.complete or not then.next:
                return then.result
            if len(then.next) > 1:
                raise ApplicationError("This interpreter runs one state at a time.")
            state, data = then.next[0], data | then.writes

    async def wait_for(self, wait: Wait, call: StateCall) -> None:
        """Note in the call how the wait ended."""
        timer = asyncio.create_task(workflow.sleep(wait.timer)) if wait.timer else asyncio.Future()
        await workflow.wait_condition(
            lambda: timer.done() or any(it.channel in wait.channels for it in self.inbox)
        )
        call.fired = timer.done()
        timer.cancel()
        for message in list(self.inbox):
            if message.channel in wait.channels and message.channel not in call.received:
                call.received[message.channel] = message.value
                self.inbox.remove(message)


# The states

DAY = 86400


async def email(call: StateCall, subject: str) -> None:
    """Write to the user once, however often this activity is retried."""
    info = activity.info()
    key = f"{info.workflow_run_id}/{info.activity_id}/{subject}"
    await mail.send(call.data["email"], subject, key=key)


@activity.defn
async def wait_until(call: StateCall) -> Wait | None:
    match call.state:
        case "verify":
            return Wait(timer=DAY, channels=["verify"])
        case "terms":
            return Wait(channels=["terms"])
    return None


@activity.defn
async def execute(call: StateCall) -> Decision:
    match call.state:
        case "submit":
            needs_terms = os.environ.get("SIGNUP_TERMS") == "on"
            await email(call, "Verify and accept the terms" if needs_terms else "Verify")
            return Decision(next=["verify"], writes={"needs_terms": needs_terms})
        case "verify" if "verify" not in call.received:
            await email(call, "Reminder")
            return Decision(next=["verify"])
        # Sign-ups from release 1 have no such attribute.
        case "verify" if call.data.get("needs_terms"):
            return Decision(next=["terms"])
        case "verify" | "terms":
            await email(call, "Welcome")
            return Decision(complete=True, result="verified")
    # An error is retried, so the sign-up survives until a release knows this state.
    raise LookupError(f"There is no state {call.state!r}.")
