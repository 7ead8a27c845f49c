"""Grade a class, from the download to the gradebooks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from durable_labs.classroom.adjustments import assign, read_adjustments
from durable_labs.classroom.canvas import canvas_import
from durable_labs.classroom.changes import changes
from durable_labs.classroom.console import log_line
from durable_labs.classroom.downloads import open_download
from durable_labs.classroom.gradebook import gradebook
from durable_labs.classroom.lateness import Penalty
from durable_labs.classroom.marking import Marking
from durable_labs.classroom.marks import Offered
from durable_labs.classroom.matching import Listing
from durable_labs.classroom.overview import Overview
from durable_labs.classroom.people import Person
from durable_labs.classroom.published import Mark, read_marks
from durable_labs.classroom.receiving import Receiver
from durable_labs.classroom.record import WITHHELD, Grade, Submission
from durable_labs.classroom.returns import feedback_zips
from durable_labs.classroom.roster import Roster
from durable_labs.classroom.rules import Rules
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
    penalty: Penalty | None = None
    adjustments: Path | None = None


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
        open_download(it.submissions, it.site, canvas_ids, out) as download,
        open_store(out) as store,
    ):
        log_line(f"Submissions: {len(download.sent)} ({download.site}).")
        for name in download.strays:
            log_line(f"Passed over, as it names no student: {name}")
        if worksheet:
            download = worksheet.share_out(download)
        elif download.site == "moodle":
            log_line("For a file to upload to Moodle, give its grading worksheet as --worksheet.")

        receiver = Receiver(it.labs, store, str(it.submissions.resolve()))
        students = receiver.enrol(download, _lists(store, roster, worksheet))
        rules = _rules(it, store)
        if it.due or it.penalty:
            marks_late_work = download.site == "canvas" or bool(worksheet and worksheet.is_english)
            rules.require_times(list(students), marks_late_work)
        adjustments = assign(rules.adjustments, list(students), it.labs)
        store.save("rules", rules)
        before = _last_marks(store)

        marking = Marking(it.labs, store, store.seed(seed), confined, rules, adjustments)
        log_line(f"Seed: {marking.seed}.")
        submissions = list(receiver.receive(students))
        overview = _grade(marking, submissions, grader)
        grades = overview.grades
        grades.sort(key=lambda grade: grade.student.key.casefold())
        for key in sorted({*store.students()} - {grade.student.key for grade in grades}):
            log_line(f"Removed the earlier result of {key}.")
            store.forget(key)

        rows = [grade for grade in grades if grade.student.has_row]
        names = {
            sent.student.key: sent.receipt.feedback_name for sent in submissions if sent.receipt
        }
        imports = _imports(rows, it.title, store, roster, worksheet)
        imports |= feedback_zips(rows, names, store)
        page = overview.page(marking.max_score, title=it.title, run=marking, strays=download.strays)
        files = {"gradebook.csv": gradebook(rows, it.labs), **imports, "index.html": page.encode()}
        for name, data in files.items():
            store.write(store.root / name, data)
        after = read_marks(store)
        for line in changes(before, after) if before else ():
            log_line(f"Changed: {line}")
        store.save("marks", after)
    return _conclude(grades, [out / name for name, data in files.items() if data])


def _rules(it: Assignment, store: Store) -> Rules:
    """What is not given again stands as it was last given."""
    kept = store.load("rules", Rules)
    if kept.due and not it.due:
        log_line(f"Kept from an earlier run: --due {kept.due:%Y-%m-%dT%H:%M%z}.")
    if kept.penalty.percent and not it.penalty:
        log_line(f"Kept from an earlier run: --late-penalty {kept.penalty}.")
    if kept.adjustments and not it.adjustments:
        log_line(f"Kept from an earlier run: {len(kept.adjustments)} rows of --adjustments.")
    rows = read_adjustments(it.adjustments, it.labs) if it.adjustments else kept.adjustments
    return Rules(it.due or kept.due, it.penalty or kept.penalty, rows)


def _last_marks(store: Store) -> dict[str, Mark]:
    """Those of the last run that finished. They are kept apart, as results change one by one."""
    marks = store.load("marks", dict[str, Mark])
    if not marks and (store.root / "gradebook.csv").exists():
        marks = read_marks(store)
        store.save("marks", marks)
    return marks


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
    scored = [grade for grade in grades if grade.status in ("graded", "empty", "excused")]
    offered = Offered(store.load("offered", dict[str, list[float | str]]))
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
    withheld = [grade.status for grade in grades if grade.status in WITHHELD]
    students = sum(grade.student.has_row for grade in grades)
    scored = sum(grade.score is not None for grade in grades)
    excused = sum(grade.status == "excused" for grade in grades)
    print(f"{scored} of {students} students have a score.")
    if excused:
        print(f"Excused: {excused}.")
    print(*written, sep="\n")
    return 3 if "error" in withheld else int(bool(withheld))
