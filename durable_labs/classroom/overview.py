"""The class page: who needs attention, how the scores fall, which checks fail, and why."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from anyascii import anyascii

from durable_labs.classroom.copies import Match, find_matches
from durable_labs.classroom.marking import Marking
from durable_labs.classroom.people import Student
from durable_labs.classroom.record import WITHHELD, Grade
from durable_labs.classroom.store import Store
from durable_labs.course import LabSpec
from durable_labs.course.answers import Answer
from durable_labs.model.result import Result
from durable_labs.report.html import render

_BARS, _FINDINGS, _SIDE_BY_SIDE = 11, 12, 100


class Bar(NamedTuple):
    label: str
    students: int


class Mistake(NamedTuple):
    lab: str
    code: str
    advice: str
    students: list[Student]


class Overview:
    """It keeps counts, not results, so that a large class needs little more memory."""

    def __init__(self) -> None:
        self.grades: list[Grade] = []
        self.attempts = Counter[str]()
        self.checks = Counter[tuple[str, str, str]]()
        """By lab, check and status."""
        self._made_by = defaultdict[tuple[str, str], list[Student]](list)
        self._advice = defaultdict[tuple[str, str], Counter[str]](Counter)

    def add(self, grade: Grade, result: Result) -> None:
        self.grades.append(grade)
        for lab in result.labs:
            if lab.status not in ("passed", "failed"):
                continue
            self.attempts[lab.id] += 1
            self.checks.update((lab.id, check.name, check.status) for check in lab.checks)
            fixes = {c.finding.code: c.finding.fix for c in lab.checks if c.finding}
            for code, fix in fixes.items():
                self._made_by[lab.id, code].append(grade.student)
                self._advice[lab.id, code][fix] += 1

    def page(self, max_score: int, run: Marking, **values: object) -> str:
        grades = sorted(self.grades, key=lambda grade: _name_order(grade.student))
        rows = [grade for grade in grades if grade.student.has_row]
        scores = [g.score for g in rows if g.status == "graded" and g.score is not None]
        return render(
            "class.html",
            overview=self,
            run=run,
            rows=rows,
            plain_name=_plain_name,
            statuses=sorted(Counter(grade.status for grade in rows).items()),
            withheld=[grade for grade in grades if grade.status in WITHHELD],
            attention=_attention(rows),
            scores=sorted(scores),
            bars=_distribution(scores, max_score),
            most_failed=self._most_failed(),
            mistakes=self._mistakes(),
            copies=_copies([grade.student for grade in rows], run),
            side_by_side=_SIDE_BY_SIDE,
            max_score=max_score,
            **values,
        )

    def _most_failed(self) -> tuple[str, str] | None:
        """Its lab and name. A blocked check does not count as failed."""
        failed = {key[:2]: count for key, count in self.checks.items() if key[2] == "failed"}
        return max(sorted(failed), key=failed.__getitem__, default=None)

    def _mistakes(self) -> list[Mistake]:
        mistakes = []
        for key in sorted(self._made_by, key=lambda key: (-len(self._made_by[key]), key)):
            advice = max(sorted(self._advice[key]), key=self._advice[key].__getitem__)
            mistakes.append(Mistake(*key, advice, sorted(self._made_by[key], key=_name_order)))
        return mistakes[:_FINDINGS]


def _plain_name(student: Student) -> str:
    return anyascii(student.person.name or student.key).casefold()


def _name_order(student: Student) -> tuple[str, str]:
    return _plain_name(student), student.key


def _attention(grades: Sequence[Grade]) -> dict[str, list[Student]]:
    """Those whose mark is zero or low, by reason."""
    missing, empty, zero, low = (
        "Zero, as nothing was handed in",
        "Zero, as nothing in the submission is an answer",
        "Zero, though work was handed in",
        "Under half of the points",
    )
    found: dict[str, list[Student]] = {zero: [], empty: [], missing: [], low: []}
    for grade in grades:
        if grade.score == 0:
            found[{"missing": missing, "empty": empty}.get(grade.status, zero)].append(
                grade.student
            )
        elif grade.score is not None and grade.score < grade.max_score / 2:
            found[low].append(grade.student)
    return {why: students for why, students in found.items() if students}


def _copies(students: Sequence[Student], run: Marking) -> list[Match]:
    """The strongest evidence first."""
    matches = [m for lab in run.labs for m in find_matches(lab, _answers(lab, students, run.store))]
    return sorted(matches, key=lambda match: (match.is_short, -match.similarity, -match.size))


def _answers(
    lab: LabSpec, students: Sequence[Student], store: Store
) -> Iterator[tuple[Student | None, str]]:
    """The solution comes first, so that those who have it are set beside it."""
    files = [(student, store.feedback(student.key) / lab.file_name) for student in students]
    for student, path in [(None, lab.solution), *files]:
        if (answer := Answer.read(path)).data:
            yield student, answer.source


def _distribution(scores: Sequence[float], top: int) -> list[Bar]:
    """Ranges of equal width, and full marks on their own."""
    width = max(1, -(-top // (_BARS - 1)))
    bars = []
    for low in range(0, top, width):
        end = min(low + width, top)
        label = f"{low}\u2013{end - 1}" if end - low > 1 else str(low)
        bars.append(Bar(label, sum(low <= score < end for score in scores)))
    return [*bars, Bar(str(top), sum(score >= top for score in scores))]
