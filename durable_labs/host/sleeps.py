"""Pauses in a learner's activities, which the judge ends by moving its clock.

`time.sleep`, a timed wait on an event, and every asyncio timer (`sleep`, `wait_for`, `timeout`)
ask the judge in place of the machine. The clocks that the learner's code reads move on to match.
A library's own timers still take real time.
"""

import asyncio
import contextvars
import functools
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from durable_labs.host import silent_mistakes
from durable_labs.host.judge_calls import JudgeCalls, in_judged_activity
from durable_labs.protocol.messages import Sleep
from durable_labs.tracing import source

_GO_BETWEENS = ("asyncio.", "temporalio.activity", "temporalio.common")
_real_sleep, _real_clock = time.sleep, time.monotonic
_real_call_at, _real_wait = asyncio.BaseEventLoop.call_at, threading.Event.wait


class Sleeps:
    def __init__(self, judge: JudgeCalls) -> None:
        self._judge = judge
        self._skipped = 0.0
        """How far the learner's clocks are ahead of the machine's."""

    def install(self) -> None:
        time.sleep = self._sleep  # type: ignore[assignment]
        self._install_timed_waits()
        self._install_timers()
        for name in ("monotonic", "perf_counter", "time"):
            setattr(time, name, self._moved_on(getattr(time, name), 1))
            setattr(time, f"{name}_ns", self._moved_on(getattr(time, f"{name}_ns"), 10**9))

    def _install_timed_waits(self) -> None:
        def wait(event: threading.Event, timeout: float | None = None) -> bool:
            if not timeout or event.is_set() or not _is_for_learner(sys._getframe(1)):
                return _real_wait(event, timeout)
            self._block(timeout, "`Event.wait`", event.is_set)
            return event.is_set()

        threading.Event.wait = wait  # type: ignore[method-assign,assignment]

    def _install_timers(self) -> None:
        def call_at(
            loop: asyncio.BaseEventLoop,
            when: float,
            callback: Callable[..., object],
            *args: Any,
            context: contextvars.Context | None = None,
        ) -> asyncio.TimerHandle:
            if not _is_for_learner(sys._getframe(1)):
                return _real_call_at(loop, when, callback, *args, context=context)
            timer, place = _Timer(when, callback, args, loop, context), source.here()

            async def run_when_due() -> None:
                if (seconds := when - self._now()) > 0:
                    await self._judge.ask(Sleep(seconds, place=place))
                self._reach(when)
                loop.call_soon(lambda: timer.cancelled() or callback(*args), context=context)

            timer.task = loop.create_task(run_when_due())
            return timer

        asyncio.BaseEventLoop.call_at = call_at  # type: ignore[method-assign,assignment]

    def _moved_on(self, clock: Callable[[], float], per_second: int) -> Callable[[], float]:
        @functools.wraps(clock)
        def read() -> float:
            now = clock()
            if self._skipped and _is_for_learner(sys._getframe(1)):
                return now + type(now)(self._skipped * per_second)
            return now

        return staticmethod(read)  # Like the built-in, it must not become a method.

    def _now(self) -> float:
        return _real_clock() + self._skipped

    def _reach(self, time: float) -> None:
        self._skipped += max(0, time - self._now())

    def _sleep(self, seconds: float) -> None:
        if not in_judged_activity():
            return _real_sleep(seconds)
        return self._block(seconds, "`time.sleep`", lambda: False)

    def _block(self, seconds: float, what: str, is_woken: Callable[[], bool]) -> None:
        if silent_mistakes.in_async_activity():
            self._judge.report_here("blocking-call", f"An async activity calls {what} here.")
            return
        due = self._now() + seconds
        self._judge.ask_in_thread(Sleep(float(seconds)), is_woken)
        if not is_woken():
            self._reach(due)


class _Timer(asyncio.TimerHandle):
    """A timer that waits for the judge, and not in its loop's queue."""

    task: asyncio.Task[None]

    def cancel(self) -> None:
        self.task.cancel()
        super().cancel()


def _is_for_learner(frame: FrameType | None) -> bool:
    """Whether a learner's activity made this call, by itself or through asyncio."""
    if not in_judged_activity():
        return False
    while frame and frame.f_globals.get("__name__", "").startswith(_GO_BETWEENS):
        if frame.f_code.co_name in ("_run", "_run_once"):
            return frame.f_code.co_name == "_run"  # A task such as `create_task(sleep(1))`.
        frame = frame.f_back
    return frame is not None and source.is_own(frame.f_code.co_filename)
