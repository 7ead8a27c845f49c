"""A history in words: what the run did, and how it ended or what it waits for."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from temporalio.api.history.v1 import HistoryEvent

from durable_labs.history.builds import builds, pinned_build
from durable_labs.history.listing import attributes, show_fields, type_name
from durable_labs.history.standing import standing, why
from durable_labs.history.steps import HARMLESS, History, Step, event_kind
from durable_labs.history.values import (
    chain,
    cut,
    seconds,
    show_payloads,
    show_roughly,
    show_time,
)

VALUE_LIMIT = 100

_ROUTINE = ("workflow_task_scheduled", "workflow_task_started", "workflow_task_completed")
_CALLED = ("activity", "child", "nexus", "signal", "update", "signal to", "workflow")
_RETURNS = ("activity", "local activity", "child", "nexus", "update", "workflow")
_TONES = {
    "completed": "good",
    "fired": "good",
    "continued as new": "good",
    "pending": "open",
    "cancelled": "plain",
}
_ENDS, _TROUBLES, _LONG_INPUT = 15, 10, 40


@dataclass
class Row:
    """One line of the summary."""

    kind: str
    name: str
    tell: str | Callable[[], tuple[str, list[str]]] = field(repr=False)
    """Its text, or what gives that and its remarks. Most rows of a long summary are never asked."""
    tone: str
    """good, bad, open or plain."""
    events: list[HistoryEvent] = field(repr=False)
    lasts: bool = False
    """Whether it spans time."""
    open: bool = False
    attempts: int = 0

    @cached_property
    def _told(self) -> tuple[str, list[str]]:
        return (self.tell, []) if isinstance(self.tell, str) else self.tell()

    @property
    def text(self) -> str:
        """What follows the name: its input, and what came of it."""
        return self._told[0]

    @property
    def remarks(self) -> list[str]:
        return self._told[1]

    @property
    def event_id(self) -> int:
        return self.events[0].event_id

    def holds(self, event_id: int | None) -> bool:
        return event_id is not None and any(event.event_id == event_id for event in self.events)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip() + self.text


@dataclass(frozen=True)
class Passage:
    """Rows that follow each other. A long summary folds its uneventful passages away."""

    rows: list[Row]
    folded: bool

    @property
    def summary(self) -> str:
        counts = Counter(f"{row.kind} {row.name}".strip() for row in self.rows)
        parts = [f"{cut(name, 40)} ({count:,})" for name, count in counts.most_common(3)]
        troubles = {
            "failed": sum(row.tone == "bad" for row in self.rows),
            "retried": sum(row.attempts > 1 for row in self.rows),
        }
        listed = ", ".join([*parts, "…"] if len(counts) > 3 else parts)
        noted = "".join(f"; {count:,} {what}" for what, count in troubles.items() if count)
        return f"{len(self.rows):,} more steps: {listed}{noted}"


class Summary:
    """`mark` is an event to point at. Values are cut to `limit` characters."""

    def __init__(
        self, history: History, mark: int | None = None, limit: int | None = VALUE_LIMIT
    ) -> None:
        self.history, self.mark, self.limit = history, mark, limit
        self.timed = all(event.HasField("event_time") for event in history.events)
        self.standing = standing(history, limit)
        self._inputs: dict[str, int] = {}
        self.rows = self._rows()

    @property
    def status(self) -> str:
        if not self.history.open:
            return self.history.workflow.status
        return "wedged" if self.history.task_failure else "running"

    @property
    def tone(self) -> str:
        return "open" if self.status == "running" else _TONES.get(self.status, "bad")

    @property
    def facts(self) -> list[str]:
        history, started = self.history, self.history.workflow.attributes
        facts = [f"ID {history.workflow_id}", f"{len(history.events):,} events"]
        if history.run_ids:
            facts.insert(1, f"run {history.run_ids[-1]}")
        if self.timed:
            facts.append(f"started {show_time(history.workflow.began)}")
        if parent := started.parent_workflow_execution.workflow_id:
            facts.append(f"child of {parent}")
        if started.attempt > 1:
            facts.append(f"attempt {started.attempt}")
        if earlier := started.continued_execution_run_id:
            facts.append(f"continues run {earlier}")
        if len(history.run_ids) > 1:
            facts.append(f"reset from run {history.run_ids[-2]}")
        if ran_on := builds(history):
            facts.append(f"build {cut(' then '.join(ran_on), self.limit)}")
        if pinned := pinned_build(history):
            facts.append(f"pinned to {pinned}")
        return facts

    def after(self, event: HistoryEvent) -> str:
        """How long after the start."""
        elapsed = seconds(event.event_time) - self.history.workflow.began
        return show_roughly(elapsed) if self.timed else ""

    @property
    def passages(self) -> list[Passage]:
        """Both ends, the first troubles and the marked step's surroundings stay in view."""
        rows = self.rows
        troubles = [i for i, row in enumerate(rows) if row.tone == "bad"][:_TROUBLES]
        shown = {*range(_ENDS), *range(len(rows) - _ENDS, len(rows)), *troubles}
        for index in (i for i, row in enumerate(rows) if row.holds(self.mark)):
            shown.update(range(index - 2, index + 3))
        whole = self.limit is None or len(rows) <= 3 * _ENDS
        groups = groupby(enumerate(rows), key=lambda pair: not whole and pair[0] not in shown)
        parts = [([row for _, row in pairs], folded) for folded, pairs in groups]
        return [Passage(part, folded and len(part) > 2) for part, folded in parts]

    def _rows(self) -> list[Row]:
        history, run = self.history, self.history.workflow
        rows = [Row("start", run.name, self._input(run), "plain", run.events[:1])]
        rows += map(self._step, history.steps)
        if last := [event for event in run.events if event.event_id == run.end_event_id]:
            text = self._outcome(run) or " completed"
            rows.append(Row("end", "", lambda: (text, self._details(run)), self.tone, last))
        told = {id(event) for row in rows for event in row.events}
        for event in history.events:
            if id(event) not in told and (not _routine(event) or event.event_id == self.mark):
                rows.append(self._event(event))
        return sorted(rows, key=lambda row: row.event_id)

    def _step(self, step: Step) -> Row:
        lasts = step.end_event_id != step.event_id
        tone = _TONES.get(step.status, "bad") if lasts or step.kind in _RETURNS else "plain"
        tone = "plain" if step.pending and not self.history.open else tone
        told = (step.kind, step.name, lambda: self._tell(step), tone, step.events)
        return Row(*told, lasts=lasts, open=step.pending, attempts=step.attempts)

    def _tell(self, step: Step) -> tuple[str, list[str]]:
        given = self._input(step) if step.kind in _CALLED else ""
        if step.kind == "upsert":
            given = f" = {show_payloads(step.inputs, self.limit)}"
        elif step.kind == "marker":
            given = f" {dict(show_fields(step.events[0], self.limit)).get('details', '')}"
        if step.kind in ("child", "signal to"):
            given += f" [{cut(step.id, self.limit)}]"
        return given + self._outcome(step), self._remarks(step)

    def _input(self, step: Step) -> str:
        """Many workflows hand one long argument to every step. It is shown once."""
        text = show_payloads(step.inputs)
        if self.limit and len(text) > _LONG_INPUT:
            first = self._inputs.setdefault(text, step.event_id)
            text = text if first >= step.event_id else f"as at event {first}"
        return f"({cut(text, self.limit)})"

    def _outcome(self, step: Step) -> str:
        values = show_payloads(step.outputs, self.limit)
        if step.pending:
            return " pending" if self.history.open else " unfinished when the run ended"
        measured = self.timed and step.kind != "workflow" and len(step.events) > 1
        took = show_roughly((step.ended or 0) - step.began) if measured else ""
        if step.status == "completed":
            return (f" → {values}" if values else "") + (f" in {took}" if took else "")
        if step.status == "continued as new":
            next_type = attributes(step.events[-1]).workflow_type.name
            return f" continued as new: {next_type}({values})"
        said = values or why(step.events[-1], step.failure, self.limit)
        after = f" after {took}" if took and step.status != "fired" else ""
        return f" {step.status}{after}" + (f": {said}" if said else "")

    def _remarks(self, step: Step) -> list[str]:
        remarks = []
        if step.events[0].user_metadata.HasField("summary"):
            summary = show_payloads([step.events[0].user_metadata.summary], self.limit)
            remarks.append(f"summary: {summary}")
        if step.attempts > 1:
            remarks.append(f"on attempt {step.attempts}")
        for event in step.events:
            kind, body = event_kind(event), attributes(event)
            if (
                step.attempts > 1
                and kind == "activity_task_started"
                and body.HasField("last_failure")
            ):
                error = why(event, body.last_failure, self.limit)
                remarks[-1] += f"; the one before failed: {error}"
            elif kind in ("activity_task_cancel_requested", "nexus_operation_cancel_requested"):
                remarks.append(f"asked to cancel at event {event.event_id}")
        return remarks + self._details(step)

    def _details(self, step: Step) -> list[str]:
        """The values that a failure and its causes carry."""
        remarks = []
        for link in chain(step.failure):
            error, timeout = link.application_failure_info, link.timeout_failure_info
            for label, details in (
                (f"details of {error.type or 'the failure'}", error.details),
                ("details of the cancellation", link.canceled_failure_info.details),
                ("last heartbeat", timeout.last_heartbeat_details),
            ):
                if details.payloads:
                    remarks.append(f"{label}: {show_payloads(details.payloads, self.limit)}")
        return remarks

    def _event(self, event: HistoryEvent) -> Row:
        """An event that belongs to no step."""
        if (kind := event_kind(event)) in ("workflow_task_failed", "workflow_task_timed_out"):
            status = kind.removeprefix("workflow_task_").replace("_", " ")
            said = why(event, getattr(attributes(event), "failure", None), self.limit)
            cause = getattr(attributes(event), "cause", None)
            status, tone = (HARMLESS[cause], "plain") if cause in HARMLESS else (status, "bad")
            return Row("workflow task", "", f" {status}: {said}", tone, [event])
        fields = [f"{k}={v}" for k, v in show_fields(event) if not k.endswith("_event_id")]
        return Row(
            "event",
            type_name(event),
            cut(" ".join(["", *fields]), self.limit),
            "plain",
            [event],
        )


def _routine(event: HistoryEvent) -> bool:
    """Workflow tasks that went well, and the search attribute that an SDK adds beside a patch."""
    if event_kind(event) in _ROUTINE:
        return True
    upserted = event.upsert_workflow_search_attributes_event_attributes.search_attributes
    return list(upserted.indexed_fields) == ["TemporalChangeVersion"]
