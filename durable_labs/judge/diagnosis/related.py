"""Find the other lines that have a part in a finding."""

import re
from collections.abc import Iterator

from durable_labs.files import show_path
from durable_labs.history.steps import Step
from durable_labs.history.values import chain
from durable_labs.judge.diagnosis.places import Places, step_of
from durable_labs.judge.failure import Definition, Failed, Mention, Option
from durable_labs.model.finding import Finding, Place, Related

Lead = tuple[Place | None, str]

_MOST = 2
_OPTION = re.compile(
    r"\b(\w+_timeout|retry_policy|maximum_\w+|initial_interval|backoff_coefficient"
    r"|non_retryable_error_types|cancellation_type|parent_close_policy|id_reuse_policy)\b"
)
_UNHAPPY = ("failed", "timed out", "cancelled")


def related_to(finding: Finding, failure: Failed, places: Places) -> tuple[Related, ...]:
    """The likeliest few, other than the finding's own."""
    found: dict[Place, str] = {}
    for place, why in _leads(finding, failure, places):
        if place and place != finding.place and place.file == places.file:
            found.setdefault(place, why)
        if len(found) == _MOST:
            break
    return tuple(Related(show_path(place.file), place.line, why) for place, why in found.items())


def _leads(finding: Finding, failure: Failed, places: Places) -> Iterator[Lead]:
    for blame, why in failure.also:
        yield places.of(blame), why
    here, step = finding.place, step_of(failure.at)
    if not here or here.file != places.file:
        return
    if isinstance(failure.at, Option):
        yield places.of(failure.at.step), f"`{failure.at.step.name}` is started here."
    for name in _OPTION.findall(f"{finding.message} {finding.fix}"):
        if option := places.option(places.of(step) or here, name):
            yield option[0], f"`{name}` is set here."
    swallowed = finding.code == "error-swallowed"
    if step and step.kind == "workflow" and not failure.certain:
        yield from _of_a_run(step, here, places, swallowed=swallowed)
    elif step and step.kind != "workflow":
        yield places.downwards(here)[-1], "The helper that it calls issues the command here."
        if len(callers := places.callers(here)) == 1:
            yield callers[0], "Its function is called from here."
    if swallowed and isinstance(failure.at, Definition):
        if handler := places.of(Mention("except", failure.at.name)):
            decision = places.on_line(places.syntax.decision(handler.line))
            yield decision, "This decides which errors are raised again."
            yield handler, "Errors are caught here."
    elif swallowed:
        for line in places.syntax.handlers(here.line)[:1]:
            yield places.on_line(line), "Its errors are caught here."
    yield places.on_line(places.syntax.guard(here.line)), "This decides whether it is reached."


def _of_a_run(run: Step, here: Place, places: Places, *, swallowed: bool) -> Iterator[Lead]:
    history = places.lab.processes.skipper.runs[run.run_id]
    unhappy = [s for s in (*history.activities, *history.children) if s.status in _UNHAPPY]
    if unhappy and swallowed:
        kept = places.of(Mention(r".*\breturn_exceptions=True"))
        yield kept, "`return_exceptions` turns errors into results here."
        yield from _handling(unhappy[-1], places)
        yield from _raising(unhappy[-1], places)
        return
    if unhappy and (run.status in _UNHAPPY or not _is_foreseen(unhappy[-1], here, places)):
        yield from _raising(unhappy[-1], places)
        yield from _handling(unhappy[-1], places)
    for line, name in places.syntax.writes(here.line):
        yield places.on_line(line), f"`{name}` is written here."


def _raising(step: Step, places: Places) -> Iterator[Lead]:
    lines = places.lab.processes.answer.source.split("\n")
    raised = places.raised(step.failure) if step.failure else None
    if raised and raised.file == places.file and lines[raised.line - 1].split()[:1] == ["raise"]:
        yield raised, f"`{step.name}` raised its error here."


def _handling(step: Step, places: Places) -> Iterator[Lead]:
    for line in _handlers(step, places):
        yield (
            places.on_line(places.syntax.decision(line)),
            f"This decides which errors of `{step.name}` are raised again.",
        )
        yield (
            places.on_line(line),
            f"Errors of `{step.name}` come here. It ended as {step.status}.",
        )


def _handlers(step: Step, places: Places) -> list[int]:
    """The nearest handler in each function through which the step was started, innermost first."""
    if not (place := places.of(step)):
        return []
    path = (*reversed(places.downwards(place)), *places.callers(place))
    return [line for it in path for line in places.syntax.handlers(it.line)[:1]]


def _is_foreseen(step: Step, here: Place, places: Places) -> bool:
    """Whether a helper deals with this very type of error, away from the blamed line."""
    types = [it.application_failure_info.type for it in chain(step.failure)] if step.failure else []
    return any(
        places.syntax.singles_out(line, name) and not places.syntax.in_one_function(line, here.line)
        for line in _handlers(step, places)
        for name in filter(None, types)
    )
