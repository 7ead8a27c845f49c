"""History files, in the shapes that people save them in."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePath
from typing import IO, Any

from durable_labs.errors import UsageError
from durable_labs.history.events import event_id, parse_events
from durable_labs.history.steps import History, event_kind

MAX_BYTES = 100_000_000
MAX_EVENTS = 100_000

_SPACE = re.compile(r"\s*")
_CUT_TOKEN = re.compile(r"t(ru?)?|f(a(ls?)?)?|n(ul?)?|-|\.|[eE][+-]?|\\?u[0-9a-fA-F]{0,4}|")


class Unreadable(UsageError):
    """A file holds no usable history."""

    def __init__(self, name: object, cause: str) -> None:
        super().__init__(f"{name}: {cause}")
        self.cause = cause


@dataclass
class Saved:
    """One run in a file, not yet parsed, so that a bad one does not cost the others."""

    name: str
    events: list[Any]
    workflow_id: str = ""
    """The ID that the file gives beside the events."""
    paged: bool = False

    def parse(self, workflow_id: str | None = None) -> History:
        """`workflow_id` is for a history that does not hold its own."""
        try:
            events, notes = parse_events(self._in_order())
            if event_kind(events[0]) != "workflow_execution_started":
                raise ValueError("it does not begin with a WorkflowExecutionStarted event")
        except ValueError as error:
            raise Unreadable(self.name, str(error)) from None
        except RecursionError:
            raise Unreadable(self.name, "it is nested too deeply") from None
        own_id = events[0].workflow_execution_started_event_attributes.workflow_id
        history = History(own_id or self.workflow_id or workflow_id or self.default_id, events)
        history.notes += [*notes, *gaps(history)]
        if self.paged and history.open:
            history.notes.append("the file holds one page of the history: later events are missing")
        return history

    @property
    def default_id(self) -> str:
        return PurePath(self.name).stem

    def _in_order(self) -> list[Any]:
        if not self.events:
            raise ValueError("the history has no events")
        if len(self.events) > MAX_EVENTS:
            raise ValueError(
                f"it has {len(self.events):,} events, over the limit of {MAX_EVENTS:,}"
            )
        return sorted(self.events, key=event_id)


def read_histories(path: Path, workflow_id: str | None = None) -> list[History]:
    """Every history in a file. `workflow_id` is for those that do not hold their own."""
    try:
        with path.open("rb") as file:
            runs = split(file, str(path), path.stat().st_size)
    except OSError as error:
        raise Unreadable(path, str(error.strerror).lower()) from None
    return [run.parse(workflow_id) for run in runs]


def read_history(path: Path) -> History:
    first, *others = read_histories(path)
    if others:
        raise Unreadable(path, f"it holds {len(others) + 1} histories, where one is needed")
    return first


def to_json(history: History) -> str:
    """The standard form, with the workflow ID that the time-skipping server leaves out."""
    from temporalio.client import WorkflowHistory  # Slow to import, and reading does not need it.

    history.events[0].workflow_execution_started_event_attributes.workflow_id = history.workflow_id
    return WorkflowHistory(history.workflow_id, history.events).to_json() + "\n"


def split(file: IO[bytes], name: str, size: int) -> list[Saved]:
    """The runs in an open file, which claims to be `size` bytes long."""
    try:
        # A pipe has no size, and asking for the limit at once would allocate it.
        data = file.read(size + 1) if size <= MAX_BYTES else b""
        if len(data) > size:
            data += file.read(MAX_BYTES)
        if max(size, len(data)) > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES // 1_000_000} MB")
        if not (runs := list(_runs(_documents(data), Saved(name, [])))):
            raise ValueError("the history has no events")
    except ValueError as error:
        raise Unreadable(name, str(error)) from None
    except RecursionError:
        raise Unreadable(name, "it is nested too deeply") from None
    return runs


def gaps(history: History) -> Iterator[str]:
    """Where the events do not follow on from each other."""
    for before, after in pairwise(event.event_id for event in history.events):
        if after == before:
            yield f"event {after} occurs twice"
        elif after == before + 2:
            yield f"event {before + 1} is missing"
        elif after != before + 1:
            yield f"events {before + 1} to {after - 1} are missing"


def _documents(data: bytes) -> list[Any]:
    """The JSON values in a file: one, or several in a row."""
    try:
        text = data.decode(json.detect_encoding(data)).strip()
    except UnicodeDecodeError as error:
        cut = error.reason in ("unexpected end of data", "truncated data")
        cause = "it is cut off" if cut else f"it is not JSON: byte {error.start} is not UTF-8 text"
        raise ValueError(cause) from None
    if not text:
        raise ValueError("the file is empty")
    documents, position, decoder = [], 0, json.JSONDecoder()
    while position < len(text):
        try:
            document, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            at_end = error.msg.startswith("Unterminated") or _CUT_TOKEN.fullmatch(text, error.pos)
            if at_end and text[0] in "[{":
                raise ValueError(f"it is cut off: the JSON stops at line {error.lineno}") from None
            where = f"line {error.lineno}, column {error.colno}"
            raise ValueError(
                f"it is not JSON: {error.msg.removesuffix(' at')} at {where}"
            ) from None
        documents.append(document)
        position = space.end() if (space := _SPACE.match(text, end)) else end
    return documents


def _runs(value: Any, around: Saved) -> Iterator[Saved]:
    if isinstance(value, list) and value and _is_event(value[0]):
        for events in _by_run(value):
            yield Saved(around.name, events, around.workflow_id, around.paged)
    elif isinstance(value, list):
        for item in value:
            yield from _runs(item, around) if item != [] else [around]
    elif key := isinstance(value, dict) and next(
        (key for key in ("events", "history", "histories") if key in value), None
    ):
        workflow_id = value.get("workflowId") or value.get("workflow_id") or around.workflow_id
        paged = around.paged or bool(value.get("nextPageToken") or value.get("next_page_token"))
        inside = Saved(around.name, [], str(workflow_id), paged)
        yield from _runs(value[key], inside) if value[key] else [inside]
    else:
        raise ValueError("it is JSON, but not a Temporal history: it has no list of events")


def _is_event(value: Any) -> bool:
    return isinstance(value, dict) and ("eventId" in value or "event_id" in value)


def _by_run(events: list[Any]) -> Iterator[list[Any]]:
    """Cut a list where one run ends and the next begins, whichever way it is ordered."""
    firsts = [index for index, event in enumerate(events) if event_id(event) == 1]
    if len(firsts) < 2:
        cuts = []
    else:
        cuts = firsts[1:] if firsts[0] == 0 else [index + 1 for index in firsts[:-1]]
    for start, end in pairwise([0, *cuts, len(events)]):
        yield events[start:end]
