"""Turn a failure into a finding: its likeliest cause, at the learner's line."""

import contextlib
import re
from dataclasses import replace
from itertools import pairwise

from durable_labs.files import show_path
from durable_labs.history.packing import as_evidence
from durable_labs.history.standing import wedging_event
from durable_labs.history.steps import History, Step
from durable_labs.judge.api.lab import Lab
from durable_labs.judge.diagnosis import hangs
from durable_labs.judge.diagnosis.places import Places, Traces
from durable_labs.judge.diagnosis.related import related_to
from durable_labs.judge.failure import Definition, Failed
from durable_labs.model.causes import explain
from durable_labs.model.finding import Evidence, Finding
from durable_labs.protocol.messages import GetTraces, RunTrace
from durable_labs.protocol.relay import RELAY

_MALFORMED = (SyntaxError, LookupError, ValueError)
"""What code that does not parse, or a trace that a host has made up, can raise."""
_WRONG_VALUE = re.compile("wrong-(result|count|status|answer)|total-lost")


async def diagnose(lab: Lab, failure: Failed) -> Finding:
    symptom, step, mistakes = failure, None, lab.processes.hosts.mistakes
    if mistakes:
        failure = Failed(mistakes[0])
        mistakes.clear()
    finding = failure.finding
    with contextlib.suppress(Failed, *_MALFORMED):
        places = Places(lab, {} if failure.certain and finding.place else await _traces(lab))
        failure = await _cause(lab, failure, places)
        finding = failure.finding
        finding = _placed(failure, places)
        step = (
            places.step_behind(failure.at)
            or places.step_at(finding.place)
            or places.step_behind(symptom.at)
            or places.step_calling_at(finding.place)
        )
        finding = replace(finding, related=related_to(finding, failure, places))
    if not finding.evidence and finding.code != "todo":
        finding = replace(finding, evidence=_evidence(lab, step))
    return _with_source(lab, finding)


def _placed(failure: Failed, places: Places) -> Finding:
    finding = failure.finding
    if isinstance(failure, hangs.Raised | hangs.Wedged) and not finding.place:
        finding = finding.at(places.raised(failure.failure))
    if not finding.place:
        finding = finding.at(places.of(failure.at))
    field = re.search(r"arguments?: '(\w+)'", finding.message)
    if finding.code == "missing-field" and field:
        return finding.at(places.of(Definition(field[1])))
    if finding.code in ("spin", "memory") and finding.line and finding.file == places.file:
        # Which of a loop's lines was running is chance.
        return finding.at(places.on_line(places.syntax.enclosing_loop(finding.line)))
    return finding


def _with_source(lab: Lab, finding: Finding) -> Finding:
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
    source = lines[line - 1].strip() if 0 < line <= len(lines) else None
    return replace(finding, file=show_path(file), line=line or None, source=source)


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


async def _traces(lab: Lab) -> Traces:
    hosts, traces = lab.processes.hosts, {}
    for host in lab.worker.hosts:
        if host in hosts.live and host.responsive:
            with contextlib.suppress(Failed):
                traces.update(await hosts.ask(host, GetTraces()))
    return traces


async def _cause(lab: Lab, failure: Failed, places: Places) -> Failed:
    traces = places.traces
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
    return hangs.swallowed_coding_error(lab.histories) or _lost_update(failure, places) or failure


def _lost_update(symptom: Failed, places: Places) -> Failed | None:
    """A wrong total, from code that adds to it across a wait while steps overlap."""
    if not _WRONG_VALUE.fullmatch(symptom.finding.code):
        return None
    place = places.on_line(places.syntax.update_across_await())
    if not place or not any(map(_has_overlap, places.lab.histories)):
        return None
    happened = symptom.finding.message.partition("\n")[0]
    return Failed(explain("lost-update", f"{happened}\nThis line adds across an `await`.", place))


def _has_overlap(history: History) -> bool:
    steps = [step for step in history.steps if step.kind in ("activity", "child")]
    return any(not first.ended_before(second) for first, second in pairwise(steps))
