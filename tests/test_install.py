"""Installing outside a clone, `labs init`, and `labs update`.

Each environment gets the kit from pip and borrows only its dependencies, so no index is needed.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from kit import COURSE, ROOT, copy_course, labs, solution

from durable_labs.binary import server_binary
from durable_labs.course import stubs
from durable_labs.student import install

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]
SOURCES = "pyproject.toml hatch_build.py README.md LICENSE .gitignore"


def run(*command, cwd=None, code=0):
    """With no `labs` on PATH, and nothing from a make that runs these tests."""
    environment = {"PATH": os.defpath, "HOME": os.environ["HOME"], "PYTHONUTF8": "1"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository whose owner has solved lab 101 and deleted lab 102."""
    root = tmp_path_factory.mktemp("clone")
    copy_course(root, "durable_labs")
    for name in SOURCES.split():
        shutil.copy(ROOT / name, root)
    COURSE.one("101").exercise(root).write_text(solution("101"))
    COURSE.one("102").exercise(root).unlink()
    return root


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, clone)
    return next(folder.iterdir())


@pytest.fixture
def git_url(clone):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *step, cwd=clone)
    return f"git+{clone.as_uri()}"


def test_the_wheel_holds_the_original_stubs(wheel):
    with zipfile.ZipFile(wheel) as packed:
        for lab in COURSE.labs:
            stub = packed.read(str(lab.exercise(Path("durable_labs/_course"))))
            assert stub.decode() == stubs.pristine(lab)
        assert [name for name in packed.namelist() if "__pycache__" in name] == []


@pytest.mark.slow
@pytest.mark.parametrize(("source", "lab"), [("wheel", "105"), ("git_url", "101")])
def test_an_installed_kit_works_anywhere(request, tmp_path, source, lab):
    environment, workspace = tmp_path / "env", tmp_path / "my labs"
    venv.create(environment, symlinks=True)
    python = environment / "bin" / "python"
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (environment / "bin" / "temporal-test-server").symlink_to(server_binary())
    options = ["--ignore-installed", "--no-compile", *OFFLINE]
    run(python, *PIP[1:], "install", *options, request.getfixturevalue(source), cwd=tmp_path)
    where = "from durable_labs.course import Course; print(Course.find().root)"
    assert run(python, "-c", where, cwd=tmp_path).strip() == str(packages / "durable_labs/_course")

    assert "  make\n" in run(environment / "bin" / "labs", "init", workspace, cwd=tmp_path)
    assert "Begin lab 101" in run("make", cwd=workspace)
    untouched = run("make", "grade", cwd=workspace, code=2)
    assert untouched.count("not started") == len(COURSE.labs)
    assert "run   make grade LAB=101" in untouched
    COURSE.one(lab).exercise(workspace).write_text(solution(lab))
    assert "10 / 10 points" in run("make", "grade", f"LAB={lab}", cwd=workspace)
    assert "same as the solution" in run("make", "solution", cwd=workspace)
    assert "make watch" in run("make", "help", cwd=workspace)
    assert "Up to date" in run(".venv/bin/labs", "update", cwd=workspace)


def contents(folder):
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {path: path.read_bytes() for path in files}


def test_init_overwrites_nothing(tmp_path):
    lab = COURSE.one("101")
    mine = [
        tmp_path / "Makefile",
        lab.exercise(tmp_path),
        lab.exercise(tmp_path).with_suffix(".md"),
    ]
    for path in mine:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    done = labs("init", tmp_path)
    assert (done.stdout.count("Left as it was"), "labs list" in done.stdout) == (3, True)
    assert [path.read_text() for path in mine] == ["mine"] * 3
    before = contents(tmp_path)
    assert labs("init", tmp_path).returncode == 0
    assert contents(tmp_path) == before
    assert [labs("init", path).returncode for path in (mine[0], mine[0] / "x", ROOT)] == [2] * 3


def test_update_brings_corrections_and_leaves_answers_alone(tmp_path):
    old, workspace = copy_course(tmp_path / "old"), tmp_path / "workspace"
    solved, untouched, annotated, new = COURSE.select(["101-104"])
    (old.root / new.grader.relative_to(ROOT)).unlink()
    store = old.root / "graders/stubs.json"
    earlier = {lab.file_name: ["# old", ""] for lab in (solved, untouched)}
    store.write_text(json.dumps(json.loads(store.read_text()) | earlier))
    for lab in old.select(["101", "103"]):
        lab.lesson.write_text(lab.lesson.read_text() + "A mistake.")
    install.init(old, workspace)
    assert not new.exercise(workspace).exists()

    solved.exercise(workspace).write_text("my answer")
    untouched.exercise(workspace).write_bytes(b"# old  \r\n")  # As an editor may save it.
    annotated.exercise(workspace).with_suffix(".md").write_text("my notes")
    done = labs("update", cwd=workspace)

    assert solved.exercise(workspace).read_text() == "my answer"
    assert f"kept     {solved.exercise(Path())}" in done.stdout
    for lab in (untouched, new):
        assert lab.exercise(workspace).read_text() == stubs.pristine(lab)
    for lab in (solved, annotated, new):
        assert lab.exercise(workspace).with_suffix(".md").read_text() == lab.lesson.read_text()
    assert list(contents(workspace / ".labs/backups").values()) == [b"my notes"]
    assert "Up to date" in labs("update", cwd=workspace).stdout

    (workspace / "exercises/.handout.json").write_text("damaged")
    assert labs("update", cwd=workspace).returncode == 0
    assert solved.exercise(workspace).read_text() == "my answer"
