"""Moodle's offline grading worksheet, in any language: read it, and fill it in."""

import html
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from durable_labs.classroom.downloads import Download, Sent
from durable_labs.classroom.marks import Offered
from durable_labs.classroom.matching import without_accents
from durable_labs.classroom.people import Person
from durable_labs.classroom.record import Grade
from durable_labs.classroom.tables import fit, heading, number, read_table, to_csv
from durable_labs.errors import UsageError

_PARTICIPANT = re.compile(r"\D+(\d+)")
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_OUR_COMMENT = re.compile(r"(<p>)?(Lab \d+: \d+/\d+\. ?)*(</p>)?")


class Worksheet:
    """Its headings are translated, so those that are not in English are known by their place."""

    def __init__(self, path: Path) -> None:
        wrong = UsageError(
            f"{path} is not a Moodle grading worksheet for an assignment graded in points. It "
            "needs the columns Identifier (as in 'Participant 12'), Grade and Maximum Grade."
        )
        table = [row for row in read_table(path) if sum(map(bool, row)) > 2]
        if len(table) < 2:
            raise wrong
        self._header = table[0]
        self._rows = [fit(path, row, self._header) for row in table[1:] if row != self._header]
        columns = list(zip(*self._rows, strict=True))
        constant = [i for i, c in enumerate(columns) if len({*c}) == 1 and _NUMBER.fullmatch(c[0])]
        maximum = self._find("maximumgrade", constant[-1] if constant else None)
        self._id = self._find("identifier") or 0
        grade = self._find("grade", maximum and maximum - 1)
        if maximum is None or grade is None:
            raise wrong
        self._maximum, self._grade = maximum, grade
        for row in self._rows:
            for column, form, example in [
                (self._id, _PARTICIPANT, "Participant 12"),
                (grade, _NUMBER if row[grade] else re.compile(""), "7.50"),
                (maximum, _NUMBER, "100.00"),
            ]:
                if not form.fullmatch(row[column]):
                    raise UsageError(
                        f"{path}: {self._header[column]!r} is {row[column]!r} for "
                        f"{row[self._id]!r}, where a Moodle grading worksheet has the likes of "
                        f"'{example}'. Download the worksheet again."
                    )
        # Comments come last, after "Last modified (grade)".
        bracketed = [cell.endswith((")", "\uff09")) for cell in self._header[-2:]]
        last = len(columns) - 1 if bracketed == [True, False] else None
        self._comment = self._find("feedbackcomments", last)

    @property
    def is_english(self) -> bool:
        return self._find("identifier") is not None

    def _find(self, english: str, otherwise: int | None = None) -> int | None:
        headings = [heading(cell) for cell in self._header]
        if english in headings:
            return headings.index(english)
        return None if "identifier" in headings else otherwise

    def _participant(self, row: list[str]) -> str:
        return re.sub(r"\D", "", row[self._id])

    @property
    def _name_column(self) -> int | None:
        """With anonymous submissions there are no names, and Grade comes sooner."""
        return self._find("fullname", 1 if self._grade > 3 else None)

    def people(self) -> list[Person]:
        return [self._person(row) for row in self._rows]

    def _person(self, row: list[str]) -> Person:
        id, status = self._participant(row), self._find("status")
        name = row[self._name_column or self._id]
        email = next((cell for cell in row if re.fullmatch(r"\S+@\S+", cell)), "")
        late = status is not None and bool(re.search(r"\blate\b", row[status], re.I))
        modified = self._find("lastmodifiedsubmission")
        time = None if modified is None else _time(row[modified])
        return Person(f"{name}_{id}", name, email=email, moodle_id=id, late=late, submitted=time)

    def share_out(self, download: Download) -> Download:
        """The same download, with each team's work given to each of its members."""
        shared = Download(download.site, strays=download.strays)
        rows = {self._participant(row): row for row in self._rows}
        for sent in download.sent.values():
            for sender in self._senders(sent, rows.get(sent.sender.moodle_id)):
                shared.add(
                    sender,
                    *sent.entries,
                    note=" ".join(sent.notes),
                    feedback_name=sent.feedback_name,
                )
        return shared

    def _senders(self, sent: Sent, numbered: list[str] | None) -> list[Person]:
        """The number in a team's folder is the team's, and may be some participant's too."""
        sender = sent.sender
        if not sender.moodle_id or (numbered and self._is_named(numbered, sender)):
            return [sender]
        names = without_accents(sender.name)
        members = [
            self._person(row)
            for row in self._rows
            if any(names & without_accents(cell) for cell in self._group_cells(row))
        ]
        if members:
            return members
        return [replace(sender, moodle_id="") if numbered else sender]

    def _is_named(self, row: list[str], sender: Person) -> bool:
        """Older sites put the team's name before the participant's."""
        name = row[self._name_column] if self._name_column else re.sub(r"\d", "", row[self._id])
        folder = without_accents(sender.name)
        return any(it.endswith(spelling) for it in folder for spelling in without_accents(name))

    def _group_cells(self, row: list[str]) -> list[str]:
        if (group := self._find("group")) is not None:
            return [row[group]]
        return row[(self._name_column or self._id) + 1 : self._grade]

    def filled(self, grades: Sequence[Grade], offered: Offered) -> bytes:
        """With these grades, scaled to the maximum. A person's own marks and comments are kept."""
        by_participant = {grade.student.person.moodle_id: grade for grade in grades}
        rows = [list(row) for row in self._rows]
        for row in rows:
            if grade := by_participant.get(self._participant(row)):
                self._fill(row, grade, offered)
        return to_csv([self._header, *rows])

    def _fill(self, row: list[str], grade: Grade, offered: Offered) -> None:
        maximum = number(row[self._maximum]) or 0
        comment = "" if self._comment is None else row[self._comment]
        entered = "" if _adds_up(comment, row[self._grade], maximum) else row[self._grade]
        mark = offered.offer(f"moodle {self._participant(row)}", entered, grade, maximum)
        if mark is None:
            return
        if mark == "EX":
            row[self._grade] = ""
            grade.student.notes.append("Moodle imports no EX. Exclude this grade in its gradebook.")
        else:
            separator = "," if "," in row[self._maximum] else "."
            row[self._grade] = f"{mark:.2f}".replace(".", separator)
        cell = f"moodle comment {self._participant(row)}"
        is_ours = _OUR_COMMENT.fullmatch(comment) or offered.has(cell, _words(comment))
        if self._comment is not None and is_ours:
            row[self._comment] = html.escape(_comment(grade), quote=False)
            offered.add(cell, _words(row[self._comment]))


