"""The marks that an output folder holds, read back from its results."""

from dataclasses import dataclass, field
from typing import Any

from durable_labs.classroom.people import Person
from durable_labs.classroom.record import Status
from durable_labs.classroom.store import Store, read_json
from durable_labs.errors import UsageError
from durable_labs.model.records import Invalid, from_json


@dataclass(frozen=True)
class Mark:
    """One student's, with all that decided it."""

    student: Person
    status: Status
    score: float | None
    max_score: int
    seed: int
    kit: dict[str, str]
    graders: dict[str, str]
    files: dict[str, str]
    """The hash of each lab's file."""
    labs: dict[str, int]
    """The grader's score for each."""
    adjustments: list[str] = field(default_factory=list)

    @property
    def shown(self) -> str:
        if self.score is None:
            return self.status
        score = f"{self.score:g} / {self.max_score}"
        return score if self.status == "graded" else f"{score} ({self.status})"


def read_marks(store: Store) -> dict[str, Mark]:
    """By the students' keys."""
    marks = {}
    for key in store.students():
        try:
            marks[key] = _mark(read_json(store.result(key)))
        except (KeyError, TypeError, AttributeError, Invalid):
            raise UsageError(
                f"{store.result(key)} is damaged. Delete it, and grade that student's work again."
            ) from None
    return marks


def _mark(result: dict[str, Any]) -> Mark:
    files = {lab: file["sha256"] for lab, file in result["files"].items()}
    labs = {lab["id"]: lab["score"] for lab in result["labs"]}
    return from_json(result | {"files": files, "labs": labs}, Mark)
