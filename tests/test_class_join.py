"""`labs class join`: one row for each student, however each assignment named them."""

import pytest
from classes import Recorder, read_csv, write_files
from kit import COURSE

from durable_labs.classroom.term import join
from durable_labs.errors import UsageError

LAB = COURSE.one("101")
WRONG = "x # garbled"


@pytest.fixture
def graded(tmp_path):
    def graded(title, work, **tables):
        week = Recorder(tmp_path / f"for-{title}", [LAB])
        week.out = tmp_path / title
        options = {
            name: write_files(tmp_path, {name: text}) / name for name, text in tables.items()
        }
        week.run({f"{prefix}{LAB.file_name}": code for prefix, code in work.items()}, **options)
        return week.out

    return graded


def joined(*folders, exit_code=0):
    out = folders[0].with_name("term.csv")
    assert join(folders, [], out) == exit_code
    columns = ["student", *(folder.name for folder in folders), "score", "max_score"]
    return [tuple(row[column] for column in columns) for row in read_csv(out)]


def test_a_student_keeps_one_key_whether_or_not_they_sent_work(graded):
    roster = "id,name\n1,Ann Lee\n2,Cy Poe\n3,Cy Poe\n"
    first = graded("a", {"Ann Lee/": "a", "2/": "a"}, roster=roster)
    second = graded("b", {"1/": WRONG, "3/": "a"}, roster=roster, adjustments="student,score\n2,EX")
    assert joined(first, second) == [
        ("1", "10", "0", "10", "20"),
        ("2", "10", "EX", "10", "10"),
        ("3", "0", "10", "10", "20"),
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("week1-ann/", "week1-bo/"), ("week2-ann/", "week2-bo/")),
        (
            ("ann_7_assignsubmission_file/", "bo_8_assignsubmission_file/"),
            ("ann_8_assignsubmission_file/", "bo_7_assignsubmission_file/"),
        ),
    ],
)
def test_what_names_one_assignment_is_no_part_of_the_key(graded, first, second):
    folders = [graded(t, {ann: "a", bo: WRONG}) for t, (ann, bo) in [("a", first), ("b", second)]]
    assert joined(*folders) == [("ann", "10", "10", "20", "20"), ("bo", "0", "0", "0", "20")]


def test_namesakes_with_other_ids_stay_apart_and_a_blank_is_no_zero(graded):
    first = graded("a", {"2/": "a"}, roster="id,name\n2,Cy Poe\n")
    second = graded("b", {"3/": "# fault"}, roster="id,name\n3,Cy Poe\n")
    rows = joined(first, second, exit_code=1)
    assert rows == [("2", "10", "", "10", "20"), ("3", "", "", "", "20")]


def test_nothing_is_guessed_or_overwritten(graded, tmp_path):
    first = graded("a", {"2/": "a"}, roster="id,name\n2,Cy Poe\n3,Cy Poe\n")
    with pytest.raises(UsageError, match="cannot be told from"):
        joined(first, graded("b", {"Cy Poe/": "a"}))
    with pytest.raises(UsageError, match="given twice"):
        joined(first, first)
    with pytest.raises(UsageError, match="would be overwritten"):
        join([first], [], first / "gradebook.csv")
    book = first / "gradebook.csv"
    book.write_bytes(book.read_bytes().replace(b",10,10,", b",9,10,", 1))
    with pytest.raises(UsageError, match="was edited"):
        joined(first)
