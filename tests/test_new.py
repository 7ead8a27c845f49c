"""`labs new`, as an instructor who starts a course uses it."""

import pytest
from kit import grade, labs

from durable_labs.course import Course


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
