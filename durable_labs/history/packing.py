"""A history packed small and fast, to go to another process or to travel with a finding."""

import base64
from dataclasses import replace
from typing import NamedTuple

from temporalio.api.history.v1 import History as Events

from durable_labs.history.compare import Outcome
from durable_labs.history.steps import History
from durable_labs.model.finding import Evidence

MAX_EVIDENCE = 13_000_000


class PackedHistory(NamedTuple):
    workflow_id: str
    events: str


def pack(history: History) -> PackedHistory:
    events = Events(events=history.events).SerializeToString()
    return PackedHistory(history.workflow_id, base64.b64encode(events).decode())


def unpack(packed: PackedHistory | Evidence) -> History:
    return History(packed.workflow_id, Events.FromString(base64.b64decode(packed.events)).events)


def as_evidence(history: History, event_id: int | None) -> Evidence | None:
    """None for a history too large to keep in a result."""
    events = pack(history).events
    return Evidence(history.workflow_id, event_id, events) if len(events) <= MAX_EVIDENCE else None


def with_evidence(outcome: Outcome, history: History) -> Outcome:
    """A replay's outcome, whose finding shows the history that was replayed."""
    if not outcome.finding:
        return outcome
    evidence = as_evidence(history, outcome.event_id)
    return replace(outcome, finding=replace(outcome.finding, evidence=evidence))
