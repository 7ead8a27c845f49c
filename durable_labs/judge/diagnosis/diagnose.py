"""Turn a failure into a finding: its likeliest cause, at the learner's line."""

import ast
import contextlib
import re
from dataclasses import replace

from temporalio.api.failure.v1 import Failure

from durable_labs.files import show_path
from durable_labs.history.packing import as_evidence
from durable_labs.history.standing import wedging_event
from durable_labs.history.steps import Step
from durable_labs.history.values import chain
from durable_labs.judge.api.lab import Lab
from durable_labs.judge.diagnosis import hangs
from durable_labs.judge.failure import Blame, Definition, Failed
from durable_labs.model.finding import Evidence, Finding, Place
from durable_labs.model.frames import first_place, places_in
from durable_labs.protocol.messages import GetTraces, RunTrace
from durable_labs.protocol.relay import RELAY

Traces = dict[str, RunTrace]
"""By run ID."""

_MALFORMED = (SyntaxError, LookupError, ValueError)
"""What code that does not parse, or a trace that a host has made up, can raise."""


async def diagnose(lab: Lab, failure: Failed) -> Finding:
    symptom, step, mistakes = failure, None, lab.processes.hosts.mistakes
    if mistakes:
        failure = Failed(mistakes[0])
        mistakes.clear()
    finding = failure.finding
    with contextlib.suppress(Failed, *_MALFORMED):
        traces = {} if failure.certain and finding.place else await _traces(lab)
        failure = await _cause(lab, failure, traces)
        finding = failure.finding
        if isinstance(failure, hangs.Raised | hangs.Wedged) and not finding.place:
            finding = finding.at(_raised_at(lab, failure.failure))
        if not finding.place:
            finding = finding.at(_locate(lab, failure.at, traces))
        if finding.code == "missing-field" and (
            field := re.search(r"arguments?: '(\w+)'", finding.message)
        ):
            finding = finding.at(_definition(lab, field[1]))
        if finding.code in ("spin", "memory") and finding.place:
            finding = finding.at(_enclosing_loop(lab, finding.place))
        step = _step(failure.at) or _step_at(lab, finding.place, traces) or _step(symptom.at)

    file = finding.file or str(lab.processes.answer.path)
    lines = lab.processes.files.get(file, "").split("\n")
    line = finding.line or 0
    # A function's code begins at its decorator, which is seldom what is wrong with it.
    while (
        finding.code != "sandbox-off"
        and 0 < line < len(lines)
        and lines[line - 1].lstrip()[:1] == "@"
    ):
        line += 1
    finding = replace(finding, line=line or None)
    source = lines[line - 1].strip() if 0 < line <= len(lines) else None
    if not finding.evidence and finding.code != "todo":
        finding = replace(finding, evidence=_evidence(lab, step))
    return replace(finding, file=show_path(file), source=source)


def _evidence(lab: Lab, step: Step | None) -> Evidence | None:
    """The run at fault and its offending event; with no step to blame, the run that moved last."""
    runs = [h for h in lab.histories if not step or h.run_id == step.run_id]
    runs = [h for h in runs if h.workflow.name != RELAY]
    if not runs:
        return None
    history = max(runs, key=lambda h: h.events[-1].event_time.ToNanoseconds())
    if wedged := wedging_event(history):
        return as_evidence(history, wedged.event_id)
    if step and step.kind == "workflow":
        # How it ended or, if it is stuck, the last thing that it did or received.
        return as_evidence(history, step.end_event_id or (history.steps or [step])[-1].event_id)
    return as_evidence(history, step.event_id if step else None)


def _step_at(lab: Lab, place: Place | None, traces: Traces) -> Step | None:
    """The latest step that this line asked for."""
    for history in reversed(lab.histories):
        traced = traces.get(history.run_id, RunTrace()).steps
        asked = {(kind, id) for kind, id, where in traced if where and where == place}
        if steps := [step for step in history.steps if (step.kind, step.id) in asked]:
            return steps[-1]
    return None


def _step(at: Blame) -> Step | None:
    if at is None or isinstance(at, Place | Definition):
        return None
    return at if isinstance(at, Step) else _step(at.place)


async def _traces(lab: Lab) -> Traces:
    hosts, host = lab.processes.hosts, lab.worker.host
    if host not in hosts.live or not host.responsive:
        return {}
    try:
        return await hosts.ask(host, GetTraces())
    except Failed:
        return {}


async def _cause(lab: Lab, failure: Failed, traces: Traces) -> Failed:
    if isinstance(failure, hangs.Wedged):
        if failure.finding.code == "nondeterminism":
            [outcome] = await lab.processes.replay([failure.history], lab.worker.code)
            if outcome.verdict == "nondeterministic" and outcome.finding:
                message = f"A worker replayed this run to carry it on:\n{outcome.finding.message}"
                return Failed(replace(outcome.finding, message=message), failure.at)
        elif error := traces.get(failure.history.run_id, RunTrace()).error:
            return Failed(error.finding, failure.at)
    if failure.certain or lab.worker.code is not lab.processes.answer:
        return failure
    suspicions = [finding for trace in traces.values() for finding in trace.suspicions]
    if suspicions:
        return Failed(suspicions[0].finding)
    return hangs.swallowed_coding_error(lab.histories) or failure


def _locate(lab: Lab, at: Blame, traces: Traces) -> Place | None:
    if at is None or isinstance(at, Place):
        return at
    if isinstance(at, Definition):
        return _definition(lab, at.name)
    if not isinstance(at, Step):
        return _locate(lab, at.place, traces)
    if at.kind in ("signal", "update") and (place := _definition(lab, at.name)):
        return place
    if at.kind == "workflow" and at.run_id not in traces:
        # It never ran, so the line at fault is the one that started it.
        started = [s for h in lab.histories for s in h.children if s.id == at.id]
        return _locate(lab, started[-1] if started else Definition(at.name), traces)
    trace = traces.get(at.run_id, RunTrace())
    places = [place for kind, id, place in trace.steps if (kind, id) == (at.kind, at.id)]
    twins = [s for s in lab.processes.skipper.runs[at.run_id].of(at.kind) if s.id == at.id]
    index = next((i for i, step in enumerate(twins) if step is at), 0)
    return (places[index] if index < len(places) else None) or trace.place


def _raised_at(lab: Lab, failure: Failure) -> Place | None:
    """The learner's innermost line in a failure's stack traces."""
    places = [place for link in chain(failure) for place in places_in(link.stack_trace)]
    return first_place(places[::-1], lab.processes.files.__contains__)


def _enclosing_loop(lab: Lab, place: Place) -> Place:
    """The loop around a line, for which of its lines was running is chance."""
    for node in ast.walk(ast.parse(lab.processes.files[place.file])):
        if isinstance(node, ast.While) and node.lineno <= place.line <= (node.end_lineno or 0):
            return Place(place.file, node.lineno)
    return place


def _definition(lab: Lab, name: str) -> Place | None:
    """The line that defines a name. Source text places a finding, and never decides a score."""
    answer = lab.processes.answer
    for node in ast.walk(ast.parse(answer.source)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            given = [n for d in node.decorator_list for n in ast.walk(d)]
            if name in (node.name, *(n.value for n in given if isinstance(n, ast.Constant))):
                return Place(str(answer.path), node.lineno)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name:
            return Place(str(answer.path), node.lineno)
    return None
