"""What one replay showed, beyond its commands: messages, random draws and patches."""

import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from temporalio import workflow

from durable_labs.model.finding import Place
from durable_labs.sdk.bridge import WorkflowActivation
from durable_labs.tracing import source
from durable_labs.tracing.recorder import Recorder


class Message(NamedTuple):
    kind: str
    """signal or update."""
    name: str
    id: str
    """An update's."""
    payloads: Any
    task: int


class Draw(NamedTuple):
    place: Place | None
    uuid: str | None


@dataclass
class Observation:
    recorder: Recorder | None = None
    seed: int = 0
    messages: list[Message] = field(default_factory=list)
    draws: list[Draw] = field(default_factory=list)
    old_branches: set[str] = field(default_factory=set)
    """The patches for which `workflow.patched` was false."""
    fault: Exception | None = None
    """An error of the tracing itself, which the SDK would take for the workflow's."""

    def note_messages(self, activation: WorkflowActivation) -> None:
        task = activation.history_length
        for job in activation.jobs:
            kind = job.WhichOneof("variant")
            if kind == "signal_workflow":
                signal = job.signal_workflow
                self.messages.append(Message("signal", signal.signal_name, "", signal.input, task))
            elif kind == "do_update":
                update = job.do_update
                id = update.protocol_instance_id
                self.messages.append(Message("update", update.name, id, update.input, task))


latest = [Observation()]
"""That of the replay in progress. A process replays one history at a time."""


def observe_draws_and_patches() -> None:
    """Call it once, before the code imports these functions."""
    random, uuid4, patched = workflow.random, workflow.uuid4, workflow.patched

    @functools.wraps(random)
    def random_and_note() -> Any:
        latest[0].draws.append(Draw(source.here(), None))
        return random()

    @functools.wraps(uuid4)
    def uuid4_and_note() -> Any:
        draws = latest[0].draws
        before, value = len(draws), uuid4()
        draws[before:] = [Draw(source.here(), str(value))]  # It may have called `random`.
        return value

    @functools.wraps(patched)
    def patched_and_note(id: str, **options: Any) -> bool:
        if not (is_new := patched(id, **options)):
            latest[0].old_branches.add(id)
        return is_new

    workflow.random, workflow.uuid4 = random_and_note, uuid4_and_note
    workflow.patched = patched_and_note
