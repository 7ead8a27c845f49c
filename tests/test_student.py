"""The commands of a learner's day, through a pipe."""

import re
import shutil
import zipfile

import pytest
from kit import COURSE, answer, grade, labs, solution
from rich.console import Console

from durable_labs.course import stubs
from durable_labs.report.comparison import print_comparison
from durable_labs.report.lesson import render

LAB = COURSE.one("101")
NO_WORKFLOW = ("return await workflow.execute_activity(", "return 1 or workflow.execute_activity(")


def write(workspace, lab, *edits):
    return answer(COURSE.one(lab).exercise(workspace).parent, lab, *edits)


def said(*args, cwd, code=0, **environment):
    done = labs(*args, cwd=cwd, **environment)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def words(text):
    return re.findall(r"\w+", text)


def test_hints_come_one_at_a_time_for_the_task_that_fails(workspace):
    for count in (1, 2, 3, 3):
        text = said("hint", cwd=workspace)
        assert "101  Your first activity: task 1" in text
        assert re.findall(r"Hint (\d) of 3", text) == list("123"[:count])
    assert " ".join(words(LAB.hints(1)[2])) in " ".join(words(text))

    write(workspace, "101", NO_WORKFLOW)
    text = said("hint", cwd=workspace)
    assert "task 2" in text and "Hint 1 of 3" in text and "Hint 2" not in text
    assert "no hints for task 9" in said("hint", "--task", 9, cwd=workspace, code=2)


def test_the_solution_is_earned_and_the_course_moves_on(workspace):
    assert "once lab 101 passes" in said("solution", cwd=workspace, code=1)
    write(workspace, "101", ("input.a + input.b", "input.b + input.a"))
    assert re.search(r"→ \? 101 .* not graded", said("list", cwd=workspace))

    text = said("solution", cwd=workspace)
    assert "<     return input.b + input.a\n>     return input.a + input.b\n" in text
    assert re.search(r"✓ 101 .* 10 / 10\n→ · 102", said("list", cwd=workspace / "exercises"))
    assert said("show", cwd=workspace).startswith("102: ")
    assert "Lab 101 passes" in said("hint", "101", cwd=workspace)

    write(workspace, "101", NO_WORKFLOW)
    assert "input.a + input.b" not in said("solution", cwd=workspace, code=1)


def test_a_wide_terminal_shows_the_solution_beside_the_answer():
    console = Console(width=150)
    with console.capture() as capture:
        print_comparison("same\nmine [bold]\x1b[2J\n", "same\ntheirs\n", console)
    assert re.search(r"same +same *\nmine \[bold\]\\x1b\[2J +\| +theirs", capture.get())


@pytest.mark.slow
def test_grading_one_lab_makes_it_the_current_one(workspace):
    said("grade", "102", cwd=workspace, code=1)
    assert said("hint", cwd=workspace).startswith("102 ")


@pytest.mark.parametrize("lab", COURSE.labs, ids=lambda lab: lab.id)
def test_a_lesson_fits_80_columns_with_every_name_whole(lab):
    text = render(lab.text, Console(width=80, color_system=None))
    assert max(map(len, text.splitlines())) <= 80
    assert "<details>" not in text and "\x1b" not in text
    prose = re.sub(r"(?s)```mermaid.*?```|```\w+", "", lab.text)
    assert set(words(prose)) - set(words(text)) <= set("0123456789")


def test_reset_keeps_every_answer_and_forgets_the_hints(workspace):
    path = LAB.exercise(workspace)
    said("hint", cwd=workspace)
    answers = [b"first\r\n", b"\xff second"]
    for content in answers:
        path.write_bytes(content)
        backup = said("reset", "101", cwd=workspace).split()[-1]
        assert (workspace / backup).read_bytes() == content
        assert path.read_text() == stubs.pristine(LAB)
    assert "untouched already" in said("reset", "101", cwd=workspace)
    assert [p.read_bytes() for p in sorted((workspace / ".labs/backups").iterdir())] == answers
    assert "Hint 2" not in said("hint", cwd=workspace)


def test_reset_changes_nothing_if_it_cannot_keep_a_backup(workspace):
    path = write(workspace, "101")
    (workspace / ".labs").write_text("not a folder")
    assert "left as it is" in said("reset", "101", cwd=workspace, code=2)
    assert path.read_text() == solution("101")


def test_handin_packs_what_was_started(workspace):
    assert "nothing to hand in" in said("handin", cwd=workspace, code=2)
    path = write(workspace, "101")
    assert "must end in .zip" in said("handin", "--out", path, cwd=workspace, code=2)
    said("handin", cwd=workspace)
    with zipfile.ZipFile(workspace / "handin.zip") as packed:
        assert packed.namelist() == ["exercises/1_foundations/lab101_first_activity.py"]
        assert packed.read(packed.namelist()[0]).decode() == solution("101")


