"""Replay one history, and find everything that is wrong with it."""

from dataclasses import replace

from durable_labs.history.commands import Command, recorded_commands
from durable_labs.history.compare import Outcome, find_unrecorded
from durable_labs.history.drift import find_differences
from durable_labs.history.steps import History
from durable_labs.model.finding import Finding, Place, Related
from durable_labs.replay.draws import blame_moved_draws
from durable_labs.replay.messages import find_dropped
from durable_labs.replay.model import Problem
from durable_labs.tracing.replayer import Replays


async def examine(replays: Replays, history: History) -> list[Problem]:
    """Causes come before their effects. An open run also takes the task that it would get next."""
    failure, issued = await replays.run(history, look_ahead=True)
    seen = replays.observation
    if seen.fault:
        raise seen.fault
    recorded = recorded_commands(history)
    failure = failure or await replays.decode([*recorded, *issued], history)
    problems = _problems(failure) if failure else _drift(history, recorded, issued)
    for problem in problems:
        finding = blame_moved_draws(problem.finding, problem.event_id, history, seen)
        if seen.recorder and not finding.related and problem.verdict != "crashed":
            finding = _with_helper(finding, seen.recorder.trace.calls)
        problem.finding = finding
    return [*find_dropped(history, seen), *problems]


def _drift(history: History, recorded: list[Command], issued: list[Command]) -> list[Problem]:
    """A difference that recurs, as in a loop, is one problem."""
    problems: dict[object, Problem] = {}
    for it in find_differences(recorded, issued, history.workflow.name, history.run_ids):
        if problem := problems.get(key := (it.what, it.new.place)):
            problem.times += 1
            problem.fields = sorted({*problem.fields, *it.fields})
        else:
            event_id = it.old.event_id
            problems[key] = Problem("drift", event_id, it.finding, it.what, it.fields, it.digest)
    found = list(problems.values())
    if history.open:
        found += _problems(find_unrecorded(recorded, issued), "going on where the run waits")
    return found


def _problems(outcome: Outcome, what: str = "") -> list[Problem]:
    if not outcome.finding:
        return []
    return [Problem(outcome.verdict, outcome.event_id, outcome.finding, what)]


def _with_helper(finding: Finding, calls: dict[Place, Place]) -> Finding:
    """Where a command comes through a helper, both its line and its caller's are shown."""
    if finding.place in calls:
        return replace(finding, related=(Related(*calls[finding.place], "makes the call"),))
    callers = [caller for caller, callee in calls.items() if callee == finding.place]
    return replace(finding, related=tuple(Related(*it, "leads here") for it in callers[-3:]))
