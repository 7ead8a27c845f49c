"""The marks that this output folder has offered to a site, to tell them from a person's."""

from durable_labs.classroom.record import Grade
from durable_labs.classroom.tables import number


class Offered:
    def __init__(self, marks: dict[str, list[float]]) -> None:
        self.marks = marks
        """By the site's column and its number for the student."""

    def offer(self, cell: str, entered: str, grade: Grade, maximum: float) -> float | None:
        """The grade out of this maximum, or None if the cell holds what someone else entered."""
        earlier = self.marks.setdefault(cell, [])
        mark = round(maximum * (grade.score or 0) / (grade.max_score or 1), 2)
        if entered and number(entered) not in earlier:
            if number(entered) != mark:
                note = f"The site already has {entered}, so the import leaves that as it is."
                grade.student.notes.append(note)
            return None
        if mark not in earlier:
            earlier.append(mark)
        return mark