def test_doctor_proves_grading_and_names_what_is_wrong(workspace):
    assert "✓ Grading works" in said("doctor", cwd=workspace)
    LAB.exercise(workspace).unlink()
    text = said("doctor", cwd=workspace, code=3, LABS_TEST_SERVER="no-such-server")
    assert "no-such-server" in text and "lab 101 is missing" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["watch", "list", "show", "hint", "solution", "reset", "handin"]
)
def test_a_mistyped_lab_gets_a_suggestion(workspace, command):
    assert "Did you mean signal?" in said(command, "signl", cwd=workspace, code=2)


@pytest.mark.parametrize("command", ["grade", "list", "update"])
def test_outside_a_workspace_it_says_how_to_get_one(tmp_path, command):
    assert "labs init DIR" in said(command, cwd=tmp_path, code=2)


@pytest.fixture
def course(workspace):
    """A clone with lab 101 alone, whose grader a test may edit."""
    shutil.copytree(LAB.histories, workspace / LAB.histories.relative_to(COURSE.root))
    helper = LAB.grader.with_name("math_workflow.py")
    for path in (LAB.grader, helper, LAB.lesson, COURSE.root / "graders/stubs.json"):
        shutil.copy(path, workspace / path.relative_to(COURSE.root))
    return workspace


def runs_checks(*args, cwd, **environment):
    """Whether the command loads what grading needs."""
    done = labs(*args, cwd=cwd, PYTHONPROFILEIMPORTTIME="1", **environment)
    assert done.returncode in (0, 1), done.stdout
    return bool(re.search(r"\| +(temporalio|pytest)$", done.stderr, re.MULTILINE))


@pytest.mark.slow
def test_an_unchanged_lab_is_not_graded_again_and_reports_the_same(workspace):
    assert not runs_checks("grade", cwd=workspace)
    write(workspace, "101", NO_WORKFLOW)
    first = said("grade", "--json", "first.json", cwd=workspace, code=1)
    for command in ("grade", "list", "hint", "--help"):
        assert not runs_checks(command, cwd=workspace), command
    assert said("grade", "--json", "second.json", cwd=workspace, code=1) == first
    assert (workspace / "first.json").read_text() == (workspace / "second.json").read_text()

    inside = LAB.exercise(workspace).parent
    failure = grade("101", cwd=inside)["labs"][0]["checks"][1]["finding"]
    assert (failure["file"], (inside / failure["evidence"]["file"]).exists()) == (
        LAB.file_name,
        True,
    )

    (inside / failure["evidence"]["file"]).write_text("another run")
    assert runs_checks("grade", cwd=workspace)
    assert runs_checks("grade", "--fresh", cwd=workspace)


@pytest.mark.slow
def test_a_remembered_result_is_never_stale(course):
    def graded_again(*args):
        return runs_checks("grade", "--check", "sum", *args, cwd=course)

    def append(path, text):
        with path.open("a") as file:
            file.write(text)

    grader = course / LAB.grader.relative_to(COURSE.root)
    path = write(course, "101")
    assert graded_again() and not graded_again()
    for changed in (
        path,
        grader,
        grader.with_name("math_workflow.py"),
        next(course.glob("graders/*/*/*/*.json")),
    ):
        append(changed, "\n")
        assert graded_again(), changed
    assert graded_again("--seed", 1)
    assert graded_again("--seed", 1, "--check", "runs add")
    assert "not graded" in said("list", cwd=course)


@pytest.mark.slow
def test_errors_and_other_folders_are_not_remembered(workspace):
    write(workspace, "101")
    said("grade", cwd=workspace, code=3, LABS_TEST_SERVER="no-such-server")
    said("grade", "101", "--check", "sum", "--from", "exercises", cwd=workspace)
    assert not (workspace / ".labs/results").exists()


@pytest.mark.slow
def test_a_damaged_result_is_ignored(workspace):
    write(workspace, "101", ("import", "import ("))
    grade(cwd=workspace)
    [file] = (workspace / ".labs/results").iterdir()
    text = file.read_text()
    forged = text.replace('"failed"', '"passed"')
    later = text.replace('"format": 1', '"format": 2')
    for damaged in (text[:99], "[]", "null", "\0", forged, later):
        file.write_text(damaged)
        assert re.search(r"\? 101 .* not graded", said("list", cwd=workspace))
    file.write_text(text)
    assert "✗ 101" in said("list", cwd=workspace)


def test_the_list_ends_with_what_to_do_next(workspace):
    assert said("list", cwd=workspace).endswith(f"{LAB.file_name}\n  run   labs grade 101\n")
    LAB.exercise(workspace).write_text("begun = True")
    assert "Go on with lab 101:" in said("list", cwd=workspace)


def test_a_diagram_is_pointed_to_and_not_spelled_out():
    shown = render("Before\n\n```mermaid\nflowchart\n```\n\n```python\nafter\n```", Console())
    assert [it in shown for it in ("Before", "diagram", "flowchart", "after")] == [
        True,
        True,
        False,
        True,
    ]
