"""Whose files are whose, which of them are taken, and which submissions are refused."""

import io
import os
import stat
import tarfile
import zipfile
from datetime import datetime
from types import SimpleNamespace

import pytest
from classes import SITES, download, tarred, write_files, zipped
from kit import COURSE

from durable_labs.classroom.downloads import open_download
from durable_labs.classroom.entries import list_folder
from durable_labs.classroom.intake import take
from durable_labs.classroom.search import Refused
from durable_labs.course import stubs
from durable_labs.errors import UsageError

LAB = COURSE.one("103")
NAME, PLACE = LAB.file_name, f"exercises/{LAB.track}/{LAB.file_name}"
STUB = stubs.pristine(LAB)


def received(path, site=None, canvas_ids=()):
    """The senders by key, each with `code`: their answer, or why it was refused."""
    senders = {}
    with open_download(path, site, canvas_ids, path / "out") as found:
        for sent in found.sent.values():
            try:
                file = take(sent.entries, [LAB]).files.get(LAB)
                code = file and file.source
            except Refused as reason:
                code = reason
            senders[sent.sender.key] = SimpleNamespace(code=code, **vars(sent.sender))
    return senders


def taken(folder, files):
    return take(list_folder(write_files(folder, files)), [LAB])


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.mark.parametrize("unzipped", [False, True])
@pytest.mark.parametrize("site", SITES)
def test_each_student_gets_their_own_files(tmp_path, site, unzipped):
    students = {
        "ann": {NAME: "a"},
        "zoë": {NAME: "z"},
        "cy": {f"kit/{PLACE}": "c", f"kit/solutions/{LAB.track}/{NAME}": "theirs"},
        "di": {},
        "ed": {"homework.py": "e"},
    }
    path = download(tmp_path, site, students)
    if unzipped and path.is_file():
        zipfile.ZipFile(path).extractall(path := tmp_path / "unzipped")

    found = {student.name: student.code for student in received(path).values()}

    assert found == {"ann": "a", "zoë": "z", "cy": "c", "di": None, "ed": None}


@pytest.mark.parametrize(
    "name",
    [
        "lab103_signal (1).py",
        "Lab103_Signal.PY",
        "lab103_signal - Copy (2).py",
        "lab103_signal copy 2.py",
        "lab103_signal-7.py",
        "lab103_signal-0f8fad5b-d9cb-469f-a165-70867728950e.py",
        "lab103_signal.py.txt",
        "lab103.py",
        "Lab 103.py",
        "103.py",
        "lab103_signal_ann.py",
        "cs101_ann_lab103.py",
    ],
)
def test_a_file_that_names_its_lab_is_taken(tmp_path, name):
    assert taken(tmp_path, {name: "x"}).files[LAB].source == "x"


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("w.tar", lambda files: tarred(files, "")),
        ("w.tar.gz", tarred),
        ("w.tar-1.gz", tarred),
        ("w.TGZ", tarred),
        ("w.tar.xz", lambda files: tarred(files, "xz")),
        ("w.zip", lambda files: zipped({"w.tar.bz2": tarred(files, "bz2")})),
    ],
)
def test_tar_archives_are_opened(tmp_path, name, pack):
    files = {f"./week1/{NAME}": "x", f"./week1/._{NAME}": "y"}
    assert taken(tmp_path, {name: pack(files)}).files[LAB].source == "x"


def test_a_class_and_its_students_can_be_tar_archives(tmp_path):
    files = {"class/Ann Lee.tar.gz": tarred({NAME: "a"}), f"class/bo/{NAME}": "b"}
    found = received(write_files(tmp_path, {"all.tgz": tarred(files)}) / "all.tgz")
    assert {key: it.code for key, it in found.items()} == {"Ann Lee": "a", "bo": "b"}


