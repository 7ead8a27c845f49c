"""Join the marks of several assignments into one gradebook."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from durable_labs.classroom.console import log_line
from durable_labs.classroom.matching import Listing
from durable_labs.classroom.people import Person, distinct_keys
from durable_labs.classroom.published import Mark, read_marks
from durable_labs.classroom.record import WITHHELD, points
from durable_labs.classroom.store import Store
from durable_labs.classroom.tables import number, read_table, to_csv
from durable_labs.errors import UsageError
from durable_labs.files import write_whole

_ABOUT = ["student", "name", "id", "email", "score", "max_score", "percent"]


@dataclass
class _Row:
    person: Person
    marks: dict[str, Mark] = field(default_factory=dict)
    """By assignment."""


def join(folders: Sequence[Path], roster: Sequence[Person], out: Path) -> int:
    """The exit code: 1 if someone's total waits for a mark that is not settled."""
    if out.exists() and [row[: len(_ABOUT)] for row in read_table(out)[:1]] != [_ABOUT]:
        raise UsageError(f"{out} would be overwritten. Give --out a new file.")
    rows, maxima = [_Row(person) for person in roster], {}
    for title, folder in _titles(folders).items():
        marks = _gradebook_marks(folder)
        maxima[title] = max(mark.max_score for mark in marks)
        _add(rows, title, marks)

    keys = distinct_keys([replace(row.person, key=_stable_key(row.person)) for row in rows])
    lines = [_line(key, row, maxima) for key, row in zip(keys, rows, strict=True)]
    for line in lines[len(roster) :] if roster else ():
        line[-1] = f"Not on the roster. {line[-1]}".strip()
    lines.sort(key=lambda line: str(line[0]).casefold())
    try:
        write_whole(out, to_csv([[*_ABOUT, *maxima, "notes"], *lines]))
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror}.") from None
    for key, *_, notes in lines:
        if notes:
            log_line(f"Note on {key}: {notes}")
    totals = sum(line[_ABOUT.index("score")] is not None for line in lines)
    print(f"{totals} of {len(lines)} students have a total.\n{out}")
    return int(totals < len(lines))


def _titles(folders: Sequence[Path]) -> dict[str, Path]:
    """Each is named by its path, from where the paths differ."""
    paths = [folder.resolve() for folder in folders]
    if len(set(paths)) < len(paths):
        raise UsageError("One folder is given twice.")
    common = os.path.commonpath([path.parent for path in paths])
    return {str(path.relative_to(common)): it for path, it in zip(paths, folders, strict=True)}


def _gradebook_marks(folder: Path) -> list[Mark]:
    """The results of those who have a row, which must say what the gradebook says."""
    book = folder / "gradebook.csv"
    if not book.is_file():
        raise UsageError(f"{folder} has no gradebook.csv. Give the --out of `labs class grade`.")
    marks, table = read_marks(Store(folder)), read_table(book)
    rows = [dict(zip(table[0], row, strict=False)) for row in table[1:]]
    found = [
        mark
        for row in rows
        if (mark := marks.get(row.get("student", "")))
        and mark.score == number(row.get("score", ""))
    ]
    if not rows or len(found) < len(rows):
        raise UsageError(
            f"{book} was edited, or its run did not finish. Grade that assignment again, "
            "with any marks of your own in --adjustments."
        )
    return found


def _add(rows: list[_Row], title: str, marks: Sequence[Mark]) -> None:
    people = _lasting([mark.student for mark in marks])
    listing = Listing([row.person for row in rows], "the term")
    as_graded = listing.find_all([mark.student for mark in marks])
    found = [
        {it for it in numbers or listing.find(person) if not _are_two(person, rows[it].person)}
        for person, numbers in zip(people, as_graded, strict=True)
    ]
    claims = Counter(it for numbers in found for it in numbers)
    for person, mark, numbers in zip(people, marks, found, strict=True):
        if len(numbers) > 1 or any(claims[it] > 1 for it in numbers):
            raise UsageError(
                f"{mark.student.key} in {title} cannot be told from someone else. Grade each "
                "assignment with a --roster that has IDs, and join them again."
            )
        if not numbers:
            rows.append(_Row(person))
        row = rows[min(numbers, default=-1)]
        known = {name: value for name, value in asdict(row.person).items() if value}
        row.person, row.marks[title] = replace(person, **known), mark


def _lasting(people: Sequence[Person]) -> list[Person]:
    """Without what holds for one assignment only: Moodle's numbers, and how clones' names begin."""
    columns = zip(*(person.key.split("-")[:-1] for person in people), strict=False)
    shared = takewhile(lambda words: len(words) > 1 and len(set(words)) == 1, columns)
    assignment = "".join(f"{words[0]}-" for words in shared)
    lasting = []
    for person in people:
        if person.moodle_id:
            person = replace(person, key=person.name, moodle_id="")
        elif person.name == person.key:
            name = person.key.removeprefix(assignment)
            person = replace(person, key=name, name=name)
        lasting.append(person)
    return lasting


def _are_two(a: Person, b: Person) -> bool:
    """Whether the surest thing that both have tells them apart, whatever their names."""
    pairs = [(a.canvas_id, b.canvas_id), (a.id, b.id), (a.email, b.email)]
    both = [{it.casefold().lstrip("#0") for it in pair} for pair in pairs if all(pair)]
    return bool(both) and len(both[0]) > 1


def _stable_key(person: Person) -> str:
    return person.id or person.login or person.email or person.canvas_id or person.key


def _line(key: str, row: _Row, maxima: dict[str, int]) -> list[str | float | None]:
    """An excused assignment is left out of the total, and one that lacks the student counts 0."""
    cells: list[str | float | None] = []
    notes, earned, possible = [], 0.0, 0
    for title, maximum in maxima.items():
        mark = row.marks.get(title)
        if mark and mark.status == "excused":
            cells.append("EX")
            continue
        cells.append(points(mark.score) if mark and mark.score is not None else None)
        earned, possible = earned + ((mark.score or 0) if mark else 0), possible + maximum
        if not mark:
            notes.append(f"Not in {title}, which counts 0.")
        elif mark.status in WITHHELD:
            notes.append(f"No total until {title} is settled: it is {mark.status}.")
    is_settled = not any(mark.status in WITHHELD for mark in row.marks.values())
    score = points(earned) if is_settled else None
    percent = points(100 * earned / possible) if is_settled and possible else None
    who = row.person
    return [
        key,
        who.name,
        who.shown_id,
        who.email,
        score,
        possible,
        percent,
        *cells,
        " ".join(notes),
    ]
