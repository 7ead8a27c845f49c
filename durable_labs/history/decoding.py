"""A whole history with its codec undone, for people to read."""

from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf.message import Message
from temporalio.api.common.v1 import Payload, Payloads, SearchAttributes
from temporalio.api.failure.v1 import Failure
from temporalio.api.history.v1 import HistoryEvent
from temporalio.converter import DataConverter

from durable_labs.history.codec import context_of
from durable_labs.history.steps import History
from durable_labs.history.values import decode
from durable_labs.sdk.payloads import decode_in_place
from durable_labs.text import describe, shorten

_READABLE = (b"json/plain", b"json/protobuf", b"binary/null", b"binary/plain")


async def decode_history(history: History, converter: DataConverter, namespace: str) -> list[str]:
    """Decode its events in place. Gives a note if any payload had to be left as it was."""
    owners = {event.event_id: step for step in history.steps for event in step.events}
    left: list[tuple[int, Exception]] = []
    for event in history.events:
        # A failure keeps the context of the step that it came from, so the run's is the last tried.
        steps = [*filter(None, [owners.get(event.event_id)]), history.workflow]
        contexts = [context_of(step, step, history, namespace) for step in steps]
        for payload in _payloads(event):
            for context in contexts:
                if not (error := await _decode(payload, converter.with_context(context))):
                    break
            if error:
                left.append((event.event_id, error))
        _restore_failures(event)
    if not left:
        return []
    said = shorten(describe(left[0][1]), 160)
    return [f"payloads that could not be decoded: {len(left):,}, from event {left[0][0]}: {said}"]


async def _decode(payload: Payload, converter: DataConverter) -> Exception | None:
    payloads = Payloads(payloads=[payload])
    try:
        await decode_in_place(converter, payloads)
        payload.CopyFrom(payloads.payloads[0])
    except Exception as error:
        # The server and the SDK's core write some payloads, which no codec has seen.
        return None if payload.metadata.get("encoding") in _READABLE else error
    return None


def _payloads(event: HistoryEvent) -> list[Payload]:
    return [it for it in _messages(event) if isinstance(it, Payload)]


def _restore_failures(event: HistoryEvent) -> None:
    """A failure converter may have moved a failure's words into a payload."""
    for failure in [it for it in _messages(event) if isinstance(it, Failure)]:
        if isinstance(words := decode(failure.encoded_attributes), dict):
            failure.message = str(words.get("message", failure.message))
            failure.stack_trace = str(words.get("stack_trace", ""))
            failure.ClearField("encoded_attributes")


def _messages(message: Any) -> Iterator[Message]:
    """It and all inside it, but for search attributes, which are never encoded."""
    if not isinstance(message, Message) or isinstance(message, SearchAttributes):
        return
    yield message
    for field, value in message.ListFields():
        if isinstance(value, Message):
            yield from _messages(value)
        elif field.message_type:
            for item in value.values() if isinstance(value, Mapping) else value:
                yield from _messages(item)
