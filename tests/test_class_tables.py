"""Rosters and worksheets in, spreadsheets out."""

import csv

import openpyxl
import pytest

from durable_labs.classroom.marks import Offered
from durable_labs.classroom.matching import Listing
from durable_labs.classroom.people import Person, Student, distinct_keys
from durable_labs.classroom.record import Grade
from durable_labs.classroom.roster import Roster
from durable_labs.classroom.tables import to_csv
from durable_labs.classroom.worksheet import Worksheet
from durable_labs.errors import UsageError


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_bytes(text.encode(encoding))
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        'id,name,email\n007,"Doe, Zoë",z@example.edu\n',
        "Student ID;Full name;E-mail\r\n007;Doe, Zoë;z@example.edu\r\n;;\r\n",
        "Autumn term\n\nEmail\tSID\tName\nz@example.edu\t007\t Doe, Zoë \n",
        "Student,ID,SIS User ID,SIS Login ID,Section\n  Points Possible,,,,\n"
        '"Doe, Zoë",55,007,z@example.edu,A\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_rosters_as_spreadsheets_save_them(saved, text, encoding):
    [student] = Roster(saved(text, encoding)).people
    assert (student.id, student.name, student.email) == ("007", "Doe, Zoë", "z@example.edu")


def test_a_roster_as_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Autumn"], ["ID", "Surname", "Name"], [1001, "Doe", "Zoë"], [None] * 3):
        book.active.append(row)
    book.save(tmp_path / "class.xlsx")
    assert Roster(tmp_path / "class.xlsx").people == [Person("1001", "Zoë Doe", "1001")]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ('id,name,section\n1,Zoë Doe,A\n1,"Doe, Zoe",B\n', ["1"]),
        ("name\nCy Poe\nCy Poe\n", ["Cy Poe", "Cy Poe"]),
        ("identifier,github_username,github_id,name\ns1,octo,9,\ns2,,,\n", ["s1", "s2"]),
    ],
)
def test_nobody_on_a_roster_is_dropped_or_counted_twice(saved, text, keys):
    assert [person.key for person in Roster(saved(text)).people] == keys


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ann\nbo\n", "needs a header"),
        ("id,name\n1,Doe, Jo\n", "more cells than the header"),
        ("id,name\n", "lists no students"),
        ("id,name\n1,Ann\n1,Bo\n", "for both 'Ann' and 'Bo'"),
        ("\0\0binary", "Save it as CSV"),
    ],
)
def test_an_unclear_roster_is_refused(saved, text, message):
    with pytest.raises(UsageError, match=message):
        Roster(saved(text))


ROWS = [
    Person("1", "Ann Lee", "1", "al@example.edu"),
    Person("2", "Müller, Zoë", "2", login="octo-fern"),
    Person("3", "Cy Poe", "3", login="fern"),
    Person("4", "Cy Poe", "4", login="moss"),
    Person("5", "Søren Łąka", "5"),
    Person("6", "Rene Roy", "6"),
    Person("7", "René Roy", "7"),
]


@pytest.mark.parametrize(
    ("folders", "ids"),
    [
        (["AL", "001", "ann_lee", "Ann Lee (1)", "leeann"], ["1"] * 5),
        (["Zoe Muller", "Zoe\u0308 Mu\u0308ller", "mullerzoe"], ["2"] * 3),
        (["Soren Laka", "René Roy", "Rene Roy"], ["5", "7", "6"]),
        (["Cy Poe", "Nobody"], ["34", ""]),
        (["week1-octo-fern", "week1-moss", "week1-new"], ["2", "4", ""]),
        (["kate-moss", "Ann Lee"], ["", "1"]),
    ],
)
def test_students_are_matched_by_any_mark_but_never_guessed(folders, ids):
    found = Listing(ROWS, "the roster").find_all([Person(name, name) for name in folders])
    assert ["".join(ROWS[row].id for row in sorted(rows)) for rows in found] == ids


def test_keys_are_distinct_and_stay_in_their_folder():
    names = ("Ann", "Ann", "ann", "../../x", "..", "a b", "a/b", "é" * 300)
    keys = {key.casefold() for key in distinct_keys([Person(name) for name in names])}
    assert len(keys) == len(names)
    assert all("/" not in key and key[0] != "." and len(key.encode()) < 250 for key in keys)


ENGLISH = """\
Identifier,"Full name","Email address",Status,Grade,"Maximum Grade","Grade can be changed",\
"Last modified (submission)","Last modified (grade)","Feedback comments"
"Participant 7","Ann Lee",al@example.edu,"Submitted for grading - 2 hours late",,50.00,Yes,-,-,
"Participant 8","Bo Roe",bo@example.edu,"No submission",,50.00,Yes,-,-,
"Participant 9","Cy Poe",cy@example.edu,"Submitted for grading",1.00,50.00,Yes,-,-,"See me"
"""
GERMAN = """\
ID,"Vollständiger Name",E-Mail-Adresse,Status,Bewertung,Bestwertung,"Bewertung kann geändert \
werden","Zuletzt geändert (Abgabe)","Zuletzt geändert (Bewertung)","Feedback als Kommentar"
Teilnehmer/in7,"Ann Lee",al@example.edu,"Zur Bewertung abgegeben",,"50,00",Ja,-,-,
Teilnehmer/in8,"Bo Roe",bo@example.edu,"Keine Abgabe",,"50,00",Ja,-,-,
Teilnehmer/in9,"Cy Poe",cy@example.edu,"Zur Bewertung abgegeben","1,00","50,00",Ja,-,-,"See me"
"""


@pytest.mark.parametrize(("text", "grade"), [(ENGLISH, "35.00"), (GERMAN, "35,00")])
def test_a_worksheet_is_filled_in_whatever_its_language(saved, text, grade):
    sheet = Worksheet(saved(text))
    ann, _, cy = sheet.people()
    grades = [Grade(Student(it), "graded", 10, {"101": (7, 10)}, 7, 7) for it in (ann, cy)]

    _, *rows = csv.reader(sheet.filled(grades, Offered({})).decode().splitlines())

    assert (ann.name, ann.email, ann.late) == ("Ann Lee", "al@example.edu", text == ENGLISH)
    assert [(row[4], row[-1]) for row in rows] == [
        (grade, "Lab 101: 7/10."),
        ("", ""),
        (grade.replace("35", "1"), "See me"),
    ]


def test_a_roster_is_not_taken_for_a_worksheet(saved):
    with pytest.raises(UsageError, match="Moodle grading worksheet"):
        Worksheet(saved("id,name,year\ns1,Ann,2\n"))


def test_a_damaged_cell_in_a_worksheet_is_named(saved):
    with pytest.raises(UsageError, match="'Maximum Grade' is 'n/a' for 'Participant 7'"):
        Worksheet(saved(ENGLISH.replace("50.00", "n/a", 1)))


def test_no_text_acts_as_a_formula():
    row = ["=1+1", " +1", "-1", "@A1", "a;=1", "\t=1", "-", "Zoë", -1, None]
    assert to_csv([row]).decode() == "\ufeff'=1+1,' +1,'-1,'@A1,a;'=1,\t'=1,-,Zoë,-1,\r\n"
