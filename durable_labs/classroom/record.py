"""One student's submission, and its outcome as a line of the gradebook."""

from dataclasses import dataclass, field
from typing import Literal

from durable_labs.classroom.people import Person, Student
from durable_labs.model.result import Result

Status = Literal["graded", "empty", "missing", "ambiguous", "unsettled", "refused", "error"]
WITHHELD = ("ambiguous", "unsettled", "refused", "error")
"""These have no score, so that none is ever mistaken for a zero."""


@dataclass(frozen=True)
class GradedFile:
    path: str
    """Where it was in the submission."""
    sha256: str


@dataclass(frozen=True)
class Receipt:
    """What intake found in one student's work. It is kept, so that a later run can carry it on."""

    sender: Person
    download: str
    status: Status
    labs: list[str]
    """The labs that were looked for."""
    doubtful: list[str] = field(default_factory=list)
    """Those of them that cannot be scored."""
    files: dict[str, GradedFile] = field(default_factory=dict)
    """By lab. The files themselves are in the student's feedback folder."""
    notes: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Submission:
    student: Student
    receipt: Receipt | None
    """None for someone who sent nothing."""

    @property
    def status(self) -> Status:
        status = self.receipt.status if self.receipt else "missing"
        return "unsettled" if self.student.in_doubt and status not in WITHHELD else status

    def can_score(self, lab_id: str) -> bool:
        return lab_id not in self.receipt.doubtful if self.receipt else not self.student.in_doubt


@dataclass(frozen=True)
class Grade:
    student: Student
    status: Status
    max_score: int
    labs: dict[str, tuple[int, int]]
    """The score and the maximum of each lab that has a score."""

    @classmethod
    def of(cls, submission: Submission, result: Result, max_score: int) -> "Grade":
        scored = {r.id: (r.score, r.max_score) for r in result.labs if r.status != "error"}
        status = "error" if len(scored) < len(result.labs) else submission.status
        return cls(submission.student, status, max_score, scored)

    @property
    def score(self) -> int | None:
        return None if self.status in WITHHELD else sum(score for score, _ in self.labs.values())
