"""A history as the steps that a workflow took."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import WorkflowTaskFailedCause
from temporalio.api.failure.v1 import Failure
from temporalio.api.history.v1 import HistoryEvent

from durable_labs.history.options import Retries, Timeouts
from durable_labs.history.values import (
    decode,
    decode_all,
    seconds,
    show,
    show_all,
    show_duration,
    show_failure,
)


@dataclass
class Step:
    """One thing that a run did or received, gathered from all of its events."""

    kind: str
    """workflow, activity, local activity, timer, child, nexus, signal, update, patch, marker,
    upsert, signal to, cancel of, or cancel request."""
    name: str
    id: str
    """The activity, timer, patch or update ID, or the other workflow's ID."""
    run_id: str
    event_id: int
    began: float
    attributes: Any = field(repr=False)
    """The attributes of the event that began it, which hold its options."""
    inputs: Sequence[Payload] = field(default=(), repr=False)
    outputs: Sequence[Payload] = field(default=(), repr=False)
    status: str = "pending"
    """pending, completed, fired, failed, timed out, cancelled, terminated or continued as new."""
    started: float | None = None
    """When its last attempt, or the child, started."""
    attempts: int = 0
    ended: float | None = None
    end_event_id: int | None = None
    failure: Failure | None = field(default=None, repr=False)
    events: list[HistoryEvent] = field(default_factory=list, repr=False, compare=False)

    @property
    def args(self) -> list[Any]:
        return decode_all(self.inputs)

    @property
    def result(self) -> Any:
        return decode(self.outputs[0]) if self.outputs else None

    @property
    def pending(self) -> bool:
        return self.status == "pending"

    @property
    def end_time(self) -> float:
        """When it ended, or infinity."""
        return math.inf if self.ended is None else self.ended

    def ended_before(self, later: "Step") -> bool:
        """Whether it had ended when the later step began."""
        return self.end_event_id is not None and self.end_event_id < later.event_id

    @property
    def duration(self) -> float:
        """How long a timer was set for, in seconds."""
        return seconds(self.attributes.start_to_fire_timeout)

    @cached_property
    def timeouts(self) -> Timeouts:
        """Those of an activity, a child or a run."""
        return Timeouts.of(self.attributes)

    @property
    def retry_policy(self) -> Retries:
        return Retries.of(self.attributes.retry_policy)

    def __str__(self) -> str:
        label = f"{self.name}({show_all(self.args, 60)})"
        if self.kind != "activity":
            label = f"{self.kind} {label if self.inputs else self.name}"
        if self.failure:
            return f"{label} {self.status}: {show_failure(self.failure)}"
        if self.outputs:
            return f"{label} → {show(self.result, 40)}"
        return label if self.status == "completed" else f"{label} {self.status}"


_ENDINGS = {
    "completed": "completed",
    "fired": "fired",
    "failed": "failed",
    "timed_out": "timed out",
    "canceled": "cancelled",
    "terminated": "terminated",
    "continued_as_new": "continued as new",
    "signaled": "completed",
    "cancel_requested": "completed",
}
_FOLLOWING = {"activity_task_started", "activity_task_completed", "timer_fired", "timer_canceled"}
"""The commonest events that begin no step."""
_LINKS = ("scheduled_event_id", "initiated_event_id", "started_event_id", "accepted_event_id")


def event_kind(event: HistoryEvent) -> str:
    """Such as `activity_task_scheduled`; empty for an event that the SDK does not know."""
    return (event.WhichOneof("attributes") or "").removesuffix("_event_attributes")


