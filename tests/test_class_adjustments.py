"""Deadlines, penalties, the instructor's own marks, and what goes back to a site."""

import json
import subprocess
from datetime import date
from zipfile import ZipFile

import openpyxl
import pytest
from classes import Recorder, gradebook, read_csv, write_files
from kit import COURSE

from durable_labs.classroom.lateness import Penalty, read_time
from durable_labs.errors import UsageError

LABS = COURSE.select(["101-102"])
ONE, TWO = (lab.file_name for lab in LABS)
DUE = read_time("2027-03-01T23:59-05:00")
WORKSHEET = """\
Identifier,Full name,Status,Group,Grade,Maximum Grade,Last modified (submission),\
Last modified (grade),Feedback comments
Participant 7,Ann Lee,Submitted,Blue,{},40.00,"Wednesday, 3 March 2027, 12:10\u202fAM",-,{}
Participant 8,Bo Roe,Submitted,Red,,40.00,"Monday, 1 March 2027, 11:59 PM",-,
Participant 9,Cy Poe,Submitted,Red,,40.00,"Monday, 1 March 2027, 11:59 PM",-,
"""


@pytest.fixture
def week(tmp_path):
    return Recorder(tmp_path, LABS)


@pytest.fixture
def table(tmp_path):
    return lambda text, name="adjustments.csv": write_files(tmp_path, {name: text}) / name


def both(*prefixes):
    return {f"{prefix}{name}": "right" for prefix in prefixes for name in (ONE, TWO)}


def sent_at(**times):
    """A Gradescope download in which everyone has full marks."""
    about = {
        f"submission_{name}": {":submitters": [{":name": name}], ":created_at": time}
        for name, time in times.items()
    }
    return both(*(f"{it}/" for it in about)) | {"submission_metadata.yml": json.dumps(about)}


def scores(week):
    return {name: row["score"] for name, row in gradebook(week.out).items()}


@pytest.mark.parametrize(
    ("rows", "status", "score", "late"),
    [
        ("", "graded", "16", "late"),
        ("ann,,,2027-03-02", "graded", "18", "late"),
        ("ann,,,2027-03-03", "graded", "20", ""),
        ("ann,,,2027-03-03 00:30", "graded", "20", ""),
        ("ann,,,2027-03-03T00:30Z", "graded", "18", "late"),
        ("ann,101,,2027-03-03", "graded", "18", "late"),
        ("ann,,12.5,", "graded", "12.5", "late"),
        ("ann,,0,", "graded", "0", "late"),
        ("ann,Lab 101,7,", "graded", "15", "late"),
        ("ann,101,ex,\nann,102,6,", "graded", "12", "late"),
        ("ann,101.0,EX,", "graded", "16", "late"),
        ("ann,101,EX,\nann,102,EX,", "excused", "", ""),
        ("ann,,EX,", "excused", "", "late"),
    ],
)
def test_the_mark_of_work_two_days_late(week, table, rows, status, score, late):
    files = sent_at(ann="2027-03-03 00:00:00 -05:00", bo="2027-03-02 04:59:00 Z")
    adjustments = table(f"Student,Lab,Score,Due\n{rows}")
    week.run(files, due=DUE, penalty=Penalty.parse("10%/day"), adjustments=adjustments)
    first = gradebook(week.out)
    ann = first["ann"]
    assert (ann["status"], ann["score"], ann["late"]) == (status, score, late)
    assert (ann["grader_score"], first["bo"]["score"], week.exit_code) == ("20", "20", 0)

    adjustments.unlink()
    assert week.run() == []
    assert gradebook(week.out) == first


def test_a_penalty_never_goes_below_zero(week):
    files = sent_at(ann="2027-03-09 00:00:00 Z")
    week.run(files | {f"submission_ann/{ONE}": "x # garbled"}, due=DUE, penalty=Penalty(9, "hour"))
    assert scores(week) == {"ann": "0"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("student,score\nzed,3", "'zed' matches nobody"),
        ("student,score\nCy Poe,3", "could be any of 3, 4"),
        ("student,score\n1,21", "21 points for the assignment, which has 20"),
        ("student,lab,score\n1,101,11", "which has 10"),
        ("student,lab,score\n1,103,1", "not in this assignment"),
        ("student,score\n1,3\nAnn Lee,4", "two scores"),
        ("student,score\n1,-2", "not a score"),
        ("student,score\n1,nan", "not a score"),
        ("student,due\n1,3/4/27", "not a time"),
        ("student,score\n,3", "names no student"),
        ("student,scor\n1,3", "needs a header"),
    ],
)
def test_a_bad_row_changes_nothing(week, table, text, message):
    roster = table("id,name\n1,Ann Lee\n3,Cy Poe\n4,Cy Poe\n", "roster.csv")
    week.run(both("1/"), roster=roster, adjustments=table("student,score\n3,5"))
    before = {path: path.read_bytes() for path in week.out.rglob("*") if path.is_file()}
    with pytest.raises(UsageError, match=message):
        week.run({f"1/{ONE}": "other"}, adjustments=table(text))
    assert {path: path.read_bytes() for path in before} == before


