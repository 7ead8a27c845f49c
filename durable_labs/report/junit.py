"""JUnit XML, for CI."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring
from xml.sax.saxutils import quoteattr

from durable_labs.model.result import CheckResult, LabResult, Result
from durable_labs.report.text import finding_lines
from durable_labs.text import printable


class Problem(NamedTuple):
    tag: Literal["failure", "error", "skipped"]
    message: str
    type: str = ""
    text: str = ""


class Case(NamedTuple):
    group: str
    name: str
    problem: Problem | None = None
    output: str = ""


def junit_lines(suites: Mapping[str, Callable[[], Iterable[Case]]]) -> Iterator[str]:
    """Each suite's cases are read twice, to count and to write, so none need be kept in memory."""
    yield '<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n'
    for name, cases in suites.items():
        tags = Counter(case.problem and case.problem.tag for case in cases())
        yield (
            f'<testsuite name={quoteattr(printable(name))} tests="{tags.total()}" '
            f'failures="{tags["failure"]}" errors="{tags["error"]}" skipped="{tags["skipped"]}">\n'
        )
        yield from (f"  {tostring(_element(case), encoding='unicode')}\n" for case in cases())
        yield "</testsuite>\n"
    yield "</testsuites>\n"


def _element(case: Case) -> Element:
    element = Element("testcase", classname=printable(case.group), name=printable(case.name))
    if problem := case.problem:
        child = SubElement(element, problem.tag, message=printable(problem.message))
        if problem.type:
            child.set("type", printable(problem.type))
        child.text = printable(problem.text)
    if case.output:
        SubElement(element, "system-out").text = printable(case.output)
    return element


def to_junit(result: Result) -> str:
    suites = {f"{lab.id} {lab.title}": partial(_cases, lab) for lab in result.labs}
    return "".join(junit_lines(suites))


def _cases(lab: LabResult) -> list[Case]:
    return [_case(lab, check) for check in lab.checks]


def _case(lab: LabResult, check: CheckResult) -> Case:
    problem = None
    if finding := check.finding:
        problem = Problem(
            "error" if check.status == "error" else "failure",
            finding.message.partition("\n")[0],
            finding.code,
            "\n".join(finding_lines(finding)),
        )
    elif lab.status == "not_started":
        problem = Problem("failure", "not started")
    elif check.status == "blocked":
        problem = Problem("skipped", "blocked by an earlier failure")
    return Case(f"lab{lab.id}", check.name, problem, check.output)
