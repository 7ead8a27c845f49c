"""Grade a class, from the download to the gradebooks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from durable_labs.classroom.canvas import canvas_import
from durable_labs.classroom.console import log_line
from durable_labs.classroom.downloads import open_download
from durable_labs.classroom.gradebook import gradebook
from durable_labs.classroom.marking import Marking
from durable_labs.classroom.marks import Offered
from durable_labs.classroom.matching import Listing
from durable_labs.classroom.overview import Overview
from durable_labs.classroom.people import Person
from durable_labs.classroom.receiving import Receiver
from durable_labs.classroom.record import Grade, Submission
from durable_labs.classroom.roster import Roster
from durable_labs.classroom.store import Store, open_store
from durable_labs.classroom.worksheet import Worksheet
from durable_labs.course import LabSpec
from durable_labs.errors import UsageError
from durable_labs.grading.job import Job
from durable_labs.model.result import LabResult

Grader = Callable[[Iterable[Sequence[Job]]], Iterator[list[LabResult]]]
"""Gives each submission's results, in order."""


@dataclass(frozen=True)
class Assignment:
    submissions: Path
    labs: Sequence[LabSpec]
    title: str = "Durable Labs"
    site: str | None = None
    due: datetime | None = None
    roster: Path | None = None
    worksheet: Path | None = None


def grade_class(it: Assignment, out: Path, seed: int | None, grader: Grader, confined: bool) -> int:
    """The exit code: 0 if every submission has a score, 3 if the kit failed, and otherwise 1."""
    if not it.labs:
        raise UsageError("There are no labs.")
    if it.submissions.resolve().is_relative_to(out.resolve()):
        raise UsageError(f"{out} holds the submissions. Give --out a folder of its own.")
    roster = Roster(it.roster) if it.roster else None
    worksheet = Worksheet(it.worksheet) if it.worksheet else None
    canvas_ids = {person.canvas_id for person in roster.people} if roster else set()
    with (
        open_download(it.submissions, it.site, it.due, canvas_ids, out) as download,
        open_store(out) as store,
    ):
        marking = Marking(it.labs, store, store.seed(seed), confined)
        log_line(f"Submissions: {len(download.sent)} ({download.site}). Seed: {marking.seed}.")
        for name in download.strays:
            log_line(f"Passed over, as it names no student: {name}")
        if worksheet:
            download = worksheet.share_out(download)
        elif download.site == "moodle":
            log_line("For a file to upload to Moodle, give its grading worksheet as --worksheet.")

        receiver = Receiver(it.labs, store, str(it.submissions.resolve()))
        submissions = receiver.receive(download, _lists(store, roster, worksheet))
        overview = _grade(marking, submissions, grader)
        grades = overview.grades
        grades.sort(key=lambda grade: grade.student.key.casefold())
        for key in sorted({*store.students()} - {grade.student.key for grade in grades}):
            log_line(f"Removed the earlier result of {key}.")
            store.forget(key)

        rows = [grade for grade in grades if grade.student.has_row]
        imports = _imports(rows, it.title, store, roster, worksheet)
        page = overview.page(marking.max_score, title=it.title, run=marking, strays=download.strays)
        files = {"gradebook.csv": gradebook(rows, it.labs), **imports, "index.html": page.encode()}
        for name, data in files.items():
            store.write(store.root / name, data)
    return _conclude(grades, [out / name for name, data in files.items() if data])


def _lists(store: Store, roster: Roster | None, worksheet: Worksheet | None) -> list[Listing]:
    """Who is in the class. A list that is not given again stands as it was last given."""
    lists = store.load("lists", dict[str, list[Person]])
    if worksheet:
        lists["the worksheet"] = worksheet.people()
    if roster:
        lists["the roster"] = roster.people
    store.save("lists", lists)
    return [Listing(lists[it], it) for it in ("the worksheet", "the roster") if it in lists]


def _imports(
    grades: Sequence[Grade],
    title: str,
    store: Store,
    roster: Roster | None,
    worksheet: Worksheet | None,
) -> dict[str, bytes | None]:
    """The sites' files, which leave alone those who sent nothing and those who have no score."""
    scored = [grade for grade in grades if grade.status in ("graded", "empty")]
    offered = Offered(store.load("offered", dict[str, list[float]]))
    files = {
        "canvas.csv": canvas_import(scored, title, roster, offered),
        "moodle.csv": worksheet.filled(scored, offered) if worksheet else None,
    }
    store.save("offered", offered.marks)
    return files


def _grade(marking: Marking, submissions: Iterable[Submission], grader: Grader) -> Overview:
    """An answer that several students share is run once, for the first of them."""
    overview, claimed = Overview(), set[str]()
    waiting: list[tuple[Submission, list[str]]] = []
    for submission in submissions:
        if pending := marking.pending(submission):
            waiting.append((submission, [key for key in pending if key not in claimed]))
            claimed.update(pending)
        else:
            overview.add(*marking.finish(submission))
    log_line(f"To grade: {len(waiting)}. Unchanged or empty: {len(overview.grades)}.")

    def batches() -> Iterator[list[Job]]:
        for submission, keys in waiting:
            if keys:
                yield list(map(marking.pending(submission).__getitem__, keys))

    graded = grader(batches())
    for done, (submission, keys) in enumerate(waiting, 1):
        for key, lab in zip(keys, next(graded) if keys else (), strict=True):
            marking.learn(key, lab)
        grade, result = marking.finish(submission)
        overview.add(grade, result)
        shown = grade.status if grade.score is None else f"{grade.score} / {grade.max_score}"
        log_line(f"[{done}/{len(waiting)}] {grade.student.key}  {shown}")
    if waiting:
        next(graded, None)  # The grader tidies up as it ends.
    return overview


def _conclude(grades: Sequence[Grade], written: Sequence[Path]) -> int:
    for grade in grades:
        if grade.status != "graded" or grade.student.notes:
            log_line(
                f"{grade.status:9} {grade.student.key}  {' '.join(grade.student.notes)}".rstrip()
            )
    withheld = [grade.status for grade in grades if grade.score is None]
    students = sum(grade.student.has_row for grade in grades)
    print(f"{len(grades) - len(withheld)} of {students} students have a score.")
    print(*written, sep="\n")
    return 3 if "error" in withheld else int(bool(withheld))