class History:
    """One run's events, and the steps that they add up to."""

    def __init__(self, workflow_id: str, events: Iterable[HistoryEvent], run_id: str = "") -> None:
        self.workflow_id = workflow_id
        self.run_id = run_id
        self.events: list[HistoryEvent] = []
        self.steps: list[Step] = []
        self.task: HistoryEvent | None = None
        """The latest event of a workflow task that has not completed."""
        self.task_failure: Failure | None = None
        """Why the run is wedged, until a workflow task completes again."""
        self.next_run_id = ""
        self.completed_tasks: list[Any] = []
        """The attributes of each workflow task that completed."""
        self.memo_events: list[HistoryEvent] = []
        self._resets: list[str] = []
        self.notes: list[str] = []
        """What the reader could not keep of the file that this came from."""
        self._by_event: dict[int, Step] = {}
        self._updates: dict[str, Step] = {}
        self._admitted: dict[str, Any] = {}
        self.extend(events)

    @property
    def workflow(self) -> Step:
        """The run itself: its type, input, status, result and failure."""
        return self._by_event[self.events[0].event_id]

    @property
    def open(self) -> bool:
        return self.workflow.pending

    @property
    def run_ids(self) -> list[str]:
        """The ID that it began with, and the one that each reset gave it."""
        return list(filter(None, dict.fromkeys([self.run_id, *self._resets])))

    def of(self, kind: str, name: str | None = None) -> list[Step]:
        return [step for step in self.steps if step.kind == kind and name in (None, step.name)]

    @property
    def activities(self) -> list[Step]:
        return self.of("activity")

    @property
    def activity_names(self) -> list[str]:
        return [step.name for step in self.activities]

    @property
    def timers(self) -> list[Step]:
        return self.of("timer")

    @property
    def children(self) -> list[Step]:
        return self.of("child")

    @property
    def pending(self) -> list[Step]:
        return [step for step in self.steps if step.pending]

    def extend(self, events: Iterable[HistoryEvent]) -> None:
        for event in events:
            self.events.append(event)
            if which := event.WhichOneof("attributes"):
                kind, attributes = which.removesuffix("_event_attributes"), getattr(event, which)
                if kind.startswith("workflow_task_"):
                    self._follow_task(event, kind, attributes)
                elif kind == "workflow_properties_modified":
                    self.memo_events.append(event)
                elif kind in _FOLLOWING or not self._begin(event, kind, attributes):
                    self._advance(event, kind, attributes)

    def _follow_task(self, event: HistoryEvent, kind: str, attributes: Any) -> None:
        self.task = event
        if kind == "workflow_task_completed":
            self.task = self.task_failure = None
            self.completed_tasks.append(attributes)
        elif kind == "workflow_task_failed" and attributes.new_run_id:
            self._resets += [attributes.base_run_id, attributes.new_run_id]
        elif kind == "workflow_task_failed" and attributes.cause not in HARMLESS:
            self.task_failure = attributes.failure

    def _begin(self, event: HistoryEvent, kind: str, a: Any) -> bool:
        time = seconds(event.event_time)

        def add(kind: str, name: str, id: str = "", inputs: Sequence[Payload] = ()) -> Step:
            step = Step(kind, name, id, self.run_id, event.event_id, time, a, inputs)
            step.events.append(event)
            self._by_event[event.event_id] = step
            if kind != "workflow":
                self.steps.append(step)
            return step

        def instant(step: Step) -> Step:
            step.status, step.ended, step.end_event_id = "completed", time, event.event_id
            return step

        match kind:
            case "workflow_execution_started":
                self.run_id = self.run_id or a.original_execution_run_id
                add("workflow", a.workflow_type.name, self.workflow_id, a.input.payloads)
            case "activity_task_scheduled":
                add("activity", a.activity_type.name, a.activity_id, a.input.payloads)
            case "timer_started":
                add("timer", show_duration(seconds(a.start_to_fire_timeout)), a.timer_id)
            case "start_child_workflow_execution_initiated":
                add("child", a.workflow_type.name, a.workflow_id, a.input.payloads)
            case "signal_external_workflow_execution_initiated":
                add("signal to", a.signal_name, a.workflow_execution.workflow_id, a.input.payloads)
            case "request_cancel_external_workflow_execution_initiated":
                add("cancel of", a.workflow_execution.workflow_id, a.workflow_execution.workflow_id)
            case "nexus_operation_scheduled":
                add(
                    "nexus",
                    f"{a.service}.{a.operation}",
                    inputs=[a.input] if a.HasField("input") else [],
                )
            case "workflow_execution_update_admitted":
                self._admitted[a.request.meta.update_id] = a.request
            case "workflow_execution_update_accepted":
                id = a.protocol_instance_id
                request = self._admitted.get(id, a.accepted_request).input
                self._updates[id] = add("update", request.name, id, request.args.payloads)
            case "workflow_execution_signaled":
                instant(add("signal", a.signal_name, inputs=a.input.payloads))
            case "workflow_execution_cancel_requested":
                instant(add("cancel request", a.cause))
            case "upsert_workflow_search_attributes":
                fields = dict(sorted(a.search_attributes.indexed_fields.items()))
                # The SDK adds this one by itself, beside each patch marker.
                if "TemporalChangeVersion" not in fields:
                    instant(add("upsert", ", ".join(fields), inputs=list(fields.values())))
            case "marker_recorded" if a.marker_name == "core_patch":
                patch = str(marker_detail(a, "id", "patch_id"))
                instant(add("patch", patch, patch))
            case "marker_recorded" if a.marker_name in ("core_local_activity", "LocalActivity"):
                name = marker_detail(a, "activity_type", "ActivityType", "type")
                id = marker_detail(a, "activity_id", "ActivityID", "activityId")
                step = instant(add("local activity", str(name), str(id)))
                step.outputs = a.details["result"].payloads if "result" in a.details else ()
                attempt = marker_detail(a, "attempt", "Attempt")
                step.attempts = attempt if isinstance(attempt, int) else 1
                if a.HasField("failure"):
                    step.status, step.failure = "failed", a.failure
            case "marker_recorded":
                instant(add("marker", a.marker_name))
            case _:
                return False
        return True

    def _advance(self, event: HistoryEvent, kind: str, a: Any) -> None:
        if kind.startswith("workflow_execution_") and "update" not in kind:
            step: Step | None = self.workflow
            self.next_run_id = getattr(a, "new_execution_run_id", "")
        elif kind == "workflow_execution_update_completed":
            step = self._updates.get(a.meta.update_id)
            a = a.outcome
        else:
            step = self._by_event.get(
                next((getattr(a, k) for k in _having(a.DESCRIPTOR, _LINKS)), 0)
            )
        if step is None:
            return
        step.events.append(event)
        if kind.startswith(("activity_task_cancel_request", "nexus_operation_cancel_request")):
            return
        if kind.endswith("_started"):
            step.started, step.attempts = seconds(event.event_time), getattr(a, "attempt", 1)
        elif status := _status_after(kind):
            if _having(a.DESCRIPTOR, ("failure",)) and a.HasField("failure"):
                step.failure = a.failure
            step.status = "failed" if step.failure and status == "completed" else status
            step.ended, step.end_event_id = seconds(event.event_time), event.event_id
            for name in _having(a.DESCRIPTOR, ("result", "success", "input")):
                if a.HasField(name):
                    value = getattr(a, name)
                    step.outputs = [value] if isinstance(value, Payload) else value.payloads


@cache
def _having(descriptor: Any, names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name in descriptor.fields_by_name]


@cache
def _status_after(kind: str) -> str | None:
    return next((status for end, status in _ENDINGS.items() if kind.endswith(end)), None)


HARMLESS = {
    WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_UNHANDLED_COMMAND: "done again",
    WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW: "reset",
}
"""Workflow task failures that are no fault of the code, and what they mean."""


def marker_detail(marker: Any, *spellings: str) -> Any:
    """Each SDK has its own names, for details of their own or for keys inside one."""
    details = {name: decode(d.payloads[0]) for name, d in marker.details.items() if d.payloads}
    for holder in (details.get("data"), details.get("patch-data"), details):
        if isinstance(holder, dict) and (keys := holder.keys() & spellings):
            return holder[min(keys)]
    return ""
