"""The marks that this output folder has offered to a site, to tell them from a person's."""

from durable_labs.classroom.record import Grade
from durable_labs.classroom.tables import number


class Offered:
    def __init__(self, marks: dict[str, list[float | str]]) -> None:
        self.marks = marks
        """By the site's column and its number for the student."""

    def offer(self, cell: str, entered: str, grade: Grade, maximum: float) -> float | str | None:
        """The grade out of this maximum, or EX. None if the cell holds someone else's entry."""
        mark: float | str = "EX"
        if grade.status != "excused":
            mark = round(maximum * (grade.score or 0) / (grade.max_score or 1), 2)
        value = number(entered)
        there = entered if value is None else value
        if entered and not self.has(cell, there):
            if there != mark:
                note = f"The site already has {entered}, so the import leaves that as it is."
                grade.student.notes.append(note)
            return None
        self.add(cell, mark)
        return mark

    def has(self, cell: str, value: float | str) -> bool:
        return value in self.marks.get(cell, ())

    def add(self, cell: str, value: float | str) -> None:
        if not self.has(cell, value):
            self.marks.setdefault(cell, []).append(value)
