"""Checks that ask for the dev server."""

import subprocess
import sys

import pytest
from kit import COURSE, program

from durable_labs.confinement.client import grade_submissions
from durable_labs.course.answers import Answer
from durable_labs.errors import KitError
from durable_labs.grading.job import Job
from durable_labs.judge.running.dev_server import DevServer
from durable_labs.judge.scorecard import kit_fault
from durable_labs.live import install


@pytest.fixture
def bare_path(tmp_path, monkeypatch):
    """The only folder in which programs are found."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    return tmp_path


async def test_without_it_a_check_says_how_to_get_it(bare_path):
    with pytest.raises(KitError) as raised:
        await DevServer.start()
    finding = kit_fault(raised.value)
    assert "needs Temporal's dev server" in finding.message
    assert "make dev-server" in finding.message


def test_it_is_fetched_only_for_a_lab_that_needs_it(bare_path, monkeypatch):
    commands = []
    monkeypatch.setattr(subprocess, "run", lambda command, **_: commands.append(command))

    install.install_for([COURSE.one("101")])
    assert commands == []
    install.install_for([COURSE.one("101"), COURSE.one("701")])
    assert [command[-1] for command in commands] == ["durable_labs.live.install"]


def test_a_lesson_says_whether_its_grader_needs_it():
    asking = {lab.id for lab in COURSE.labs if "dev_server=True" in lab.grader.read_text()}
    assert asking == {lab.id for lab in COURSE.labs if lab.front_matter.get("dev_server")}


@pytest.mark.slow
def test_it_runs_under_confinement():
    program("bwrap")
    program("temporal")
    lab = COURSE.one("701")
    job = Job(lab, Answer.read(lab.solution), lab.select("pins a checkout"))
    [[result]] = grade_submissions([[job]], confined=True)
    assert [(check.status, check.finding) for check in result.checks] == [("passed", None)]
