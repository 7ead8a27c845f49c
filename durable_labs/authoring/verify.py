"""Prove a grader: right answers get full marks, and each wrong one is caught as it says."""

from collections.abc import Iterator
from dataclasses import dataclass

from durable_labs.course import LabSpec, stubs
from durable_labs.course.answers import Answer
from durable_labs.course.findings import declared_codes
from durable_labs.course.variants import Catch, Variant, right_variants, wrong_variants
from durable_labs.grading.job import Job
from durable_labs.grading.judges import Judges
from durable_labs.model.causes import causes
from durable_labs.model.result import LabResult
from durable_labs.report.text import finding_lines

MIN_RIGHT, MIN_WRONG, HINTS = 2, 6, 3


@dataclass(frozen=True)
class Proof:
    subject: str
    problem: str | None
    result: LabResult | None = None


def verify(lab: LabSpec, judges: Judges, seed: int, only: str = "") -> Iterator[Proof]:
    right, wrong = right_variants(lab), wrong_variants(lab)
    for problem in _gaps(lab, right, wrong):
        yield Proof("the lab", problem)

    variants = [Variant("solution", Answer.read(lab.solution)), *right, *wrong]
    variants = [variant for variant in variants if only in variant.name]
    jobs = [Job(lab, v.answer, lab.select(_words(v)), seed) for v in variants]
    for variant, result in zip(variants, judges.grade(jobs), strict=True):
        yield Proof(variant.name, _problem(variant, result), result)


def _words(variant: Variant) -> str | None:
    """A wrong variant needs only its own check. The stub must fail them all."""
    return variant.catch.check if variant.catch and variant.name != "stub" else None


def _gaps(lab: LabSpec, right: list[Variant], wrong: list[Variant]) -> Iterator[str]:
    if lab.exercise(lab.root).read_text("utf-8") != stubs.pristine(lab):
        yield f"the exercise is not the saved stub. To save it: labs record {lab.id} --stub"
    mistakes = [variant for variant in wrong if variant.name != "stub"]
    if len(mistakes) == len(wrong):
        yield "wrong.toml has no [stub]"
    if len(right) < MIN_RIGHT or len(mistakes) < MIN_WRONG:
        yield f"it needs {MIN_RIGHT} right variants and {MIN_WRONG} wrong ones"
    if declared := declared_codes(lab.root):
        used = {variant.catch.finding for variant in wrong if variant.catch}
        for code in sorted(used - {*declared, *causes()}):
            yield f"no findings.toml declares `{code}`"
    named = {variant.catch.check for variant in mistakes if variant.catch}
    for check in lab.checks:
        if check.name not in named:
            yield f"no wrong variant fails '{check.name}'"
    yield from _promise_gaps(lab, mistakes)
    tasks = sorted({check.task for check in lab.checks})
    has_hints = any(map(lab.hints, tasks))
    for task in tasks:
        if has_hints and len(lab.hints(task)) != HINTS:
            yield f"task {task} needs {HINTS} hints"


def _promise_gaps(lab: LabSpec, mistakes: list[Variant]) -> Iterator[str]:
    checked = {number for check in lab.checks for number in check.promises}
    broken = {variant.catch.promise for variant in mistakes if variant.catch}
    for number in sorted(checked - lab.promises.keys()):
        yield f"a check names promise {number}, which the lesson's contract lacks"
    for number in lab.promises:
        if number not in checked:
            yield f"no check names promise {number}"
        if number not in broken:
            yield f"no wrong variant breaks promise {number}"


def _problem(variant: Variant, result: LabResult) -> str | None:
    failure = next((c for c in result.checks if c.status == "error"), result.first_failure)
    lines = finding_lines(failure.finding) if failure and failure.finding else []
    seen = (
        "\n".join([f"'{failure.name}' gave {failure.finding.code}", *lines])
        if failure and failure.finding
        else "every check passed"
    )
    if variant.catch is None or result.status == "error":
        return None if result.status == "passed" else seen
    if variant.name == "stub" and result.score:
        return f"it scores {result.score} points"
    if _caught(variant.catch, result, variant.answer.source.split("\n")):
        return None
    catch = variant.catch
    wanted = f"{catch.finding} at {catch.at!r}"
    if catch.also:
        wanted += f", also {catch.also!r}"
    if catch.promise:
        wanted += f", for promise {catch.promise}"
    return f"expected '{catch.check}' to give {wanted}, but {seen}"


def _caught(catch: Catch, result: LabResult, lines: list[str]) -> bool:
    finding = next((c.finding for c in result.checks if c.name == catch.check), None)
    if finding is None or finding.code != catch.finding:
        return False
    if catch.promise and catch.promise != (finding.promise and finding.promise.number):
        return False
    if catch.also and not any(catch.also in lines[it.line - 1] for it in finding.related):
        return False
    return catch.at in (finding.source or "") if catch.at else finding.line is None
