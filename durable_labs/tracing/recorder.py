"""Follow one run's code through public hooks, and note the line behind each command."""

import asyncio
import inspect
import traceback
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from types import CoroutineType, FrameType
from typing import Any, NamedTuple

from temporalio.api.failure.v1 import Failure
from temporalio.exceptions import FailureError

from durable_labs.history.commands import Issued
from durable_labs.history.values import decode, show_failure
from durable_labs.model.causes import explain, explain_error
from durable_labs.model.finding import Finding, Place
from durable_labs.sdk.bridge import WorkflowActivation, WorkflowCommand
from durable_labs.text import describe
from durable_labs.tracing import source

active: ContextVar["Recorder | None"] = ContextVar("recorder", default=None)
"""The recorder of the workflow code that is running."""


@dataclass
class Trace:
    """What one run's code did, the last time that it was run or replayed."""

    issued: list[Issued] = field(default_factory=list)
    place: Place | None = None
    """Where the workflow's main method waits, or where it ended."""
    error: Finding | None = None
    """What failed its last workflow task."""
    suspicions: list[Finding] = field(default_factory=list)
    """Mistakes that are no proof of a wrong answer, but would explain one."""
    calls: dict[Place, Place] = field(default_factory=dict)
    """Lines that led to a command, each with the line in the function that it calls."""
    task: int = 0
    """The event that started its latest workflow task."""


class Holder(NamedTuple):
    """A task that has acquired a lock or a semaphore, and not released it."""

    lock: object
    task: asyncio.Task[Any]
    place: Place


class Recorder:
    def __init__(self, place: Place | None, activity_ids: Iterator[str] | None) -> None:
        self.trace = Trace(place=place)
        self.activity_ids = activity_ids
        """IDs to use in place of the code's own, for a history that other code made."""
        self.unhandled_signals = Counter[str]()
        self.raised: Exception | None = None
        """What the main method or a handler last raised."""
        self.returned: object = None
        """What it last returned, which has yet to be converted."""
        self.holders: list[Holder] = []
        self.loop: asyncio.AbstractEventLoop | None = None
        self._notes = defaultdict[str, deque[Place | None]](deque)
        self._timers: dict[int, Place | None] = {}
        self._origins: dict[asyncio.Task[Any], Place] = {}
        self._main: Coroutine[Any, Any, Any] | None = None
        self._main_frame: FrameType | None = None

    # While the code runs

    def note(self, command: str, subject: str | None = None) -> None:
        """The code is about to issue a command of this kind, for the activity or child so named.

        A function that was told which to run is a helper, so the line is its caller's.
        """
        frames = source.own_frames()
        places = [source.place_of(frame) for frame in frames]
        if origin := self._origin():
            places.append(origin)
        self.trace.calls.update(zip(places[1:], places, strict=False))
        index = 0
        while subject and index + 1 < len(places) and _was_given(frames[index], subject):
            index += 1
        self._notes[command].append(places[index] if places else self.main_place())

    def note_task(self, task: asyncio.Task[Any]) -> None:
        if place := source.here() or self._origin():
            self._origins[task] = place

    def note_main(self, coroutine: Any) -> None:
        """A frame that is kept still knows its line after it has returned."""
        self._main, self._main_frame = coroutine, getattr(coroutine, "cr_frame", None)

    def _origin(self) -> Place | None:
        """The line that made the task that is running."""
        task = asyncio.current_task(self.loop) if self.loop else None
        return self._origins.get(task) if task else None

    def main_place(self) -> Place | None:
        frames = [(self._main_frame, self._main_frame.f_lineno)] if self._main_frame else []
        return source.suspended_at(self._main) or source.first_own(frames) or self.trace.place

    # Around each activation

    def begin(self, activation: WorkflowActivation) -> None:
        self._notes.clear()
        self.raised = self.returned = None
        signals = (
            job.signal_workflow for job in activation.jobs if job.HasField("signal_workflow")
        )
        self.unhandled_signals.update(signal.signal_name for signal in signals)

    def end(self, activation: WorkflowActivation, commands: Iterable[WorkflowCommand]) -> None:
        trace = self.trace
        trace.place, trace.task = self.main_place(), activation.history_length
        trace.issued += [Issued(it, self._place_of(it), trace.task) for it in commands]

    def _place_of(self, command: WorkflowCommand) -> Place | None:
        kind: str = command.WhichOneof("variant") or ""
        if kind == "cancel_timer":
            return self._timers.pop(command.cancel_timer.seq, self.trace.place)
        if kind == "set_patch_marker":
            kind = f"patch {command.set_patch_marker.patch_id}"
        place = self._notes[kind].popleft() if self._notes[kind] else self.trace.place
        if kind == "start_timer":
            self._timers[command.start_timer.seq] = place
        return place

    def explain_failure(self, failure: Failure) -> None:
        if error := self.raised:
            said, place = describe(error), source.raised_at(error)
            values = _locals(frame for frame, _ in traceback.walk_tb(error.__traceback__))
        else:  # It came from a constructor, a condition, or converting a value.
            failure = _readable(failure)
            said, place = show_failure(failure), source.failed_at(failure)
            values = [self.returned, *self._main_locals()]
        unawaited = _unstarted(values) if "coroutine" in said else []
        place = place or self.trace.place
        finding = explain_error(said, "task-failure", "The workflow raised", place)
        self.trace.error = unawaited[0] if unawaited else finding

    def _main_locals(self) -> list[object]:
        return _locals([self._main_frame] if self._main_frame else [])

    def look_for_mistakes(self, ended: bool, report: Callable[[Finding], None]) -> None:
        suspicions = _unstarted(self._main_locals()) if ended else []
        for name in +self.unhandled_signals:
            happened = f"The signal `{name}` arrived, and the workflow has no handler for it."
            suspicions.append(explain("unhandled-signal", happened, self.trace.place))
        for holder in self.holders:
            if holder.task.done():
                happened = (
                    "This was acquired, and the code that held it ended without releasing it."
                )
                suspicions.append(explain("lock-not-released", happened, holder.place))
        for task, origin in list(self._origins.items()):
            # Reading the exception in the public way would mark it as retrieved.
            error = task._exception if task._log_traceback else None
            if error and not isinstance(error, FailureError):
                happened = f"A task raised {describe(error)}"
                lost = explain("lost-exception", happened, source.raised_at(error) or origin)
                (report if ended else suspicions.append)(lost)
            elif task.done():
                del self._origins[task]
        self.trace.suspicions = suspicions