def test_a_score_settles_what_the_kit_could_not(week, table):
    files = {f"ann/{ONE}": "a", "ann/lab102.ipynb": "{}", f"bo/{ONE}": "# fault"}
    week.run(files, adjustments=table("student;lab;score\nann;102;7,5\nbo;;3"))
    assert (scores(week), week.exit_code) == ({"ann": "17.5", "bo": "3"}, 0)


def test_a_date_in_a_workbook_means_the_end_of_that_day(week, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["student", "due"])
    book.active.append(["ann", date(2027, 3, 3)])
    book.save(path := tmp_path / "adjustments.xlsx")
    week.run(sent_at(ann="2027-03-03 20:00:00 -05:00"), due=DUE, adjustments=path)
    assert gradebook(week.out)["ann"]["late"] == ""


def test_a_rerun_says_whose_marks_changed_and_why(week, table, capsys):
    roster = table("id,name\n1,Ann\n2,Bo\n3,Cy\n4,Di\n", "roster.csv")
    week.run(both("Ann/", "Bo/", "Di/"), roster=roster, adjustments=table("student,score\nAnn,5"))
    assert "Changed" not in capsys.readouterr().err

    week.run({f"Cy/{ONE}": "a"}, adjustments=table("student,score\nBo,EX"))

    assert [it for it in capsys.readouterr().err.splitlines() if it.startswith("Changed")] == [
        "Changed: Ann: 5 / 20 -> 20 / 20. No longer: The mark was set to 5 of 20.",
        "Changed: Bo: 20 / 20 -> excused. The assignment is excused.",
        "Changed: Cy: 0 / 20 (missing) -> 10 / 20. Lab 101 has other work.",
    ]


def test_canvas_has_no_times_but_marks_late_work(week, table):
    files = both("leeann_LATE_1_71_", "roebo_LATE_2_72_", "poecy_3_73_")
    for options in ({"due": DUE}, {"penalty": Penalty(10, "day")}):
        with pytest.raises(UsageError, match="have times"):
            week.run(files, **options)

    rows = table("student,score,due\n2,,2027-03-05\n3,EX,")
    week.run(penalty=Penalty(25), adjustments=rows)

    marks = [(row["ID"], row["Durable Labs"]) for row in read_csv(week.out / "canvas.csv")]
    assert marks[1:] == [("1", "15"), ("3", "EX"), ("2", "20")]
    assert "counts as on time" in gradebook(week.out)["roebo"]["notes"]
    with ZipFile(week.out / "canvas-feedback.zip") as sent_back:
        page = sent_back.read("leeann_1_71_feedback.html")
    assert page == (week.out / "feedback/leeann_1/index.html").read_bytes()


def test_moodle_gets_the_mark_the_reason_and_each_page(week, table):
    files = both("Ann Lee_7_assignsubmission_file/", "Red_2_assignsubmission_file/")
    rows = table("student,comment\nAnn Lee,Use <b> & co")
    sheet = table(WORKSHEET.format("", ""), "sheet.csv")
    week.run(files, worksheet=sheet, due=DUE, penalty=Penalty(10, "day"), adjustments=rows)

    ann, bo, _ = read_csv(week.out / "moodle.csv")
    assert (ann["Grade"], bo["Grade"]) == ("32.00", "40.00")
    assert ann["Feedback comments"].endswith(
        "The grader gave 20 of 20. 2 days late: the penalty is 20% of 20 points, and took off 4. "
        "Use &lt;b&gt; &amp; co"
    )
    folders = ["Ann Lee_7_assignsubmission_file_", "Red_2_assignsubmission_file_"]
    pages = [f"{folder}/feedback.html" for folder in folders]
    assert ZipFile(week.out / "moodle-feedback.zip").namelist() == pages

    sheet = table(WORKSHEET.format("32.00", f'"<p>{ann["Feedback comments"]}</p>"'), "sheet.csv")
    week.run(worksheet=sheet, penalty=Penalty(0), adjustments=table("student,score\nBo Roe,3"))

    ann = read_csv(week.out / "moodle.csv")[0]
    assert (ann["Grade"], ann["Feedback comments"]) == ("40.00", "Lab 101: 10/10. Lab 102: 10/10.")
    assert ZipFile(week.out / "moodle-feedback.zip").namelist() == pages[:1]


def test_a_clone_is_as_late_as_its_last_commit(week, monkeypatch):
    write_files(week.sent, both("ann/", "bo/"))
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2027-03-02T09:00:00-05:00")
    git = ["git", "-C", week.sent / "ann", "-c", "user.name=A", "-c", "user.email=a@example.edu"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Done"]):
        subprocess.run([*git, *command], check=True)

    week.run(due=DUE, penalty=Penalty(10, "day"))

    assert scores(week) == {"ann": "18", "bo": "20"}
    assert "Nothing says when this was sent" in gradebook(week.out)["bo"]["notes"]
