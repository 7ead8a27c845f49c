"""From the grader's score to the mark: the deadline, the late penalty and the adjustments."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from durable_labs.classroom.adjustments import Adjustment
from durable_labs.classroom.lateness import Penalty, delay_of
from durable_labs.classroom.people import Student
from durable_labs.classroom.record import WITHHELD, Grade, points
from durable_labs.errors import UsageError

_TIMED = "Gradescope's download, git clones and an English Moodle worksheet have times"


@dataclass(frozen=True)
class Rules:
    """They are kept in the output folder, and each stands until it is given again."""

    due: datetime | None = None
    penalty: Penalty = field(default_factory=lambda: Penalty(0))
    adjustments: list[Adjustment] = field(default_factory=list)

    def require_times(self, students: Sequence[Student], marks_late_work: bool) -> None:
        """Raises UsageError for a deadline or a penalty that could apply to nobody."""
        penalty = self.penalty
        if self.due and not any(student.person.submitted for student in students):
            advice = "The site marks late work itself, and --late-penalty 20% takes that off once."
            raise UsageError(
                f"--due cannot be applied, as this download does not say when work came. {_TIMED}."
                + (f"\n{advice}" if marks_late_work else "")
            )
        if penalty.percent and not self.due and (penalty.per or not marks_late_work):
            raise UsageError(f"This --late-penalty needs --due, and the time of work. {_TIMED}.")


class Adjuster:
    """The rules as they bear on one student."""

    def __init__(self, rules: Rules, rows: Sequence[Adjustment], maxima: dict[str, int]) -> None:
        self._rules, self._rows, self._maxima = rules, rows, maxima
        self._scores = {row.lab: row.score for row in rows if row.score is not None}
        self._extensions = {row.lab: row.due for row in rows if row.due}
        self._counted = [id for id in maxima if self._scores.get(id) != "EX"]

    def adjust(self, grade: Grade) -> Grade:
        """It also settles whether the student is late."""
        steps = [
            f"The deadline{f' for lab {lab}' if lab else ''} was moved to {due:%Y-%m-%d %H:%M}."
            for lab, due in self._extensions.items()
        ]
        delays = self._delays(grade.student)
        grade.student.person = replace(grade.student.person, late=bool(delays))
        labs = {id: grade.labs[id] for id in self._counted if id in grade.labs}
        for id, score in self._scores.items():
            if id and score == "EX":
                steps.append(f"Lab {id} is excused.")
            elif id and score != "EX":
                labs[id] = points(score), self._maxima[id]
                steps.append(f"Lab {id} was set to {score:g} of {self._maxima[id]}.")
        comments = [
            f"Lab {r.lab}: {r.comment}" if r.lab else r.comment for r in self._rows if r.comment
        ]
        grade = replace(grade, labs=dict(sorted(labs.items())), comment=" ".join(comments))

        total = self._scores.get("")
        if total == "EX" or (total is None and not self._counted):
            grade = replace(grade, status="excused", score=None)
            steps.append("The assignment is excused.")
        elif total is not None:
            grade = replace(grade, status="graded", score=points(total))
            steps.append(f"The mark was set to {total:g} of {grade.max_score}.")
        elif len(labs) == len(self._counted) and not grade.student.in_doubt:
            is_given = grade.status in WITHHELD or any(id in self._scores for id in labs)
            status = "graded" if is_given else grade.status
            grade = replace(grade, status=status, score=self._add_up(grade, delays, steps))
        return replace(grade, adjustments=tuple(steps))

    def _add_up(self, grade: Grade, delays: dict[str, timedelta], steps: list[str]) -> float:
        """A score that the instructor gave is final, so no penalty comes off it."""
        penalty, total = self._rules.penalty, sum(score for score, _ in grade.labs.values())
        for delay in dict.fromkeys(delays.values()):
            late = [id for id in delays if delays[id] == delay and id not in self._scores]
            earned, possible = (sum(grade.labs[id][part] for id in late) for part in (0, 1))
            percent = penalty.percent_for(delay)
            if lost := points(min(earned, possible * percent / 100)):
                total -= lost
                which = f" with lab {', '.join(late)}" if len(late) < len(self._maxima) else ""
                steps.append(
                    f"{penalty.describe(delay)}{which}: the penalty is {percent:g}% of "
                    f"{possible:g} points, and took off {lost:g}."
                )
        possible = sum(maximum for _, maximum in grade.labs.values())
        if 0 < possible < grade.max_score:
            steps.append(f"{points(total):g} of {possible} was scaled to {grade.max_score} points.")
            total *= grade.max_score / possible
        return points(total)

    def _delays(self, student: Student) -> dict[str, timedelta]:
        """By late lab. It is zero where the site says only that the work is late."""
        person, delays = student.person, {}
        for id in self._counted if student.sender else ():
            extension = self._extensions.get(id) or self._extensions.get("")
            due = extension or self._rules.due
            if due and person.submitted:
                delay = delay_of(person.submitted, due, self._rules.due)
                if delay > timedelta(0):
                    delays[id] = delay
            elif person.late and not extension:
                delays[id] = timedelta(0)
        if student.sender and not person.submitted and (self._rules.due or self._extensions):
            counts = "late, by the least" if delays else "on time"
            student.notes.append(f"Nothing says when this was sent, so it counts as {counts}.")
        return delays