@pytest.mark.parametrize(
    "files",
    [
        {"lab103_signal.ipynb": "{}"},
        {"lab101.py": "x", "lab103.ipynb": "{}"},
        {"lab101.py": "x", "homework.py": "x"},
        {"lab101_103.py": "x"},
        {f"test_{NAME}": "x"},
        {"work.7z": "7z"},
        {"link.md": "It is on my drive."},
        {PLACE: STUB, "mine.py": "x"},
        {NAME: ""},
        {NAME: "{\\rtf1\\ansi import x}"},
        {NAME: '{"cells": []}'},
        {NAME: zipped({"word/document.xml": "x"})},
        {NAME: "x = 1\n" * 200_000},
        {NAME: "from helpers import TIMEOUT", "helpers.py": ""},
        {NAME: "def f():\n    import util.time", "util/time.py": ""},
        {NAME: "from lab102_chain import add", "lab102_chain.py": "x"},
        {NAME: "from . import helpers"},
    ],
    ids=" ".join,
)
def test_a_zero_that_may_come_from_packaging_is_left_to_a_person(tmp_path, files):
    work = taken(tmp_path, files)
    assert (work.files, work.doubts) == ({}, {LAB: "unsettled"})


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"lab101.py": "x", "lab102.ipynb": "{}", "README.md": "", "requirements.txt": ""},
        {PLACE: STUB, "graders/1/lab103_old.py": "x", "tests/kit.py": "", "conftest.py": ""},
        {NAME: "import temporalo"},
        {NAME: "import time, temporalio", "time.py": "", "temporalio/notes.py": ""},
        {NAME: "def broken(:"},
    ],
    ids=" ".join,
)
def test_a_zero_that_comes_from_the_code_stands(tmp_path, files):
    assert taken(tmp_path, files).doubts == {}


@pytest.mark.parametrize(
    ("files", "graded"),
    [
        ({f"a/{NAME}": "x\n", f"b/{NAME}": "\ufeffx\r\n"}, "x"),
        ({PLACE: STUB, NAME: "x"}, "x"),
        ({PLACE: STUB, "lab103_mine.py": "x"}, "x"),
        ({NAME: "x", "lab103_old.py": "y"}, "x"),
        ({PLACE: "x", f"backup/{NAME}": "y"}, "x"),
        ({PLACE: STUB, f"solutions/{LAB.track}/{NAME}": "y"}, STUB.strip()),
        ({NAME: "x", f"__MACOSX/{NAME}": "y", f".venv/{NAME}": "y"}, "x"),
        ({NAME: "x", "lab103_signal (1).py": "y"}, None),
        ({f"old/{PLACE}": "x", f"new/{PLACE}": "y"}, None),
    ],
)
def test_two_candidates_are_settled_by_rule_or_reported(tmp_path, files, graded):
    work = taken(tmp_path, files)
    if graded:
        assert work.files[LAB].source.strip() == graded
    else:
        assert (work.files, work.doubts) == ({}, {LAB: "ambiguous"})
        assert all(path in work.notes[0] for path in files)


def bzipped():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr(NAME, "x")
    return data.getvalue()


UNSAFE = {
    "up": (lambda: zipped({NAME: "x", "../../escaped.py": "x"}), "leads out"),
    "up-on-windows": (lambda: zipped({"a\\..\\..\\escaped.py": "x"}), "leads out"),
    "up-from-a-hidden-folder": (lambda: zipped({".git/../../escaped.py": "x"}), "leads out"),
    "absolute": (lambda: zipped({"/escaped.py": "x"}), "leads out"),
    "link": (lambda: zipped({link(NAME): str(LAB.solution)}), "is a link"),
    "huge": (lambda: zipped({"zeros": bytes(50_000_001)}), "50 MB"),
    "huge-in-parts": (
        lambda: zipped(dict.fromkeys(["a.zip", "b.zip"], zipped({"zeros": bytes(26_000_000)}))),
        "50 MB",
    ),
    "many": (lambda: zipped({str(n): "" for n in range(5_001)}), "5,000 files"),
    "huge-index": (lambda: zipped({f".x/{n:060000}": "" for n in range(280)}), "5,000 files"),
    "deep": (lambda: zipped({"a/" * 2_000 + NAME: "x"}), "50 deep"),
    "nested": (
        lambda: zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({})})})}),
        "nested",
    ),
    "cut-short": (lambda: zipped({NAME: "x"})[:-30], "cannot be read"),
    "bzip2": (bzipped, "other than deflate"),
}


@pytest.mark.parametrize("case", UNSAFE)
def test_an_unsafe_zip_is_refused_for_its_sender_alone(tmp_path, case):
    make, reason = UNSAFE[case]
    path = download(tmp_path, "canvas", {"mal": {"work.zip": make()}, "ann": {NAME: "a"}})

    students = received(path)

    assert isinstance(students["mal_100"].code, Refused)
    assert reason in str(students["mal_100"].code)
    assert students["ann_101"].code == "a"
    assert list(tmp_path.iterdir()) == [path]


