"""Find the learner's line behind a step, a run, a call or a name."""

from functools import cached_property

from temporalio.api.failure.v1 import Failure

from durable_labs.history.steps import Step
from durable_labs.history.values import chain
from durable_labs.judge.api.lab import Lab
from durable_labs.judge.diagnosis.syntax import Syntax
from durable_labs.judge.failure import Blame, Definition, Mention, Option
from durable_labs.judge.faults import Call
from durable_labs.model.finding import Place
from durable_labs.model.frames import first_place, places_in
from durable_labs.protocol.messages import RunTrace
from durable_labs.protocol.relay import RELAY

Traces = dict[str, RunTrace]
"""By run ID."""


def step_of(at: Blame) -> Step | None:
    if at is None or isinstance(at, Place | Definition | Mention):
        return None
    if isinstance(at, Option):
        return at.step
    return at if isinstance(at, Step) else step_of(at.place)


class Places:
    def __init__(self, lab: Lab, traces: Traces) -> None:
        self.lab, self.traces = lab, traces
        self.file = str(lab.processes.answer.path)

    @cached_property
    def syntax(self) -> Syntax:
        return Syntax(self.lab.processes.answer.source)

    def on_line(self, line: int | None) -> Place | None:
        return Place(self.file, line) if line else None

    def of(self, at: Blame) -> Place | None:
        if at is None or isinstance(at, Place):
            return at
        if isinstance(at, Definition):
            return self.on_line(self.syntax.definition(at.name))
        if isinstance(at, Mention):
            return self.on_line(self.syntax.mention(at.pattern, at.within))
        if isinstance(at, Option):
            place = self.of(at.step)
            option = self.option(place, at.name)
            return option[0] if option else self.downwards(place)[-1] if place else None
        return self._of_step(at) if isinstance(at, Step) else self.of(at.place)

    def _of_step(self, at: Step) -> Place | None:
        if at.kind in ("signal", "update") and (place := self.of(Definition(at.name))):
            return place
        if at.kind == "workflow" and at.run_id not in self.traces:
            # It never ran, so the line at fault is the one that started it.
            started = [s for h in self.lab.histories for s in h.children if s.id == at.id]
            return self.of(started[-1] if started else Definition(at.name))
        trace = self.traces.get(at.run_id, RunTrace())
        places = [place for kind, id, place in trace.steps if (kind, id) == (at.kind, at.id)]
        twins = [s for s in self.lab.processes.skipper.runs[at.run_id].of(at.kind) if s.id == at.id]
        index = next((i for i, step in enumerate(twins) if step is at), 0)
        return (places[index] if index < len(places) else None) or trace.place

    def step_behind(self, at: Blame) -> Step | None:
        """The step that is blamed, or the activity in which a blamed call was made."""
        if not isinstance(at, Call):
            return step_of(at)
        history = self.lab.processes.skipper.runs.get(at.made_in.run_id)
        if not history or history.workflow.name == RELAY:
            return None
        activities = (*history.activities, *history.of("local activity"))
        return next((s for s in reversed(activities) if s.id == at.made_in.activity_id), None)

    def step_calling_at(self, place: Place | None) -> Step | None:
        """The latest activity that called a service from this line."""
        calls = [c for c in self.lab.processes.skipper.world.calls if place and c.place == place]
        return self.step_behind(calls[-1]) if calls else None

    def step_at(self, place: Place | None) -> Step | None:
        """The latest step that this line asked for."""
        for history in reversed(self.lab.histories):
            traced = self.traces.get(history.run_id, RunTrace()).steps
            asked = {(kind, id) for kind, id, where in traced if where and where == place}
            if steps := [step for step in history.steps if (step.kind, step.id) in asked]:
                return steps[-1]
        return None

    def raised(self, failure: Failure) -> Place | None:
        """The learner's innermost line in a failure's stack traces."""
        places = [place for link in chain(failure) for place in places_in(link.stack_trace)]
        return first_place(places[::-1], self.lab.processes.files.__contains__)

    def option(self, place: Place | None, pattern: str) -> tuple[Place, str] | None:
        """Where the command that this line leads to gets such an option, and its name."""
        for it in self.downwards(place) if place and place.file == self.file else ():
            if found := self.syntax.option(it.line, pattern):
                return Place(it.file, found[0]), found[1]
        return None

    def downwards(self, place: Place) -> list[Place]:
        """This line, and those in the functions through which it issues a command."""
        calls = {outer: inner for trace in self.traces.values() for outer, inner in trace.calls}
        places = [place]
        while (inner := calls.get(places[-1])) and inner not in places:
            places.append(inner)
        return places

    def callers(self, place: Place) -> list[Place]:
        """The lines from which the function with this line was called, to issue a command."""
        calls = (call for trace in self.traces.values() for call in trace.calls)
        return sorted({outer for outer, inner in calls if inner == place})
