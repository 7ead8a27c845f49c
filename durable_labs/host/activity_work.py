"""Tell whether a host's activities are at work, or are all waiting for the judge."""

import asyncio
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from types import FrameType
from typing import Any

from durable_labs.host.judge_calls import JudgeCalls, in_judged_activity
from durable_labs.sdk import heartbeats
from durable_labs.tracing import source

_TURNS = 20
"""Turns of the event loop, enough for a reply to reach the task that waits for it."""
_COMBINERS = {f"asyncio.{it}" for it in ("tasks", "taskgroups", "locks", "queues", "threads")}
_NO_IO = ("durable_labs.", "temporalio.activity", "temporalio.common", "temporalio.worker.")
_BLOCKED = ("threading", "selectors", "durable_labs.host.sleeps")


class ActivityWork:
    """It follows the tasks and the thread jobs that activities start."""

    def __init__(self, judge: JudgeCalls) -> None:
        self._judge = judge
        self._jobs: dict[asyncio.Future[Any], list[int]] = {}
        """The thread of each, once it has begun."""
        loop: Any = asyncio.BaseEventLoop
        loop.create_task = self._noting_tasks(loop.create_task)
        loop.run_in_executor = self._noting_jobs(loop.run_in_executor)

    async def is_under_way(self) -> bool:
        asked = self._judge.asked
        if self._is_working():
            return True
        for _ in range(_TURNS):
            await asyncio.sleep(0)
        return self._is_working() or self._judge.asked != asked

    def _is_working(self) -> bool:
        return (
            heartbeats.in_flight()
            or any(answer.done() for answer in list(self._judge.awaited))
            or any(map(_waits_for_io, list(self._judge.tasks)))
            or self._threads_work()
        )

    def _threads_work(self) -> bool:
        jobs = list(self._jobs.values())
        if not all(jobs):
            return True
        in_jobs = {thread for [thread] in jobs}
        return any(
            not _module(frame).startswith(_BLOCKED)
            and (thread in in_jobs or source.first_own(traceback.walk_stack(frame)))
            for thread, frame in sys._current_frames().items()
            if thread != threading.get_ident()
        )

    def _noting_tasks(self, create_task: Callable[..., Any]) -> Callable[..., Any]:
        def noting(*args: Any, **options: Any) -> Any:
            task = create_task(*args, **options)
            if in_judged_activity():
                self._judge.tasks.add(task)
            return task

        return noting

    def _noting_jobs(self, run_in_executor: Callable[..., Any]) -> Callable[..., Any]:
        def noting(loop: Any, executor: Any, function: Callable[..., Any], *args: Any) -> Any:
            if not in_judged_activity() or isinstance(executor, ProcessPoolExecutor):
                return run_in_executor(loop, executor, function, *args)
            thread: list[int] = []

            def job() -> Any:
                thread.append(threading.get_ident())
                return function(*args)

            future = run_in_executor(loop, executor, job)
            self._jobs[future] = thread
            future.add_done_callback(self._jobs.pop)
            return future

        return noting


def _waits_for_io(task: asyncio.Task[Any]) -> bool:
    """A task that is suspended inside a library is taken to wait for the outside world."""
    frames = [it for it in source.awaiting_frames(task.get_coro()) if _module(it) not in _COMBINERS]
    if not frames or source.is_own(frames[-1].f_code.co_filename):
        return False
    return not _module(frames[-1]).startswith(_NO_IO)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
