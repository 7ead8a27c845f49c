"""One event in full: every value whole, and its stack traces as they were printed."""

from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from google.protobuf.message import Message
from temporalio.api.failure.v1 import Failure
from temporalio.api.history.v1 import HistoryEvent

from durable_labs.history.listing import attributes, show_fields
from durable_labs.history.values import chain


class Trace(NamedTuple):
    error: str
    stack: str


class Details(NamedTuple):
    fields: list[tuple[str, str]]
    traces: list[Trace]


def details_of(event: HistoryEvent) -> Details:
    event = deepcopy(event)  # The traces are taken out of it, so that each is shown once.
    traces = []
    for failure in _failures(attributes(event)):
        for link in chain(failure):
            if link.stack_trace.strip():
                error = ": ".join(filter(None, (link.application_failure_info.type, link.message)))
                traces.append(Trace(error, link.stack_trace.strip("\n")))
                link.ClearField("stack_trace")
    return Details(show_fields(event), traces)


def _failures(value: object) -> Iterator[Failure]:
    if isinstance(value, Failure):
        yield value
    elif isinstance(value, Message):
        for _, part in value.ListFields():
            yield from _failures(part)
