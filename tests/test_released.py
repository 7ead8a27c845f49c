"""What users stored with a release opens in every later one.

Each zip in released/ holds what that release wrote: a course, a workspace in it with one hint
taken, a class's submissions, and their `--out`.
"""

import json
import shutil
from zipfile import ZipFile

import pytest
from classes import gradebook
from kit import ROOT, grade, labs, program


@pytest.fixture(params=sorted((ROOT / "tests/released").glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    ZipFile(request.param).extractall(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_a_course_is_still_proved(stored):
    done = labs("verify", cwd=stored / "course")
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_a_workspace_keeps_its_answer_its_hints_and_its_grade(stored):
    workspace = stored / "course/ws"
    answer = workspace / "exercises/1_basics/lab101_hello.py"
    before = answer.read_bytes()

    assert labs("update", cwd=workspace).returncode == 0

    assert answer.read_bytes() == before
    assert grade(cwd=workspace)["score"] == 4
    assert "Hint 2 of 3" in labs("hint", cwd=workspace).stdout


@pytest.mark.slow
@pytest.mark.parametrize("download", ["sent", "late"])
def test_a_class_keeps_its_seed_and_every_mark(stored, download):
    program("bwrap")
    before = gradebook(stored / "out")
    shutil.copytree(stored / "sent/ann", stored / "late/di")

    options = ["--out", stored / "out", "--roster", stored / "roster.csv"]
    labs("class", "grade", stored / download, *options, cwd=stored / "course")

    after = gradebook(stored / "out")
    assert after.pop("di")["score"] == ("10" if download == "late" else "0")
    del before["di"]
    assert after.keys() == before.keys()
    assert all(row.items() <= after[name].items() for name, row in before.items())
    assert json.loads((stored / "out/results/ann.json").read_text())["seed"] == 5