def _time(cell: str) -> datetime | None:
    """As in `Monday, 1 March 2027, 11:59 PM`."""
    text = " ".join(cell.replace(",", " ").split()[1:])
    for form in (
        f"{day} %Y {hour}" for day in ("%d %B", "%B %d") for hour in ("%I:%M %p", "%H:%M")
    ):
        with suppress(ValueError):
            return datetime.strptime(text, form)
    return None


def _comment(grade: Grade) -> str:
    parts = [f"Lab {id}: {got}/{of}." for id, (got, of) in grade.labs.items()]
    if grade.adjustments and grade.grader_score is not None:
        parts.append(f"The grader gave {grade.grader_score} of {grade.max_score}.")
    return " ".join([*parts, *grade.adjustments, grade.comment]).strip()


def _words(comment: str) -> str:
    """What is left of a comment whichever way Moodle marks it up."""
    return " ".join(re.findall(r"\w+", html.unescape(re.sub(r"</?p>", "", comment))))


def _adds_up(comment: str, mark: str, maximum: float) -> bool:
    """Whether the mark is the one that the kit wrote together with this comment."""
    points = [(int(got), int(of)) for got, of in re.findall(r"(\d+)/(\d+)", comment)]
    if not points or not _OUR_COMMENT.fullmatch(comment):
        return False
    got, of = map(sum, zip(*points, strict=True))
    return number(mark) == round(maximum * got / (of or 1), 2)
