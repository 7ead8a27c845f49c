"""The instructor's table of scores, extensions and comments, and whom each row is for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal

from durable_labs.classroom.console import log_line
from durable_labs.classroom.lateness import read_time
from durable_labs.classroom.matching import Listing
from durable_labs.classroom.people import Person, Student
from durable_labs.classroom.tables import fit, heading, number, read_table
from durable_labs.course import LabSpec
from durable_labs.errors import UsageError
from durable_labs.text import shorten

_COLUMNS = ("student", "lab", "score", "due", "comment")


@dataclass(frozen=True)
class Adjustment:
    student: str
    lab: str = ""
    """Its number. Empty for the whole assignment."""
    score: float | Literal["EX"] | None = None
    due: datetime | None = None
    comment: str = ""


def read_adjustments(path: Path, labs: Sequence[LabSpec]) -> list[Adjustment]:
    table = read_table(path)
    header = next((row for row in table if _is_header(row)), None)
    if header is None:
        raise UsageError(
            f"{path} needs a header row with the column student, and score, due or comment."
        )
    names = [heading(cell) for cell in header]
    if twice := [name for name in _COLUMNS if names.count(name) > 1]:
        raise UsageError(f"{path} has two columns called {twice[0]}.")
    if others := [cell for cell in header if cell and heading(cell) not in _COLUMNS]:
        log_line(f"Columns of {path} that are passed over: {', '.join(others)}.")
    adjustments = []
    for row in (row for row in table[table.index(header) :] if row != header):
        cells = dict(zip(names, fit(path, row, header), strict=True))
        try:
            adjustments.append(_adjustment(*(cells.get(name, "") for name in _COLUMNS), labs=labs))
        except UsageError as error:
            raise UsageError(f"{path}, in the row {shorten(', '.join(row))!r}: {error}") from None
    return adjustments


def _is_header(row: list[str]) -> bool:
    names = set(map(heading, row))
    return "student" in names and not names.isdisjoint({"score", "due", "comment"})


def _adjustment(*cells: str, labs: Sequence[LabSpec]) -> Adjustment:
    student, lab, score, due, comment = cells
    if not student:
        raise UsageError("It names no student.")
    id = next((it.id for it in labs if _is_called(it, lab)), lab)
    return Adjustment(student, id, _score(score), read_time(due) if due else None, comment)


def _is_called(lab: LabSpec, cell: str) -> bool:
    names = (f"lab{lab.id}", heading(lab.name), heading(lab.stem))
    return heading(cell) in names or number(cell) == int(lab.id)


def _score(cell: str) -> float | Literal["EX"] | None:
    if cell.upper() == "EX":
        return "EX"
    if cell and number(cell) is None:
        raise UsageError(f"{shorten(cell)!r} is not a score. Write points, such as 7.5, or EX.")
    return number(cell)


def assign(
    adjustments: Sequence[Adjustment], students: Sequence[Student], labs: Sequence[LabSpec]
) -> dict[Student, list[Adjustment]]:
    """Each student's rows. Raises UsageError unless every row can be applied."""
    students = [student for student in students if student.has_row]
    by_key = {student.key: number for number, student in enumerate(students)}
    shown = [replace(it.person, id=it.person.shown_id) for it in students]
    listing = Listing(shown, "the class")
    maxima = {lab.id: sum(check.points for check in lab.checks) for lab in labs}
    assigned: dict[Student, list[Adjustment]] = {}
    problems = []
    for row in adjustments:
        text = row.student
        found = {by_key[text]} if text in by_key else listing.find(_someone(text))
        if len(found) != 1:
            keys = ", ".join(students[number].key for number in sorted(found))
            problem = f"could be any of {keys}" if found else "matches nobody in the class"
        else:
            theirs = assigned.setdefault(students[min(found)], [])
            problem = _problem(row, theirs, maxima)
            theirs.append(row)
        if problem:
            problems.append(f"  {shorten(text)!r} {problem}.")
    if problems:
        advice = "No mark was changed. Correct the table, and give it as --adjustments."
        raise UsageError("\n".join(["These adjustments cannot be made:", *problems, advice]))
    return assigned


def _someone(text: str) -> Person:
    return Person(text, text, text, text if "@" in text else "")


def _problem(row: Adjustment, earlier: Sequence[Adjustment], maxima: dict[str, int]) -> str:
    if row.lab and row.lab not in maxima:
        return f"has a row for lab {shorten(row.lab)!r}, which is not in this assignment"
    what = f"lab {row.lab}" if row.lab else "the assignment"
    maximum = maxima[row.lab] if row.lab else sum(maxima.values())
    if isinstance(row.score, float) and row.score > maximum:
        return f"is given {row.score:g} points for {what}, which has {maximum}"
    for other in (it for it in earlier if it.lab == row.lab):
        if None not in (row.score, other.score) and row.score != other.score:
            return f"has two scores for {what}"
        if row.due and other.due and row.due != other.due:
            return f"has two deadlines for {what}"
    return ""