def tar_link():
    member = tarfile.TarInfo(NAME)
    member.type, member.linkname = tarfile.SYMTYPE, str(LAB.solution)
    return member


UNSAFE_TARS = {
    "up": (lambda: tarred({"../escaped.py": "x"}), "leads out"),
    "link": (lambda: tarred({tar_link(): ""}), "is a link"),
    "huge": (lambda: tarred({"zeros": bytes(50_000_001)}), "50 MB"),
    "cut-short": (lambda: tarred({NAME: os.urandom(9999)})[:-99], "cannot be read"),
    "not-a-tar": (lambda: b"text", "cannot be read"),
}


@pytest.mark.parametrize("case", UNSAFE_TARS)
def test_an_unsafe_tar_archive_is_refused(tmp_path, case):
    make, reason = UNSAFE_TARS[case]
    with pytest.raises(Refused, match=reason):
        taken(tmp_path, {"work.tgz": make()})


def test_a_path_into_another_students_folder_is_refused(tmp_path):
    files = {f"ann/{NAME}": "a", f"mal/../ann/{NAME}": "m"}
    students = received(write_files(tmp_path, {"all.zip": zipped(files)}) / "all.zip")
    assert students["ann"].code == "a"
    assert "leads out" in str(students["mal"].code)


@pytest.mark.parametrize("make", [lambda path: path.symlink_to(LAB.solution), os.mkfifo])
def test_links_and_pipes_in_a_folder_are_not_opened(tmp_path, make):
    (tmp_path / "mal").mkdir()
    make(tmp_path / "mal" / NAME)
    assert "is a link" in str(received(tmp_path)["mal"].code)


def test_a_virtual_environment_is_passed_over(tmp_path):
    venv = {"pyvenv.cfg": "", link("bin/python"): "/bin/python", "lib/a": bytes(51 * 10**6)}
    assert taken(tmp_path, {"work.zip": zipped({NAME: "x", **venv})}).files[LAB].data == b"x"


def test_canvas_names(tmp_path):
    names = ["doe_j2_11_900", "roe_LATE_12_901", "LATE_anon_aB3_902", "poe_2_13_903"]
    write_files(tmp_path, {f"{name}_{NAME}": "x" for name in names})

    def marks(**options):
        return {key: (s.canvas_id, s.late) for key, s in received(tmp_path, **options).items()}

    sure = {"doe_j2_11": ("11", False), "roe_12": ("12", True), "anon_aB3": ("", True)}
    assert marks() == sure | {"poe_2": ("", False)}
    assert marks(canvas_ids={"13"}) == sure | {"poe_2_13": ("13", False)}


def test_moodles_online_text_is_not_work(tmp_path):
    write_files(tmp_path, {f"Jo Doe_7_assignsubmission_onlinetext/{NAME}": "x"})
    assert received(tmp_path)["Jo Doe_7"].code is None


def test_gradescope_groups_and_lateness(tmp_path):
    metadata = """\
submission_1:
  :submitters:
  - {":name": Ann, ":sid": 0123, ":email": ann@example.edu}
  - :name: Bo
    :sid:
    :email: bo@example.edu
  :created_at: 2027-03-01 23:59:01.000000000 -05:00
submission_2:
  :submitters:
  :created_at: 2027-03-02 04:58:00.000000000 Z
"""
    files = {f"submission_{n}/{NAME}": str(n) for n in (1, 2)}
    write_files(tmp_path, {"submission_metadata.yml": metadata, **files})

    students = received(tmp_path)
    due = datetime.fromisoformat("2027-03-01T23:59-05:00")

    assert {key: (s.code, s.submitted > due) for key, s in students.items()} == {
        "0123": ("1", True),
        "bo@example.edu": ("1", True),
        "submission_2": ("2", False),
    }


@pytest.mark.parametrize("files", [{}, {NAME: "x"}, {PLACE: "x", "README.md": ""}])
def test_what_is_not_a_class_is_a_usage_error(tmp_path, files):
    with pytest.raises(UsageError, match="does not hold a class"):
        received(write_files(tmp_path, files))
