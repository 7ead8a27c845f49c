"""A class's marks are right, or plainly unsettled, however often it is graded."""

import pytest
from classes import Recorder, gradebook, read_csv, write_files
from kit import COURSE

from durable_labs.classroom import receiving

LAB = COURSE.one("101")
NAME = LAB.file_name
ROSTER = "id,name\n1,Ann Lee\n2,Bo Roe\n3,Cy Poe\n4,Cy Poe\n"
CANVAS = """\
Student,ID,SIS User ID,Section,Week 1 (45),Current Score
  Points Possible,,,,25.00,(read only)
"Lee, Ann",1,s1,A,{},
"Roe, Bo",2,s2,A,EX,
"Poe, Cy",3,s3,A,12.50,
"""
ON_CANVAS = {f"{name}_9_{NAME}": "right" for name in ("leeann_1", "roebo_2", "poecy_3")}
WORKSHEET = """\
Identifier,Full name,Status,Group,Grade,Maximum Grade,Last modified (grade),Feedback comments
Participant 7,Ann Lee,,Blue,{},50.00,-,{}
Participant 8,Bo Roe,,Red,,50.00,-,
Participant 9,Cy Poe,,Red,,50.00,-,
"""


@pytest.fixture
def term(tmp_path):
    return Recorder(tmp_path, [LAB])


@pytest.fixture
def table(tmp_path):
    return lambda text: write_files(tmp_path, {"table.csv": text}) / "table.csv"


def marks(term):
    rows = read_csv(term.out / "gradebook.csv")
    return sorted((row["name"], row["status"], row["score"]) for row in rows)


def imported(term, file, *columns):
    return [tuple(row[column] for column in columns) for row in read_csv(term.out / file)]


@pytest.mark.parametrize("title", ["Week 1 (45)", "week 1"])
def test_canvas_keeps_a_persons_marks_and_gets_ours_to_its_scale(term, table, title):
    term.run(ON_CANVAS, roster=table(CANVAS.format("")), title=title)
    assert imported(term, "canvas.csv", "ID", "Week 1 (45)") == [("", "25"), ("1", "25")]
    assert "already has EX" in gradebook(term.out)["Roe, Bo"]["notes"]


def test_a_mark_that_we_imported_is_replaced_after_a_regrade(term, table):
    term.run(ON_CANVAS, roster=table(CANVAS.format("")), title="Week 1")
    wrong = {f"leeann_1_9_{NAME}": "x # garbled"}
    term.run(wrong, roster=table(CANVAS.format("25.00")), title="Week 1")
    assert imported(term, "canvas.csv", "ID", "Week 1 (45)")[1:] == [("1", "0")]


def test_no_import_is_written_for_a_column_whose_marks_are_unknown(term, capsys):
    term.run(ON_CANVAS, title="Week 1 (45)")
    assert not (term.out / "canvas.csv").exists()
    assert "No canvas.csv" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (("30.00", ""), ("30.00", "")),
        (("30.00", "Lab 101: 3/10."), ("30.00", "Lab 101: 3/10.")),
        (("15.00", "Lab 101: 3/10."), ("50.00", "Lab 101: 10/10.")),
        (("", "See me"), ("50.00", "See me")),
    ],
)
def test_moodle_keeps_what_a_person_entered(term, table, before, after):
    files = {f"Ann Lee_7_assignsubmission_file/{NAME}": "right"}
    term.run(files, worksheet=table(WORKSHEET.format(*before)))
    assert imported(term, "moodle.csv", "Grade", "Feedback comments")[0] == after


@pytest.mark.parametrize(
    ("folder", "grades", "exit_code"),
    [("Red_7", ["", "50.00", "50.00"], 0), ("Green_7", ["", "", ""], 1)],
)
def test_a_teams_number_is_no_participants(term, table, folder, grades, exit_code):
    files = {f"{folder}_assignsubmission_file/{NAME}": "right"}
    term.run(files, worksheet=table(WORKSHEET.format("", "")))
    assert [row["Grade"] for row in read_csv(term.out / "moodle.csv")] == grades
    assert term.exit_code == exit_code


def test_work_that_fits_several_rows_leaves_only_those_blank(term, table):
    term.run({f"Ann Lee/{NAME}": "a", f"Cy Poe/{NAME}": "c"}, roster=table(ROSTER))
    assert marks(term) == [
        ("Ann Lee", "graded", "10"),
        ("Bo Roe", "missing", "0"),
        *[("Cy Poe", "unsettled", "")] * 2,
    ]
    assert term.exit_code == 1
    assert "feedback/Cy_Poe/" in (term.out / "index.html").read_text().partition("To settle")[2]


