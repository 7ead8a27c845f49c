"""The file for Canvas's gradebook import."""

import re
from collections.abc import Sequence

from durable_labs.classroom.console import log_line
from durable_labs.classroom.marks import Offered
from durable_labs.classroom.record import Grade
from durable_labs.classroom.roster import Roster
from durable_labs.classroom.tables import number, to_csv

_COLUMN_ID = re.compile(r"\s*\((\d+)\)$")


def canvas_import(
    grades: Sequence[Grade], title: str, roster: Roster | None, offered: Offered
) -> bytes | None:
    """None where there is nothing to import, or no safe way to."""
    grades = [grade for grade in grades if grade.student.person.canvas_id]
    if not grades:
        return None
    gradebook = roster if roster and roster.is_canvas else None
    columns = _columns(title, gradebook.header) if gradebook else []
    maximum: float | None = grades[0].max_score
    entered: dict[str, str] = {}
    if gradebook and len(columns) == 1:
        [column] = columns
        title = gradebook.header[column]
        entered = {row[1]: row[column] for row in gradebook.rows if row[1]}
        points = (number(row[column]) for row in gradebook.rows if not row[1])
        maximum = next(filter(None, points), None)
    elif columns or _COLUMN_ID.search(title):
        maximum = None
    elif not gradebook:
        log_line("canvas.csv is for a new column. To fill one that exists, give Canvas's gradebook")
        log_line("as --roster: only that shows its points, and the marks that are already there.")
    if not maximum:
        log_line(f"No canvas.csv: the points and marks of the column {title!r} are not known.")
        log_line("Give Canvas's gradebook as --roster, and that column's whole heading as --title.")
        return None

    rows = [["Student", "ID", "Section", title], ["Points Possible", "", "", f"{maximum:g}"]]
    for grade in grades:
        who = grade.student.person
        cell = f"canvas {_plain(title)} {who.canvas_id}"
        mark = offered.offer(cell, entered.get(who.canvas_id, ""), grade, maximum)
        if mark is not None:
            rows.append(
                [who.name, who.canvas_id, who.section, mark if mark == "EX" else f"{mark:g}"]
            )
    return to_csv(rows)


def _columns(title: str, header: list[str]) -> list[int]:
    """Canvas knows a column by the number after its title or, without one, by the title."""
    if id := _COLUMN_ID.search(title):
        return [index for index, cell in enumerate(header) if cell.endswith(f"({id[1]})")]
    assignments = [(index, cell) for index, cell in enumerate(header) if _COLUMN_ID.search(cell)]
    return [index for index, cell in assignments if _plain(cell) == _plain(title)]


def _plain(title: str) -> str:
    return _COLUMN_ID.sub("", title).strip().casefold()