def _was_given(frame: FrameType, name: str) -> bool:
    """Whether an argument of this frame's function is the name, or a function that has it."""
    code, values = frame.f_code, frame.f_locals
    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return any(
        value == name if type(value) is str else _is_named(value, name)
        for value in map(values.get, arguments)
    )


def _is_named(value: object, name: str) -> bool:
    return inspect.isroutine(value) and name in getattr(value, "__qualname__", "").split(".")


def never_awaited(coroutine: "CoroutineType[Any, Any, Any]") -> Finding | None:
    """Explain a coroutine that the learner's code made and never started."""
    for file, line, _ in coroutine.cr_origin or ():
        if source.is_own(file):
            happened = f"`{coroutine.__name__}(...)` is called here, but never awaited."
            return explain("missing-await", happened, Place(file, line))
    return None


def _locals(frames: Iterable[FrameType]) -> list[object]:
    return [value for frame in frames for value in frame.f_locals.values()]


def _unstarted(values: Iterable[object]) -> list[Finding]:
    coroutines = [value for value in values if type(value) is CoroutineType]
    fresh = [c for c in coroutines if inspect.getcoroutinestate(c) == inspect.CORO_CREATED]
    return list(filter(None, map(never_awaited, fresh)))


def _readable(failure: Failure) -> Failure:
    """A failure converter may have moved its words into a payload, which no codec has seen yet."""
    words = decode(failure.encoded_attributes)
    if not isinstance(words, dict):
        return failure
    copy = deepcopy(failure)
    copy.message, copy.stack_trace = words.get("message", ""), words.get("stack_trace", "")
    return copy
