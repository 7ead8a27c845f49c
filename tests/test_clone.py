"""`labs update` in a clone, and the same from a fetched commit."""

import os
import re
import subprocess

import pytest
from kit import ROOT

from durable_labs.student import clone
from durable_labs.student.clone import Clone, NotUpdated

ANSWER, OTHER, LESSON = (f"exercises/1_a/{it}" for it in ("lab1_a.py", "lab2_b.py", "lab1_a.md"))
STUB = "given = 1\n" + "\n#" * 9 + "\ntodo = None\n"
NEW_STUB = STUB.replace("given = 1", "given = 2")
MINE = STUB.replace("None", "'mine'")
"""Git could merge this with the new stub, line by line."""


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True)


def write(folder, files, commit=False):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            (folder / name).unlink()
        else:
            (folder / name).write_text(text)
    if commit:
        git(folder, "add", "--all")
        git(folder, "commit", "--quiet", "--message", "Change")


def read(folder, *names):
    return [(folder / name).read_text() for name in names]


@pytest.fixture
def course(tmp_path, monkeypatch):
    settings = tmp_path / "gitconfig"
    settings.write_text("[user]\nname = Test\nemail = test@example.com\n[merge]\nff = only\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    git(tmp_path, "init", "--quiet", "--initial-branch=main", "course")
    files = {ANSWER: STUB, OTHER: "old", LESSON: "old", "Makefile": "old", ".gitignore": ".labs"}
    write(tmp_path / "course", files, commit=True)
    return tmp_path / "course"


@pytest.fixture
def mine(course, tmp_path):
    git(tmp_path, "clone", "--quiet", course, "my labs")
    write(course, {ANSWER: NEW_STUB, OTHER: "new", LESSON: "new", "Makefile": "new"}, commit=True)
    return tmp_path / "my labs"


@pytest.mark.parametrize("text", [MINE, "all of it mine"], ids=["mergeable", "conflicting"])
@pytest.mark.parametrize("state", ["edited", "staged", "committed", "committed and edited"])
def test_an_answer_outlasts_two_updates(course, mine, state, text):
    write(mine, {ANSWER: text, LESSON: "my notes"}, commit="committed" in state)
    if state == "staged":
        git(mine, "add", "--all")
    if state == "committed and edited":
        write(mine, {ANSWER: (text := text + "# more")})

    assert f"kept     {ANSWER}" in Clone(mine).update()
    assert read(mine, ANSWER, OTHER, LESSON, "Makefile") == [text, "new", "new", "new"]
    [backup] = (mine / ".labs/backups").iterdir()
    assert read(backup, ANSWER, LESSON) == [text, "my notes"]

    write(course, {ANSWER: "newer", OTHER: "newer"}, commit=True)
    Clone(mine).update()
    assert read(mine, ANSWER, OTHER) == [text, "newer"]
    assert git(mine, "status", "--short") == ("" if state == "committed" else f" M {ANSWER}\n")
    assert Clone(mine).update() == ["The course is up to date."]


def test_a_stub_that_was_only_saved_or_deleted_is_replaced(mine):
    write(mine, {ANSWER: STUB.replace("\n", " \r\n"), OTHER: None})
    Clone(mine).update()
    assert (read(mine, ANSWER, OTHER), git(mine, "status", "--short")) == ([NEW_STUB, "new"], "")


@pytest.mark.parametrize("commit", [False, True])
def test_work_outlasts_a_renamed_lab_and_a_new_file_of_the_same_name(course, mine, commit):
    renamed, new = "exercises/1_a/lab1_renamed.py", "exercises/1_a/lab3_c.py"
    write(course, {ANSWER: None, renamed: NEW_STUB, new: "stub"}, commit=True)
    write(mine, {ANSWER: MINE, new: "mine"}, commit)
    Clone(mine).update()
    assert read(mine, ANSWER, renamed, new) == [MINE, NEW_STUB, "mine"]


@pytest.mark.parametrize("commit", [False, True])
def test_a_clash_outside_the_exercises_changes_nothing(mine, commit):
    write(mine, {"Makefile": "mine"}, commit)
    write(mine, {ANSWER: MINE, LESSON: "my notes"})
    before = git(mine, "rev-parse", "HEAD"), git(mine, "status", "--short"), git(mine, "diff")
    with pytest.raises(NotUpdated, match="Makefile"):
        Clone(mine).update()
    assert before == (
        git(mine, "rev-parse", "HEAD"),
        git(mine, "status", "--short"),
        git(mine, "diff"),
    )


def test_a_merge_under_way_is_left_alone(mine):
    write(mine, {ANSWER: "mine"}, commit=True)
    subprocess.run(["git", "pull", "--no-rebase", "--ff"], cwd=mine, capture_output=True)
    with pytest.raises(NotUpdated, match="middle of a merge"):
        Clone(mine).update()


def test_a_folder_inside_another_repository_is_left_alone(mine):
    with pytest.raises(NotUpdated, match="not the top folder"):
        Clone(mine / "exercises").update()


def test_the_documented_command_needs_nothing_of_the_kit_in_the_clone(course, mine):
    script = "durable_labs/student/clone.py"
    write(course, {script: (ROOT / script).read_text()}, commit=True)
    write(mine, {ANSWER: MINE})
    [command] = re.findall(r"git fetch && .*", clone.__doc__)
    assert command in (ROOT / "docs/students.md").read_text()
    path = {"PATH": os.pathsep.join([os.defpath, os.environ["PATH"]])}
    subprocess.run(command, shell=True, cwd=mine, env=os.environ | path, check=True)
    assert read(mine, ANSWER, OTHER) == [MINE, "new"]
