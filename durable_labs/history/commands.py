"""What a workflow asked the server for: as a history recorded it, and as code issues it."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload

from durable_labs.history.steps import History, event_kind
from durable_labs.history.values import seconds, show_duration
from durable_labs.model.finding import Place
from durable_labs.sdk.bridge import WorkflowCommand

_RECEIVED = ("signal", "update", "cancel request")
_ENDINGS = {
    "completed": "return",
    "failed": "fail",
    "cancelled": "end as cancelled",
    "continued as new": "continue as new",
}
_UNDONE = {
    "cancel_timer": "start_timer",
    "request_cancel_activity": "schedule_activity",
    "request_cancel_nexus_operation": "schedule_nexus_operation",
}
_VALUES = {
    "activity_task_scheduled": "input",
    "start_child_workflow_execution_initiated": "input",
    "signal_external_workflow_execution_initiated": "input",
    "workflow_execution_completed": "result",
    "workflow_execution_continued_as_new": "input",
}


@dataclass
class Command:
    kind: str
    name: str = ""
    id: str = ""
    values: Sequence[Payload] = field(default=(), repr=False)
    event_id: int | None = None
    place: Place | None = None
    next_type: str = ""
    """The workflow type that a run continues as."""
    memo: Mapping[str, Payload] = field(default_factory=dict, repr=False)
    """That of a child or a next run, as are the search attributes."""
    search_attributes: Mapping[str, Payload] = field(default_factory=dict, repr=False)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".strip()


class Issued(NamedTuple):
    command: WorkflowCommand
    place: Place | None
    task: int
    """Tells one workflow task from another."""


def recorded_commands(history: History) -> list[Command]:
    commands = []
    for step in history.steps:
        if step.kind not in _RECEIVED:
            commands.append(Command(step.kind, step.name, step.id, step.inputs, step.event_id))
        if step.kind == "child":
            _add_labels(commands[-1], step.attributes)
        if step.kind == "timer" and step.status == "cancelled":
            commands.append(Command("cancel timer", id=step.id, event_id=step.end_event_id))
    run = history.workflow
    if run.status in _ENDINGS:
        commands.append(Command(_ENDINGS[run.status], "", "", run.outputs, run.end_event_id))
    if run.status == "continued as new":
        ending = history.events[-1].workflow_execution_continued_as_new_event_attributes
        _add_labels(commands[-1], ending).next_type = ending.workflow_type.name
    for event in history.memo_events:
        memo = event.workflow_properties_modified_event_attributes.upserted_memo
        commands.append(_upsert("memo", memo, event.event_id))
    return sorted(commands, key=lambda command: command.event_id or 0)


def without_values(history: History) -> History:
    """A copy without the values that the workflow's own code worked out, which replay must too."""
    events = deepcopy(history.events)
    for event in events:
        kind = event_kind(event)
        if field := _VALUES.get(kind):
            getattr(event, f"{kind}_event_attributes").ClearField(field)
    return History(history.workflow_id, events)


def issued_commands(issued: Iterable[Issued]) -> list[Command]:
    """The commands that reach the server: not those cancelled in the task that made them."""
    commands: dict[object, Command] = {}
    for index, (proto, place, task) in enumerate(issued):
        variant = proto.WhichOneof("variant") or ""
        body = getattr(proto, variant, None)
        seq = getattr(body, "seq", -index - 1)
        if (start := (_UNDONE.get(variant), seq, task)) in commands:
            del commands[start]
        elif command := _from_bridge(variant, body):
            command.place = place
            commands[variant, seq, task] = command
    return list(commands.values())


def _from_bridge(variant: str, c: Any) -> Command | None:
    match variant:
        case "schedule_activity":
            return Command("activity", c.activity_type, c.activity_id, c.arguments)
        case "schedule_local_activity":
            return Command("local activity", c.activity_type, c.activity_id)
        case "schedule_nexus_operation":
            values = [c.input] if c.HasField("input") else []
            return Command("nexus", f"{c.service}.{c.operation}", values=values)
        case "start_timer":
            return Command("timer", show_duration(seconds(c.start_to_fire_timeout)), str(c.seq))
        case "cancel_timer":
            return Command("cancel timer", id=str(c.seq))
        case "start_child_workflow_execution":
            return _add_labels(Command("child", c.workflow_type, c.workflow_id, c.input), c)
        case "signal_external_workflow_execution":
            target = c.child_workflow_id or c.workflow_execution.workflow_id
            return Command("signal to", c.signal_name, target, c.args)
        case "request_cancel_external_workflow_execution":
            target = c.workflow_execution.workflow_id
            return Command("cancel of", target, target)
        case "cancel_child_workflow_execution":
            return Command("cancel of")
        case "set_patch_marker":
            return Command("patch", c.patch_id, c.patch_id)
        case "upsert_workflow_search_attributes":
            return _upsert("upsert", c.search_attributes)
        case "modify_workflow_properties":
            return _upsert("memo", c.upserted_memo)
        case "complete_workflow_execution":
            return Command("return", values=[c.result])
        case "fail_workflow_execution":
            return Command("fail")
        case "cancel_workflow_execution":
            return Command("end as cancelled")
        case "continue_as_new_workflow_execution":
            command = Command("continue as new", values=c.arguments, next_type=c.workflow_type)
            return _add_labels(command, c)
    return None


def _upsert(kind: str, holder: Any, event_id: int | None = None) -> Command:
    fields = _fields(holder)
    return Command(kind, ", ".join(fields), "", list(fields.values()), event_id)


def _add_labels(command: Command, start: Any) -> Command:
    command.memo, command.search_attributes = _fields(start.memo), _fields(start.search_attributes)
    return command


def _fields(holder: Any) -> dict[str, Payload]:
    """A memo or search attributes. Some commands hold a bare map, and more did in older SDKs."""
    fields = getattr(holder, "fields", getattr(holder, "indexed_fields", holder))
    return {key: fields[key] for key in sorted(fields)}
