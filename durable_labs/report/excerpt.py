"""The learner's code around a finding."""

from typing import NamedTuple

from durable_labs.model.finding import Finding

_AROUND, _AROUND_RELATED = 4, 1
_LONGEST = 400


class Line(NamedTuple):
    number: int
    text: str
    blamed: bool
    why: str
    """Its part in the finding, if it is a related line."""
    after_gap: bool


def excerpt(finding: Finding, source: str) -> list[Line]:
    """The blamed and the related lines, in their surroundings. Empty for another file's source."""
    lines = dict(enumerate(source.rstrip().split("\n"), 1))
    if not finding.line or lines.get(finding.line, "").strip() != finding.source:
        return []
    why = {it.line: it.why for it in finding.related if it.file == finding.file}
    shown = set(range(finding.line - _AROUND, finding.line + _AROUND + 1))
    for line in why:
        shown.update(range(line - _AROUND_RELATED, line + _AROUND_RELATED + 1))
    numbers = sorted(shown & lines.keys())
    return [
        Line(n, lines[n][:_LONGEST], n == finding.line, why.get(n, ""), n - 1 not in shown)
        for n in numbers
    ]
