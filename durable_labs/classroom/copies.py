"""Find answers whose own part matches another student's, or the course's solution."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Indel

from durable_labs.classroom.own_part import Statement, own_part, statements
from durable_labs.classroom.people import Student
from durable_labs.course import LabSpec, stubs

SIMILAR, SIMILAR_IF_SHORT = 0.92, 0.96
"""Plain answers that were written apart came to 0.89. See benchmarks/copies.py."""
TOO_SHORT, SHORT = 20, 70
"""Sizes of an own part, in nodes of its syntax tree. A line has about 7."""
_NATURAL = 3
"""A short answer that is like this many others is the natural way to write it."""
_CONTEXT, _MOST_LINES, _LONGEST_LINE = 2, 300, 200


class Line(NamedTuple):
    number: int
    text: str
    shared: bool
    after_gap: bool


@dataclass(frozen=True)
class Work:
    student: Student | None
    """None for the course's solution."""
    source: str
    own: list[Statement]

    @property
    def size(self) -> int:
        return sum(len(statement.tokens) for statement in self.own)

    def beside(self, other: "Work") -> list[Line]:
        """Its own lines in their surroundings, and whether the other has the same statement."""
        theirs = {statement.tokens for statement in other.own}
        shared = {n for it in self.own if it.tokens in theirs for n in it.lines}
        shown = {
            n for it in self.own for n in range(it.lines.start - _CONTEXT, it.lines.stop + _CONTEXT)
        }
        return [
            Line(n, text[:_LONGEST_LINE], n in shared, n - 1 not in shown)
            for n, text in enumerate(self.source.rstrip().split("\n"), 1)
            if n in shown and text.strip()
        ][:_MOST_LINES]


@dataclass(frozen=True)
class Match:
    lab: LabSpec
    work: Work
    other: Work
    """The one that it is most like."""
    similarity: float
    alike: list[Student] = field(default_factory=list)
    """Others whose own part is the same as `work`'s."""

    @property
    def size(self) -> int:
        return min(self.work.size, self.other.size)

    @property
    def is_short(self) -> bool:
        return self.size < SHORT


def find_matches(lab: LabSpec, answers: Iterable[tuple[Student | None, str]]) -> list[Match]:
    """Each answer with the one that it is most like, where that is too close for chance."""
    stub = statements(stubs.pristine(lab))
    own = cache(lambda source: own_part(source, stub))
    works = [Work(student, source, own(source)) for student, source in answers]
    works = [work for work in works if work.size >= TOO_SHORT]
    forms = _forms(works)
    matches: dict[tuple[str, int], Match] = {}
    pairs = set()
    for index, nearest, similarity in _nearest(forms):
        student = works[index].student
        if not student or (nearest, index) in pairs:
            continue
        pairs.add((index, nearest))
        if same := matches.get((forms[index], nearest)):
            same.alike.append(student)
        else:
            matches[forms[index], nearest] = Match(lab, works[index], works[nearest], similarity)
    return list(matches.values())


def _forms(works: Sequence[Work]) -> list[str]:
    """Each own part with one character for each token, which rapidfuzz compares fastest."""
    numbers: dict[str, int] = defaultdict(lambda: len(numbers) % 0x110000)
    return [
        "".join(chr(numbers[token]) for statement in work.own for token in statement.tokens)
        for work in works
    ]


def _nearest(forms: Sequence[str]) -> Iterator[tuple[int, int, float]]:
    """The index of each form that has a match, that of its match, and their similarity.

    It goes from the last to the first, and a tie goes to the first, so that equal answers are all
    set beside the same one.
    """

    @cache
    def closest(form: str) -> list[tuple[str, float, int]]:
        scorer = Indel.normalized_similarity
        return process.extract(form, forms, scorer=scorer, score_cutoff=SIMILAR, limit=_NATURAL + 1)

    for index, form in reversed(list(enumerate(forms))):
        if others := [it for it in closest(form) if it[2] != index]:
            other, similarity, nearest = others[0]
            is_short = min(len(form), len(other)) < SHORT
            if not is_short or (similarity >= SIMILAR_IF_SHORT and len(others) < _NATURAL):
                yield index, nearest, similarity
