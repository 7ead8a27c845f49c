"""Events from JSON, in every spelling that Temporal's tools have written.

Protobuf's own parser is several times slower, and either refuses or silently drops what it does
not know. This one is driven by the same descriptors, and names what it leaves out.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

from google.protobuf import symbol_database
from google.protobuf.json_format import ParseDict, ParseError
from temporalio.api.history.v1 import History as Events
from temporalio.api.history.v1 import HistoryEvent

from durable_labs.history.payloads import Fields, Payloads, from_base64
from durable_labs.text import shorten

_Convert = Callable[[Any, "_Reading"], Any]

_UI_KEYS = {"attributes", "category", "classification", "id", "name", "timestamp"}
"""The Web UI repeats parts of an event under these."""
_TIME = re.compile(r"(.{19})(?:\.(\d{1,9}))?(Z|[+-]\d\d:\d\d)")
_DURATION = re.compile(r"(-?)(\d+)(?:\.(\d{1,9}))?s")
_MAX_SECONDS = 315_576_000_000
_MAX_NOTES = 20


class _Reading:
    def __init__(self) -> None:
        self.event_id = 0
        self.payloads = Payloads()
        self.losses: dict[str, list[int]] = defaultdict(list)

    def lose(self, what: str) -> None:
        self.losses[what].append(self.event_id)


class _Invalid(ValueError):
    """A value that its field cannot hold."""


def parse_events(saved: list[Any]) -> tuple[Sequence[HistoryEvent], list[str]]:
    """The events, and notes on what could not be kept. Raises ValueError."""
    reading, convert, events = _Reading(), _message(HistoryEvent.DESCRIPTOR), []
    for event in saved:
        reading.event_id = event_id(event)
        if "eventTime" in event and not _UI_KEYS.isdisjoint(event):
            event = {key: value for key, value in event.items() if key not in _UI_KEYS}
        try:
            events.append(convert(event, reading))
        except _Invalid as error:
            raise ValueError(f"in event {reading.event_id}, {error}") from None
    for guess, where in reading.payloads.settle():
        reading.losses[guess].append(where)
    notes = [f"{_name_events(ids)}: {what}" for what, ids in reading.losses.items()]
    if len(notes) > _MAX_NOTES:
        notes[_MAX_NOTES:] = [f"{len(notes) - _MAX_NOTES} more kinds of field were left out"]
    try:
        return Events(events=events).events, notes
    except (TypeError, ValueError) as error:
        raise ValueError(f"an event holds a value that its field cannot: {error}") from None


def event_id(event: Any) -> int:
    try:
        return int(event.get("eventId") or event["event_id"])
    except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
        raise ValueError(f"an event has no usable eventId: {shorten(repr(event), 40)}") from None


def _name_events(ids: list[int]) -> str:
    ids = sorted(set(ids))
    more = f" and {len(ids) - 5} more" if len(ids) > 5 else ""
    return f"event{'s' * (len(ids) > 1)} {', '.join(map(str, ids[:5]))}{more}"


@cache
def _message(descriptor: Any) -> _Convert:
    match descriptor.full_name:
        case "google.protobuf.Timestamp":
            return _timestamp
        case "google.protobuf.Duration":
            return _duration
        case "temporal.api.common.v1.Payload":
            return lambda saved, reading: reading.payloads.read(saved, reading.event_id)
        case name if name.startswith("google.protobuf."):
            kind = symbol_database.Default().GetSymbol(name)
            return lambda saved, _: ParseDict(saved, kind())

    # Filled as keys are met, for messages refer to themselves and most fields never occur.
    known: dict[str, tuple[str, _Convert]] = {}
    is_payloads = descriptor.full_name == "temporal.api.common.v1.Payloads"

    def convert(saved: Any, reading: _Reading) -> Fields:
        if is_payloads and isinstance(saved, list):
            saved = {"payloads": saved}
        fields = {}
        for key, value in saved.items():
            if value is None:
                continue
            if key not in known:
                field = descriptor.fields_by_camelcase_name.get(key)
                if not (field := field or descriptor.fields_by_name.get(key)):
                    if value and value != "0":
                        reading.lose(f"the unknown field `{shorten(key, 60)}` was left out")
                    continue
                known[key] = field.name, _field(field)
            name, read = known[key]
            try:
                fields[name] = (
                    value if read is _text and type(value) is str else read(value, reading)
                )
            except _Invalid:
                raise
            except (AttributeError, TypeError, ValueError, OverflowError, ParseError):
                raise _Invalid(f"`{key}` cannot be {shorten(repr(value), 60)}") from None
        return fields

    return convert


def _field(field: Any) -> _Convert:
    if field.message_type and field.message_type.GetOptions().map_entry:
        entry = _single(field.message_type.fields_by_name["value"])
        return lambda saved, reading: {k: entry(v, reading) for k, v in saved.items()}
    item = _single(field)
    # Protobuf 6 brought the first of these, and 7 dropped the second.
    if field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED:
        return lambda saved, reading: [item(value, reading) for value in _exactly(list, saved)]
    return item


def _single(field: Any) -> _Convert:
    if field.message_type:
        return _message(field.message_type)
    if field.enum_type:
        return _enum(field.enum_type)
    match field.type:
        case field.TYPE_STRING:
            return _text
        case field.TYPE_BYTES:
            return lambda saved, _: from_base64(saved)
        case field.TYPE_BOOL:
            return lambda saved, _: _exactly(bool, saved)
        case field.TYPE_DOUBLE | field.TYPE_FLOAT:
            return lambda saved, _: float(saved)
    return _integer


@cache
def _enum(descriptor: Any) -> _Convert:
    """Reads `EVENT_TYPE_TIMER_FIRED`, `TimerFired` and the number alike."""
    prefix = descriptor.name.upper()

    def bare(name: str) -> str:
        return name.replace("_", "").upper().removeprefix(prefix)

    numbers = {bare(value.name): value.number for value in descriptor.values}
    numbers |= {value.name: value.number for value in descriptor.values}

    def convert(saved: Any, reading: _Reading) -> int:
        number = saved if type(saved) is int else numbers.get(saved) or numbers.get(bare(saved))
        if number not in descriptor.values_by_number:
            reading.lose(f"the unknown {descriptor.name} `{shorten(str(saved), 60)}` was left out")
            return 0
        return int(number or 0)

    return convert


def _exactly(kind: type, saved: Any) -> Any:
    if type(saved) is not kind:
        raise TypeError
    return saved


def _text(saved: Any, _: _Reading) -> Any:
    return _exactly(str, saved)


def _integer(saved: Any, _: _Reading) -> int:
    if type(saved) is float and not saved.is_integer():
        raise ValueError
    return int(saved)


def _timestamp(saved: Any, _: _Reading) -> Fields:
    if not (match := _TIME.fullmatch(saved)):
        raise ValueError
    return {"seconds": _epoch(match[1] + match[3]), "nanos": _nanos(match[2])}


@lru_cache(maxsize=64)
def _epoch(time: str) -> int:
    return int(datetime.fromisoformat(time.replace("Z", "+00:00")).timestamp())


def _duration(saved: Any, _: _Reading) -> Fields:
    if not (match := _DURATION.fullmatch(saved)) or int(match[2]) > _MAX_SECONDS:
        raise ValueError
    sign = -1 if match[1] else 1
    return {"seconds": sign * int(match[2]), "nanos": sign * _nanos(match[3])}


def _nanos(fraction: str | None) -> int:
    return int(fraction.ljust(9, "0")) if fraction else 0
