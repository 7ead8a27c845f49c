"""Grading with what is Linux's alone taken away. like_macos/sitecustomize.py says what that is."""

import os
import subprocess
import sys

import pytest
from kit import ROOT, answer, grade

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="it imitates macOS on Linux"),
]


@pytest.fixture
def like_macos(tmp_path_factory):
    """There, the temporary folder is behind a link."""
    link = tmp_path_factory.mktemp("t") / "T"
    link.symlink_to(tmp_path_factory.mktemp("private"))
    return {"PYTHONPATH": str(ROOT / "tests/like_macos"), "TMPDIR": str(link)}


def test_the_imitation_reaches_the_learners_code(like_macos, tmp_path):
    say = "import os, sys\nprint(sys.platform, hasattr(os, 'pidfd_open'))\nTIMEOUT ="
    answer(tmp_path, "101", ("TIMEOUT =", say))
    [lab] = grade("101", "--from", tmp_path, "--check", "returns the sum", **like_macos)["labs"]
    assert "darwin False" in lab["checks"][0]["output"]


def test_a_track_passes_and_so_do_the_labs_that_use_http_and_signals(like_macos):
    result = grade("foundations", "305", "402", "403", "--from", "solutions", **like_macos)
    assert [lab for lab in result["labs"] if lab["status"] != "passed"] == []


def test_hostile_answers_end_as_findings(like_macos):
    cases = "tests/test_hostile.py::test_it_ends_as_a_finding_at_its_line"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", cases]
    environment = os.environ | like_macos
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
