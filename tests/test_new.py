"""`labs new`, as an instructor who starts a course uses it."""

import shutil
import subprocess

import pytest
from classes import append
from kit import grade, labs

from durable_labs import __version__
from durable_labs.course import Course
from durable_labs.course.variants import wrong_variants
from durable_labs.errors import UsageError


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    done = labs("new", 701, "Say hello", cwd=root)
    assert done.returncode == 0, done.stderr
    return Course(root)


def test_a_new_lab_is_proved_as_it_stands(course):
    assert [(lab.track, lab.stem) for lab in course.labs] == [("7_labs", "lab701_say_hello")]
    done = labs("verify", cwd=course.root)
    assert done.returncode == 0, done.stdout


def test_a_new_course_has_a_makefile_and_its_own_kit(course):
    done = subprocess.run(["make", "-n", "verify"], cwd=course.root, capture_output=True, text=True)
    assert "./kit/durable_labs/student/setup.sh kit" in done.stdout, done.stderr
    assert __version__ in (course.root / "kit/durable_labs/__init__.py").read_text()


def test_an_authors_slips_are_named(course, tmp_path):
    shutil.copytree(course.root, tmp_path, ignore=shutil.ignore_patterns("kit"), dirs_exist_ok=True)
    [lab] = Course(tmp_path).labs
    append(lab.variants / "wrong.toml", '[slip]\ncheck = "a"\nfinding = "b"\nat = "def great"\n')
    with pytest.raises(UsageError, match=r"\[slip\] has at = 'def great'"):
        wrong_variants(lab)
    shutil.copy(lab.grader, lab.grader.with_name("test_lab701_copy.py"))
    with pytest.raises(UsageError, match="Lab 701 has two graders"):
        Course(tmp_path).select([])


@pytest.mark.slow
def test_points_are_changed_in_the_grader_alone(course):
    grader = course.one("701").grader
    grader.write_text(grader.read_text().replace("points=2", "points=17"))
    assert grade("--from", "solutions", cwd=course.root)["score"] == 25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([701, "again"], "exists already"),
        ([702, "../up"], "cannot name"),
        ([702, "fine", "--track", "../up"], "cannot name"),
    ],
)
def test_a_bad_request_writes_nothing(course, arguments, message):
    before = set(course.root.rglob("*"))
    done = labs("new", *arguments, cwd=course.root)
    assert (done.returncode, message in done.stderr) == (2, True)
    assert set(course.root.rglob("*")) == before
