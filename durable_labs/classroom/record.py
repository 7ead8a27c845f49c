"""One student's submission, and its outcome as a line of the gradebook."""

from dataclasses import dataclass, field
from typing import Literal

from durable_labs.classroom.people import Person, Student
from durable_labs.model.result import Result

Status = Literal[
    "graded", "empty", "missing", "excused", "ambiguous", "unsettled", "refused", "error"
]
WITHHELD = ("ambiguous", "unsettled", "refused", "error")
"""These have no score, so that none is ever mistaken for a zero."""


def points(value: float) -> float:
    """To two places, and whole where it can be, so that it is shown as 8 and not as 8.0."""
    rounded = round(value, 2)
    return int(rounded) if rounded == int(rounded) else rounded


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
    feedback_name: str = ""
    """The name under which the site takes feedback back."""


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
    labs: dict[str, tuple[float, int]]
    """The score that counts, and the maximum, of each lab that has a score."""
    score: float | None
    """The mark that counts. None if it is withheld, or the student is excused."""
    grader_score: int | None
    """What the checks alone gave. None if some lab could not be graded."""
    adjustments: tuple[str, ...] = ()
    """Each step from the grader's score to the mark, as a sentence for the student."""
    comment: str = ""
    """From the instructor to the student."""

    @classmethod
    def of(cls, submission: Submission, result: Result, max_score: int) -> "Grade":
        """Before any adjustment."""
        scored = [lab for lab in result.labs if lab.status != "error"]
        status = "error" if len(scored) < len(result.labs) else submission.status
        score = None if status in WITHHELD else result.score
        labs = {lab.id: (lab.score, lab.max_score) for lab in scored}
        return cls(submission.student, status, max_score, {**labs}, score, score)
