"""Find the other lines that have a part in a finding."""

import re
from collections.abc import Iterator

from durable_labs.files import show_path
from durable_labs.history.steps import Step
from durable_labs.judge.diagnosis.places import Places, step_of
from durable_labs.judge.failure import Failed, Option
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
    if step and step.kind == "workflow" and not failure.certain:
        yield from _after_a_failure(step, places)
        for line, name in places.syntax.writes(here.line):
            yield places.on_line(line), f"`{name}` is written here."
    elif step and step.kind != "workflow":
        yield places.downwards(here)[-1], "The helper that it calls issues the command here."
        if len(callers := places.callers(here)) == 1:
            yield callers[0], "Its function is called from here."


def _after_a_failure(run: Step, places: Places) -> Iterator[Lead]:
    """Where the last step that went wrong did so, and where the workflow dealt with that."""
    history = places.lab.processes.skipper.runs[run.run_id]
    unhappy = [s for s in (*history.activities, *history.children) if s.status in _UNHAPPY]
    if not unhappy or not (place := places.of(step := unhappy[-1])):
        return
    lines = places.lab.processes.answer.source.split("\n")
    raised = places.raised(step.failure) if step.failure else None
    if raised and raised.file == places.file and lines[raised.line - 1].split()[:1] == ["raise"]:
        yield raised, f"`{step.name}` raised its error here."
    for it in (*reversed(places.downwards(place)), *places.callers(place)):
        for line in places.syntax.handlers(it.line)[:1]:
            yield (
                places.on_line(line),
                f"Errors of `{step.name}` come here. It ended as {step.status}.",
            )
