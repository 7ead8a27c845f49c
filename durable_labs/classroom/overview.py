"""The class page: how the scores fall, which checks fail, and why."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from durable_labs.classroom.record import Grade
from durable_labs.model.result import Result
from durable_labs.report.html import render

_BARS, _FINDINGS, _EXAMPLES = 11, 12, 3


class Bar(NamedTuple):
    label: str
    students: int


class Mistake(NamedTuple):
    lab: str
    code: str


class Overview:
    """It keeps counts, not results, so that a large class needs little more memory."""

    def __init__(self) -> None:
        self.grades: list[Grade] = []
        self.attempts = Counter[str]()
        self.checks = Counter[tuple[str, str, str]]()
        """By lab, check and status."""
        self._made_by: dict[Mistake, list[str]] = {}
        self._advice: dict[Mistake, Counter[str]] = {}

    def add(self, grade: Grade, result: Result) -> None:
        self.grades.append(grade)
        for lab in result.labs:
            if lab.status not in ("passed", "failed"):
                continue
            self.attempts[lab.id] += 1
            self.checks.update((lab.id, check.name, check.status) for check in lab.checks)
            for code, fix in {
                c.finding.code: c.finding.fix for c in lab.checks if c.finding
            }.items():
                self._made_by.setdefault(Mistake(lab.id, code), []).append(grade.student.key)
                self._advice.setdefault(Mistake(lab.id, code), Counter())[fix] += 1

    def page(self, max_score: int, **values: object) -> str:
        scores = [g.score for g in self.grades if g.status == "graded" and g.score is not None]
        common = sorted(self._made_by.items(), key=lambda item: (-len(item[1]), item[0]))
        mistakes = [
            (
                mistake,
                len(keys),
                max(sorted(advice), key=advice.__getitem__),
                sorted(keys)[:_EXAMPLES],
            )
            for mistake, keys in common[:_FINDINGS]
            for advice in [self._advice[mistake]]
        ]
        return render(
            "class.html",
            overview=self,
            statuses=sorted(
                Counter(grade.status for grade in self.grades if grade.student.has_row).items()
            ),
            scores=sorted(scores),
            bars=_distribution(scores, max_score),
            mistakes=mistakes,
            max_score=max_score,
            **values,
        )


def _distribution(scores: Sequence[float], top: int) -> list[Bar]:
    """Ranges of equal width, and full marks on their own."""
    width = max(1, -(-top // (_BARS - 1)))
    spans = [(low, min(low + width, top) - 1) for low in range(0, top, width)] + [(top, top)]
    return [
        Bar(
            f"{low}\u2013{high}" if high > low else str(low),
            sum(low <= s < high + 1 for s in scores),
        )
        for low, high in spans
    ]
