"""Where a run stands at the end of its history: over, wedged, or waiting and for what."""

import re

from temporalio.api.failure.v1 import Failure
from temporalio.api.history.v1 import HistoryEvent

from durable_labs.history.listing import attributes, show_fields
from durable_labs.history.steps import History, Step, event_kind
from durable_labs.history.values import (
    cut,
    seconds,
    show_failure,
    show_payloads,
    show_roughly,
    show_time,
)
from durable_labs.model.frames import is_project_file, places_in

_LISTED = 8


def standing(history: History, limit: int | None = 100) -> list[str]:
    """A sentence, and then indented details. Values are cut to `limit` characters."""
    run = history.workflow
    if not history.open:
        took = f" after {show_roughly((run.ended or 0) - run.began)}" if run.began else ""
        following = [f"  Its next run is {history.next_run_id}."] if history.next_run_id else []
        return [f"{run.status.capitalize()}{took}.", *following]
    if event := wedging_event(history):
        failure = attributes(event).failure
        own = [p for p in places_in(failure.stack_trace) if is_project_file(p.file)]
        return [
            f"Wedged: its workflow task failed at event {event.event_id}.",
            f"  {why(event, failure, limit and 2 * limit)}",
            *(f"  at {place.file}:{place.line}" for place in own[-1:]),
            "  Temporal retries the task until a worker has code that gets past it.",
        ]
    waits = [_wait(step, limit) for step in history.pending]
    if limit and len(waits) > _LISTED:
        waits[_LISTED - 1 :] = [f"and {len(waits) - _LISTED + 1:,} more"]
    if history.task and event_kind(history.task) == "workflow_task_started":
        waits.insert(0, "a worker to finish the workflow task that it has taken")
    elif history.task:
        waits.insert(0, f"a worker on task queue {run.attributes.task_queue.name!r}")
    elif len(history.events) == 1 and (delay := run.attributes.first_workflow_task_backoff):
        waits.append(f"its start, due at {show_time(run.began + seconds(delay))}")
    elif all(step.kind in ("timer", "update") for step in history.pending):
        waits.append(f"{'or ' if waits else ''}a signal or an update, if its code awaits one")
    return ["Running, and waiting for:", *(f"  {wait}" for wait in waits)]


def wedging_event(history: History) -> HistoryEvent | None:
    """The failed workflow task that the run has not got past."""
    if history.task_failure is None or not history.open:
        return None
    return next(e for e in reversed(history.events) if event_kind(e) == "workflow_task_failed")


def why(event: HistoryEvent, failure: Failure | None, limit: int | None) -> str:
    """A failure in words or, without one, the reason that the event gives."""
    text = show_failure(failure) if failure else ""
    # The SDK's core wraps this message in a dump of its own structures.
    if core := re.search(r'Nondeterminism error: .*?(?=", source|$)', text, re.DOTALL):
        text = core[0]
    if not text:
        fields = dict(show_fields(event))
        named = fields.get("cause") or fields.get("timeout_type", "")
        words = re.sub(r".*(CAUSE|TYPE)_", "", named).replace("_", " ").lower()
        text = fields.get("reason") or words
    return cut(text, limit and 2 * limit)


def _wait(step: Step, limit: int | None) -> str:
    if step.kind == "timer":
        due = f", due at {show_time(step.began + step.duration)}" if step.began else ""
        return f"timer {step.name}{due}"
    call = f"{step.kind} {step.name}({show_payloads(step.inputs, limit)})"
    if step.kind == "activity":
        return f"{call} on task queue {step.attributes.task_queue.name!r}"
    return f"{call} [{step.id}]" if step.kind == "child" else call
