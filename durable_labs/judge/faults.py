"""What activities do in the outside world, and the faults that a check arranges there."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from durable_labs.judge.timing.clock import NEAR
from durable_labs.model.finding import Place
from durable_labs.protocol import messages as m
from durable_labs.protocol.messages import Attempt
from durable_labs.services.operation import ServiceError, find, name_of, operations

_CENTURY = 100 * 365 * 86400
"""The server's clock would overflow on a longer sleep."""

_HEARTBEATS = 1000

WAYS_TO_FAIL = ("plain", "chained", "misleading", "timeout", "lost reply")
"""What `lab.fail_by` can do to a call."""

Target = str | Callable[..., Any]
"""An activity's name, or a service's operation such as `mail.send`."""


@dataclass(eq=False)
class Call:
    """One attempt of an activity, or one call to a service."""

    name: str
    """Such as `add` or `mail.send`."""
    arguments: dict[str, Any]
    """A service call's arguments, by name."""
    attempt: Attempt | None
    place: Place | None
    time: float
    is_activity: bool = False
    took_effect: bool = False
    result: Any = None
    ended: bool = False
    """Whether an activity's attempt returned or raised. One whose process died did neither."""

    @property
    def made_in(self) -> Attempt:
        """Its attempt, or one with no IDs and the number 0 if no activity made it."""
        return self.attempt or Attempt("", "", 0)

    def is_to(self, target: "Target") -> bool:
        """The name of an operation means the operation, though an activity may have it too."""
        name = target if isinstance(target, str) else name_of(target)
        return self.name == name and self.is_activity != (name in operations)


@dataclass(eq=False)
class Rule:
    """Something to do to the next `times` calls that match."""

    target: Target | None
    """None matches every call."""
    when: Callable[[Call], object] | None
    times: float
    phase: Literal["before", "after"]
    reply: Callable[[Call], m.JudgeReply] | None = None
    """What to answer in the call's place. Without it, the call is held."""
    calls: list[Call] = field(default_factory=list)
    """Every call that it has applied to."""
    _held: dict[Call, asyncio.Future[None]] = field(default_factory=dict)

    @property
    def held(self) -> list[Call]:
        """The calls that it is holding open now."""
        return [call for call, release in self._held.items() if not release.done()]

    def release(self, call: Call | None = None) -> None:
        """Let one held call go on; or all of them, and stop applying."""
        for held in [call] if call else self.held:
            self._held[held].set_result(None)
        if call is None:
            self.times = 0


class Wait(NamedTuple):
    attempt: Attempt | None
    until: float
    """When a sleep ends; infinite for a held call."""
    release: asyncio.Future[None]


class OutsideWorld:
    def __init__(self, now: Callable[[], float], progress: Callable[[], None], limit: int) -> None:
        self.states: dict[type, Any] = {}
        self.calls: list[Call] = []
        self.heartbeats: list[Call] = []
        self.rules: list[Rule] = []
        self.running: dict[Attempt, tuple[str, Call]] = {}
        """The identity of each attempt's worker, and its call."""
        self.completing_later: set[Attempt] = set()
        """Attempts that will be completed from outside."""
        self.version = 0
        self.excess: Call | None = None
        """The call that went over the budget."""
        self._waits: list[Wait] = []
        self._now, self._progress, self._left = now, progress, limit

    @property
    def waits(self) -> list[Wait]:
        return [wait for wait in self._waits if not wait.release.done()]

    async def answer(self, worker: str, request: m.FromCode) -> m.JudgeReply:
        attempt, is_activity = request.attempt, isinstance(request, m.BeginActivity)
        name = getattr(request, "name", "sleep")
        call = Call(name, {}, attempt, request.place, self._now(), is_activity)
        self.version += 1
        if isinstance(request, m.BeginActivity | m.CallService | m.Sleep):
            self._progress()
            self._left -= 1
            if self._left < 0:
                self.excess = self.excess or call
                await asyncio.Future()

        match request:
            case m.CallService():
                return await self._serve(call, request.arguments)
            case m.Sleep() if request.seconds >= NEAR:
                await self._sleep(call, request.seconds)
            case m.BeginActivity() if attempt:
                self.calls.append(call)
                self.running[attempt] = worker, call
                return await self._apply_rules(call, "before") or m.JudgeReply()
            case m.Heartbeat() if len(self.heartbeats) < _HEARTBEATS:
                call.name, call.arguments = "heartbeat", {"has_details": request.has_details}
                self.heartbeats.append(call)
            case m.FinishActivity() if attempt in self.running:
                _, call = self.running[attempt]
                call.took_effect = True
                return await self._apply_rules(call, "after") or m.JudgeReply()
            case m.EndActivity() if attempt in self.running:
                _, call = self.running.pop(attempt)
                call.ended = True
                if request.completes_later:
                    self.completing_later.add(attempt)
        return m.JudgeReply()

    async def _sleep(self, call: Call, seconds: float) -> None:
        self._left += 1  # A timeout that is called off costs nothing.
        until = call.time + seconds if seconds < _CENTURY else math.inf
        async with self._waiting(call.attempt, until) as release:
            await release
        self._left -= 1

    async def _serve(self, call: Call, arguments: dict[str, Any]) -> m.JudgeReply:
        operation = find(call.name)
        try:
            call.arguments = operation.typed(arguments)
        except TypeError as error:
            return error_reply(TypeError(f"{call.name}: {error}"))
        self.calls.append(call)
        if reply := await self._apply_rules(call, "before"):
            return reply
        try:
            call.result = operation.apply(self.states, call.arguments)
        except ServiceError as error:
            return error_reply(error)
        call.took_effect = True
        return await self._apply_rules(call, "after") or m.JudgeReply(True, call.result)

    async def _apply_rules(self, call: Call, phase: str) -> m.JudgeReply | None:
        for rule in self.rules:
            applies = rule.phase == phase and (rule.target is None or call.is_to(rule.target))
            if applies and len(rule.calls) < rule.times and (rule.when is None or rule.when(call)):
                rule.calls.append(call)
                if rule.reply:
                    return rule.reply(call)
                async with self._waiting(call.attempt, math.inf) as rule._held[call]:
                    await rule._held[call]
        return None

    @asynccontextmanager
    async def _waiting(
        self, attempt: Attempt | None, until: float
    ) -> AsyncIterator[asyncio.Future[None]]:
        wait = Wait(attempt, until, asyncio.get_running_loop().create_future())
        self._waits.append(wait)
        try:
            yield wait.release
        finally:
            self._waits.remove(wait)
            self.version += 1


def error_reply(error: BaseException) -> m.JudgeReply:
    return m.JudgeReply(error=_to_raise(error))


def _to_raise(error: BaseException) -> m.ErrorToRaise:
    return m.ErrorToRaise(
        getattr(error, "type", None) or type(error).__name__,
        getattr(error, "message", str(error)),
        getattr(error, "non_retryable", False),
        type(error).__module__ if isinstance(error, ServiceError) else None,
        _to_raise(error.__cause__) if error.__cause__ else None,
    )
