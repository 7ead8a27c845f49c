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
        self.maps: list[tuple[Fields, Any]] = []
        """Those whose values are messages, with their class."""
        self.entries = 0
        """How many losses, payloads and maps it has been told of."""

    def lose(self, what: str) -> None:
        self.entries += 1
        self.losses[what].append(self.event_id)

    def payload(self, saved: Any) -> Fields:
        self.entries += 1
        return self.payloads.read(saved, self.event_id)

    def map(self, values: Fields, kind: Any) -> Fields:
        self.entries += 1
        self.maps.append((values, kind))
        return values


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
        for values, kind in reading.maps:  # Protobuf 3 takes no dict as a map's value.
            values.update({k: kind(**v) for k, v in values.items() if isinstance(v, dict)})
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
            return lambda saved, reading: reading.payload(saved)
        case name if name.startswith("google.protobuf."):
            return lambda saved, _: ParseDict(saved, _class_of(descriptor)())

    # Filled as keys are met, for messages refer to themselves and most fields never occur.
    # Each has its name, its reader, and the last value that it read, which is often the next too.
    known: dict[str, list[Any]] = {}
    is_payloads = descriptor.full_name == "temporal.api.common.v1.Payloads"

    def convert(saved: Any, reading: _Reading) -> Fields:
        if is_payloads and isinstance(saved, list):
            saved = {"payloads": saved}
        fields: Fields = {}
        for key, value in saved.items():
            if key not in known:
                field = descriptor.fields_by_camelcase_name.get(key)
                if not (field := field or descriptor.fields_by_name.get(key)):
                    if value and value != "0":
                        reading.lose(f"the unknown field `{shorten(key, 60)}` was left out")
                    continue
                known[key] = [field.name, _field(field), ..., None]
            name, read, last_saved, last_read = memory = known[key]
            try:
                if read is _integer and type(value) is str:
                    fields[name] = int(value)
                elif read is _text and type(value) is str:
                    fields[name] = value
                elif value == last_saved and type(value) is type(last_saved):
                    fields[name] = last_read
                elif value is not None:
                    entries = reading.entries
                    fields[name] = result = read(value, reading)
                    if entries == reading.entries:
                        memory[2:] = value, result
            except _Invalid:
                raise
            except (AttributeError, TypeError, ValueError, OverflowError, ParseError):
                raise _Invalid(f"`{key}` cannot be {shorten(repr(value), 60)}") from None
        return fields

    return convert


def _field(field: Any) -> _Convert:
    if field.message_type and field.message_type.GetOptions().map_entry:
        value = field.message_type.fields_by_name["value"]
        entry, kind = _single(value), value.message_type and _class_of(value.message_type)
        return lambda saved, reading: reading.map(
            {k: entry(v, reading) for k, v in saved.items()}, kind
        )
    item = _single(field)
    # Protobuf 6 brought the first of these, and 7 dropped the second.
    if field.is_repeated if hasattr(field, "is_repeated") else field.label == field.LABEL_REPEATED:
        return lambda saved, reading: [item(value, reading) for value in _exactly(list, saved)]
    return item


def _class_of(descriptor: Any) -> Any:
    return symbol_database.Default().GetSymbol(descriptor.full_name)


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
    time, fraction, zone = match.groups("0")
    return {"seconds": _epoch(time, zone), "nanos": int(fraction.ljust(9, "0"))}


@lru_cache(maxsize=64)
def _epoch(time: str, zone: str) -> int:
    return int(datetime.fromisoformat(time + zone.replace("Z", "+00:00")).timestamp())


def _duration(saved: Any, _: _Reading) -> Fields:
    if not (match := _DURATION.fullmatch(saved)) or int(match[2]) > _MAX_SECONDS:
        raise ValueError
    sign = -1 if match[1] else 1
    return {"seconds": sign * int(match[2]), "nanos": sign * _nanos(match[3])}


def _nanos(fraction: str | None) -> int:
    return int(fraction.ljust(9, "0")) if fraction else 0
