"""Helpers for driving the kit as its users do."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from durable_labs.course import Course

ROOT = Path(__file__).parents[1]
COURSE = Course(ROOT)
LABS = [sys.executable, "-m", "durable_labs"]

_HOW_TO_GET = {
    "bwrap": "install your system's bubblewrap package",
    "chromium": "install your system's chromium package",
    "curl": "install your system's curl package",
    "ss": "install your system's iproute2 package",
    "temporal": "run `make dev-server`, or put the Temporal CLI on PATH",
    "tmux": "install your system's tmux package",
}


def labs(*args, cwd=ROOT, **environment):
    return subprocess.run(
        [*LABS, *map(str, args)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


def grade(*args, **options):
    done = labs("grade", *args, "--json", "-", **options)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def findings(lab):
    return [check["finding"] for check in lab["checks"] if check["finding"]]


def solution(lab, *edits):
    """A lab's solution, with each (old, new) replaced."""
    text = COURSE.one(lab).solution.read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


def answer(folder, lab, *edits):
    """Write the edited solution into a folder, for `--from`."""
    path = folder / COURSE.one(lab).file_name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(solution(lab, *edits))
    return path


def copy_course(target, *others):
    ignore = shutil.ignore_patterns("__pycache__")
    for name in ("exercises", "graders", "solutions", *others):
        shutil.copytree(ROOT / name, target / name, ignore=ignore, dirs_exist_ok=True)
    return Course(target)


def program(name):
    """A system program's path. Without it the test is skipped or, in CI, fails."""
    path = os.pathsep.join([os.environ["PATH"], str(Path(sys.prefix, "temporal", "bin"))])
    if found := shutil.which(name, path=path):
        return found
    reason = f"{name} was not found: {_HOW_TO_GET[name]}"
    return pytest.fail(reason) if os.environ.get("LABS_NO_SKIPS") else pytest.skip(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value
