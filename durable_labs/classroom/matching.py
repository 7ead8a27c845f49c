"""Match those who sent work to a list of everyone. Nothing is guessed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from anyascii import anyascii

from durable_labs.classroom.people import Person, Student

Marks = Callable[[Person], set[str]]
"""What two records of one person may share."""

_COPY = re.compile(r"( ?\(\d+\)|( -)? copy)+$", re.I)


def spellings(name: str) -> set[str]:
    """A name with any of its words first: Canvas writes "Jane Doe" and "Doe, Jane" as doejane."""
    plain = unicodedata.normalize("NFC", _COPY.sub("", name)).casefold()
    words = re.findall(r"[^\W_]+", plain)[:12]
    return {"".join(words[start:] + words[:start]) for start in range(len(words))}


def without_accents(name: str) -> set[str]:
    return spellings(anyascii(unicodedata.normalize("NFC", name)))


def _accounts(person: Person) -> set[str]:
    """Excel drops the zeros that an ID begins with, and D2L puts # before it."""
    marks = (_COPY.sub("", person.key), person.id, person.login, person.email)
    return {mark.casefold().lstrip("#0") for mark in (*marks, person.email.partition("@")[0])}


_SUREST_FIRST: list[Marks] = [
    lambda person: {person.canvas_id},
    lambda person: {person.moodle_id},
    lambda person: {person.email.casefold()},
    lambda person: {person.id.casefold()},
    _accounts,
    lambda person: spellings(person.name),
    lambda person: without_accents(person.name),
]


class Listing:
    """A roster or a worksheet, in which people can be looked up."""

    def __init__(self, rows: Sequence[Person], title: str) -> None:
        self.rows, self.title = rows, title
        self._indexes = [defaultdict[str, set[int]](set) for _ in _SUREST_FIRST]
        for number, row in enumerate(rows):
            for marks, index in zip(_SUREST_FIRST, self._indexes, strict=True):
                for mark in marks(row) - {""}:
                    index[mark].add(number)

    def find(self, person: Person) -> set[int]:
        """The rows that may be this person. A less sure mark only decides between those."""
        found = set[int]()
        for marks, index in zip(_SUREST_FIRST, self._indexes, strict=True):
            rows = {number for mark in marks(person) for number in index.get(mark, ())}
            rows = {number for number in rows if not _differ(person, self.rows[number])}
            found = (found & rows or found) if found else rows
            if len(found) == 1:
                break
        return found

    def find_all(self, people: Sequence[Person]) -> list[set[int]]:
        """Class tools name every clone `<assignment>-<username>`, which is tried last."""
        endings = [self._clones(person.key) for person in people]
        shared = Counter(assignment for clones in endings for assignment in clones)
        most = max(shared.values(), default=0)
        assignments = {it for it in shared if shared[it] == most and 2 * most > len(people)}
        return [
            self.find(person) or {row for it in assignments for row in clones.get(it, ())}
            for person, clones in zip(people, endings, strict=True)
        ]

    def _clones(self, key: str) -> dict[str, set[int]]:
        """The rows whose username ends the key, by what comes before that."""
        accounts = self._indexes[_SUREST_FIRST.index(_accounts)]
        key = key.casefold()
        dashes = [dash.start() for dash in re.finditer("-", key)]
        return {key[:at]: accounts[key[at + 1 :]] for at in dashes if key[at + 1 :] in accounts}


def enrol(students: Sequence[Student], listing: Listing) -> list[Student]:
    """Everyone in either, with what the list adds. Work with no one owner is put in doubt."""
    found = listing.find_all([student.person for student in students])
    claims = Counter(row for rows in found if len(rows) == 1 for row in rows)
    owners = {row: Student(person) for row, person in enumerate(listing.rows)}
    strangers = []
    for student, rows in zip(students, found, strict=True):
        if len(rows) == 1 and claims[row := min(rows)] == 1:
            student.person = _merged(student.person, listing.rows[row])
            owners[row] = student
        else:
            strangers.append((student, rows))

    for student, rows in strangers:
        student.has_row = not rows
        if not rows:
            student.notes.append(f"Matches no one on {listing.title}.")
        elif len(rows) == 1:
            student.notes.append(f"Other work matches the same row of {listing.title}.")
        else:
            student.notes.append(f"Matches {len(rows)} rows of {listing.title}.")
        if student.sender:
            student.in_doubt = True
            absent = [owner for owner in owners.values() if not owner.sender]
            for owner in [owners[row] for row in sorted(rows)] or absent:
                _may_own(owner, student.sender)
    kept = [student for student, rows in strangers if student.sender or not rows]
    return [*owners.values(), *kept]


def _may_own(owner: Student, sender: Person) -> None:
    owner.in_doubt = True
    if len(owner.notes) < 4:
        owner.notes.append(f"May have sent {sender.key}.")


def _differ(a: Person, b: Person) -> bool:
    """A site's own numbers tell namesakes apart."""
    numbers = [(a.canvas_id, b.canvas_id), (a.moodle_id, b.moodle_id)]
    return any(ours and theirs and ours != theirs for ours, theirs in numbers)


def _merged(person: Person, row: Person) -> Person:
    known = {name: value for name, value in asdict(row).items() if value and name != "key"}
    return replace(person, **known)
