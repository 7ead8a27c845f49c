"""Recorded signals and updates that the code no longer takes. The SDK lets such signals pass."""

import linecache
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from temporalio.converter import PayloadConverter

from durable_labs.history.steps import History
from durable_labs.model.finding import Finding, Place
from durable_labs.replay.model import Problem
from durable_labs.sdk.definitions import handler_of, payload_converter_of
from durable_labs.text import describe, shorten
from durable_labs.tracing import source
from durable_labs.tracing.observation import Message, Observation
from durable_labs.tracing.recorder import Recorder

_WHY = {
    "signal": "A worker drops such a signal without an error, and the run goes on without it.",
    "update": "A worker rejects it on replay, though the run has already accepted it.",
}
_SETS_HANDLER = re.compile(r"set_(dynamic_)?signal_handler\(")


def find_dropped(history: History, seen: Observation) -> Iterator[Problem]:
    if not seen.messages or not (recorder := seen.recorder) or not recorder.loop:
        return
    trace = recorder.trace
    responses = (it.command.update_response for it in trace.issued)
    accepted = {it.protocol_instance_id for it in responses if it.HasField("accepted")}
    updates = {step.id: step.event_id for step in history.of("update")}
    signals = iter(history.of("signal"))
    reported = Counter[tuple[str, str]]()
    for message in seen.messages:
        if message.kind == "signal":
            event_id = next((it.event_id for it in signals if it.name == message.name), None)
            is_suspect = recorder.unhandled_signals[message.name] > 0
        else:
            event_id = updates.get(message.id)
            is_suspect = message.id in updates and message.id not in accepted
        was_cut_short = trace.error and message.task == trace.task
        if not is_suspect or was_cut_short or reported[message.kind, message.name]:
            continue
        if finding := _explain(message, event_id, recorder, history):
            reported[message.kind, message.name] += 1
            yield Problem("dropped", event_id, finding, f"the {message.kind} `{message.name}`")


def _explain(
    message: Message, event_id: int | None, recorder: Recorder, history: History
) -> Finding | None:
    kind, name = message.kind, message.name
    subject = f"The {kind} `{shorten(name)}` at event {event_id}"
    if not (handler := handler_of(recorder.loop, kind, name)):
        place = recorder.trace.place
        text = "".join(linecache.getlines(place.file)) if place else ""
        if kind == "signal" and history.open and _SETS_HANDLER.search(text):
            history.notes.append(f"the signal `{name}` waits for a handler that is not set yet")
            return None
        fix = f"Keep a handler of that name while such runs exist: `@workflow.{kind}(name=...)`."
        return Finding(f"unhandled-{kind}", f"{subject} has no handler.\n{_WHY[kind]}", fix).at(
            place
        )
    if not (error := _decoding_error(message, handler, payload_converter_of(recorder.loop))):
        return None
    happened = f"{subject} cannot be decoded for its handler: {shorten(describe(error), 200)}"
    fix = (
        "Keep the parameter's type able to read what was sent, and give new fields defaults. "
        "If your workers have a data converter, name it with --data-converter."
    )
    finding = Finding(f"undecodable-{kind}", f"{happened}\n{_WHY[kind]}", fix)
    return finding.at(_signature(handler.fn))


def _signature(function: object) -> Place | None:
    """The line of its `def`, below any decorators."""
    if not (place := source.defined_at(function)):
        return None
    lines = enumerate(linecache.getlines(place.file)[place.line - 1 :], place.line)
    return next((Place(place.file, number) for number, text in lines if "def " in text), place)


def _decoding_error(
    message: Message, handler: Any, converter: PayloadConverter
) -> Exception | None:
    if handler.name is None:  # A dynamic handler is given the payloads as they are.
        return None
    types = handler.arg_types if len(handler.arg_types or ()) == len(message.payloads) else None
    try:
        converter.from_payloads(message.payloads, types)
    except Exception as error:
        return error
    return None
