"""Hidden checks count for marks, and students can read nothing of them."""

import json

import pytest
from classes import append, write_files
from kit import labs

from durable_labs.course import Course, stubs
from durable_labs.course.answers import Answer
from durable_labs.course.exam import replayed_by_default
from durable_labs.errors import UsageError
from durable_labs.export import gradescope
from durable_labs.export.bundle import write_bundle
from durable_labs.export.lab_files import public_lab
from durable_labs.grading.job import Job
from durable_labs.model.result import Result

GRADER = '''\
"""The last check is about zebras."""

import lab101_zebra_cases
from durable_labs.judge import check, recording, replay_check
from shared import LIMIT, ZEBRA_LIMIT

NAMES = ["Ada"]
NAMES.append("Grace")
ZEBRAS = []
for stripes in range(ZEBRA_LIMIT):
    ZEBRAS.append(stripes)


def herd():
    return [*ZEBRAS, *NAMES, lab101_zebra_cases.MORE]


# Zebras come next.
@check(task=1, points=5, hidden=True, examples=[{"name": name} for name in herd()])
async def test_copes_with_a_zebra(lab, name):
    await lab.replay_recorded("zebra")
    assert lab != "usual"


@check(task=1, points=3, examples=[{"name": name} for name in NAMES[:LIMIT]])
async def test_greets(lab, name):
    pass


@replay_check(task=1, points=2)
async def test_replays(lab):
    pass


@recording("zebra")
async def zebra(lab):
    pass
'''


@pytest.fixture
def exam(tmp_path):
    files = {
        "exercises/1_a/lab101_exam.md": "---\ntitle: Exam\n---\n\n# 101: Exam\n\nGreet.\n",
        "exercises/1_a/lab101_exam.py": "# TODO\n",
        "graders/1_a/test_lab101_exam.py": GRADER,
        "graders/1_a/shared.py": "LIMIT = 2\nglobals()['ZEB' + 'RA_LIMIT'] = 3\n",
        "graders/1_a/lab101_zebra_cases.py": "MORE = 1\n",
        "graders/1_a/lab101_findings.toml": 'zebra-missed = "Count them."\n',
        "graders/1_a/histories/lab101/usual.json": "{}",
        "graders/1_a/histories/lab101/zebra.json": "{}",
    }
    [lab] = Course(write_files(tmp_path / "course", files)).labs
    stubs.remember(lab)
    return lab


@pytest.mark.slow
def test_students_get_the_number_of_hidden_points_and_no_more(exam, tmp_path):
    for kind in ("student", "actions", "gitlab", "classroom50", "gradescope"):
        write_bundle(kind, [exam], tmp_path / kind, None)
        files = [path for path in (tmp_path / kind).rglob("*") if path.is_file()]
        telling = [it for it in files if b"zebra" in (it.name.encode() + it.read_bytes()).lower()]
        assert bool(telling) == (kind == "gradescope")

    [handed_out] = Course(tmp_path / "student").labs
    assert [check.name for check in handed_out.checks] == ["greets", "replays"]
    assert "NAMES.append('Grace')" in handed_out.grader.read_text()
    assert "5 more points" in handed_out.text
    for lab in (exam, handed_out):
        assert [path.stem for path in replayed_by_default(lab)] == ["usual"]
    assert "5 in lab 101" in labs("grade", "101", cwd=handed_out.root).stdout


@pytest.mark.slow
def test_histories_stay_back_where_only_a_hidden_check_replays(exam):
    exam.grader.write_text(GRADER.replace("points=2)", "points=2, hidden=True)"))
    assert [path for path in public_lab(exam) if path.suffix == ".json"] == []


@pytest.mark.slow
def test_gradescope_shows_a_hidden_check_once_marks_are_published(exam):
    result = Result(0, [Job(exam, Answer(exam.solution), exam.checks).result([])])
    results = gradescope.results(result, [exam])
    hidden, *visible = results.pop("tests")
    assert (hidden["visibility"], hidden["max_score"]) == ("after_published", 5)
    assert {test["visibility"] for test in visible} == {"visible"}
    assert "zebra" not in json.dumps([results, visible])
    assert "5 in lab 101" in results["output"]


@pytest.mark.slow
def test_a_hidden_check_that_cannot_be_taken_out_stops_the_export(exam, tmp_path):
    disguised = (
        "SECRET = True\n@check(task=1, points=1, hidden=SECRET)\nasync def test_x(lab): ...\n"
    )
    append(exam.grader, disguised)
    with pytest.raises(UsageError, match="cannot be taken out"):
        write_bundle("student", [exam], tmp_path / "out", None)
    assert not (tmp_path / "out").exists()