def test_two_submissions_of_one_student_are_one_blank_row(term, table):
    term.run({f"Ann Lee/{NAME}": "a", f"Ann Lee (1)/{NAME}": "b"}, roster=table(ROSTER))
    assert marks(term)[:2] == [("Ann Lee", "unsettled", ""), ("Bo Roe", "missing", "0")]


def test_work_that_fits_no_row_is_settled_by_renaming_it(term, table, tmp_path):
    term.run({f"Ann Lee/{NAME}": "a", f"bobby/{NAME}": "b"}, roster=table(ROSTER))
    assert [score for *_, score in marks(term)] == ["10", "", "", "", ""]

    term.sent = term.sent.rename(tmp_path / "mended")
    (term.sent / "bobby").rename(term.sent / "2")
    term.run(roster=table(ROSTER))

    assert [score for *_, score in marks(term)] == ["10", "10", "0", "0"]
    assert {it.name for it in (term.out / "feedback").iterdir()} == {"Ann_Lee", "2", "3", "4"}


def test_an_unsettled_students_page_shows_no_total(tmp_path):
    term = Recorder(tmp_path, COURSE.select(["101-102"]))
    term.run({f"ann/{NAME}": "a", "ann/lab102.ipynb": "{}"})
    row = gradebook(term.out)["ann"]
    assert (row["score"], row["lab101"], row["lab102"], term.exit_code) == ("", "10", "", 1)
    assert "<h1>ann (not final)</h1>" in (term.out / "feedback/ann/index.html").read_text()


@pytest.mark.parametrize("again", ["with the roster", "without it"])
def test_a_late_submission_leaves_the_others_as_they_were(term, table, tmp_path, again):
    term.run({f"Ann Lee/{NAME}": "a", "3/notes.ipynb": "{}"}, roster=table(ROSTER))
    first, term.sent = term.sent, tmp_path / "late"
    roster = table(ROSTER) if again == "with the roster" else None
    expected = [
        ("Ann Lee", "graded", "10"),
        ("Bo Roe", "graded", "10"),
        ("Cy Poe", "missing", "0"),
        ("Cy Poe", "unsettled", ""),
    ]

    assert term.run({f"Bo Roe/{NAME}": "b"}, roster=roster) == [("101", "b")]
    assert marks(term) == expected
    assert not (term.out / "feedback" / "2").exists()

    term.sent = first
    assert len(term.run(seed=1, roster=roster)) == 2
    assert marks(term) == expected


def test_work_sent_again_under_another_name_replaces_the_first(term, table, tmp_path):
    term.run({f"Ann Lee/{NAME}": "x # garbled"}, roster=table(ROSTER))
    term.sent = tmp_path / "late"
    term.run({f"1/{NAME}": "a"})
    assert marks(term)[:2] == [("Ann Lee", "graded", "10"), ("Bo Roe", "missing", "0")]


def test_a_lab_that_an_earlier_run_did_not_look_for_is_no_zero(term, tmp_path):
    term.run({f"ann/{NAME}": "a", "ann/lab102.py": "a"})
    term.sent, term.labs = tmp_path / "late", COURSE.select(["101-102"])
    term.run({f"bo/{NAME}": "b"})
    assert marks(term) == [("ann", "unsettled", ""), ("bo", "graded", "10")]


def test_someone_taken_out_of_the_download_leaves_nothing_behind(term):
    term.run({f"{name}/{NAME}": "a" for name in ("ann", "bo", "test")})
    (term.sent / "test").rename(term.sent / ".gone")
    term.run()
    assert list(gradebook(term.out)) == ["ann", "bo"]
    assert not list(term.out.glob("*/test*"))


def test_no_one_file_stops_the_class(term, monkeypatch):
    take = receiving.take
    monkeypatch.setattr(
        receiving, "take", lambda sent, labs: 1 / 0 if sent[0].name == "bo" else take(sent, labs)
    )
    files = {f"ann/{NAME}": "# coding: rot13", f"bo/{NAME}": "b", f"cy\udcff/{NAME}": "(" * 9999}
    term.run(files)
    assert [status for _, status, _ in marks(term)] == ["graded", "refused", "graded"]
