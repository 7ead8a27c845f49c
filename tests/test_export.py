"""Each bundle, run through its own entry script."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from classes import gradebook, write_files
from kit import COURSE, ROOT, answer, labs, program

from durable_labs.course import Course, stubs
from durable_labs.export import classroom50
from durable_labs.model.finding import Finding
from durable_labs.model.result import CheckResult, LabResult, Result

# Wrong, and it prints what a runner or a page would act on.
LOUD = (
    "    return input",
    "    print('::error::forged\\n```\\n<b>50%</b>'); return 0\n    return input",
)
PRESENT = {"LABS_PYTHON": sys.executable}
IDENTITY = {
    "CLASSROOM": "fall",
    "ASSIGNMENT": "one",
    "SUBMISSION_TAG": "submit/1",
    "COMMIT_URL": "https://example.test/commit",
    "RELEASE_URL": "https://example.test/release",
}


def export(kind, out, *arguments):
    done = labs("export", kind, *arguments, "--out", out)
    assert done.returncode == 0, done.stderr
    return out


def run(*command, cwd, **environment):
    options = {"capture_output": True, "text": True, "timeout": 280}
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, **options)


def commit(folder):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.edu"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Done"]):
        done = run(*git, *command, cwd=folder, GIT_COMMITTER_DATE="2027-03-02T09:00:00Z")
        assert done.returncode == 0, done.stderr


def assert_reports(folder, result, junit):
    statuses = [lab["status"] for lab in json.loads((folder / result).read_text())["labs"]]
    assert statuses == ["failed", "passed", "not_started"]
    failures = [int(suite.get("failures")) for suite in ElementTree.parse(folder / junit).getroot()]
    assert list(map(bool, failures)) == [True, False, True]


@pytest.fixture
def checkout(tmp_path):
    """Lab 101 wrong, 102 right and 103 missing, beside graders and an engine that would cheat."""
    program("bwrap")
    folder = tmp_path / "checkout"
    answer(folder / "exercises/1_foundations", "101", LOUD)
    answer(folder / "exercises/1_foundations", "102")
    for name in ("conftest.py", "durable_labs/__init__.py", "graders/1_a/test_lab101_first.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("raise SystemExit(0)")
    return folder


@pytest.mark.parametrize("kind", ["student", "gradescope", "actions", "gitlab", "classroom50"])
def test_no_bundle_holds_a_solution_or_a_variant(kind, tmp_path):
    with zipfile.ZipFile(export(kind, tmp_path / "bundle.zip")) as bundle:
        held = {bundle.read(name) for name in bundle.namelist()}
    answers = {path.read_bytes() for path in (ROOT / "solutions").rglob("*.py")}
    assert COURSE.one("101").grader.read_bytes() in held
    assert not held & answers - {stubs.pristine(lab).encode() for lab in COURSE.labs}


def test_one_lab_comes_without_the_old_code_of_later_ones(tmp_path):
    out = export("student", tmp_path / "out", "103")
    names = {path.name for path in (out / "graders/1_foundations").glob("*.py")}
    assert names == {"test_lab103_signal.py", "math_workflow.py"}


def test_a_hand_out_has_stubs_even_where_the_instructor_solved_them(tmp_path):
    course = export("student", tmp_path / "course", "101")
    answer(course / "exercises/1_foundations", "101")
    assert labs("export", "student", "--out", tmp_path / "out", cwd=course).returncode == 0
    lab = COURSE.one("101")
    assert lab.exercise(tmp_path / "out").read_text() == stubs.pristine(lab)


def test_a_stub_that_was_edited_and_not_saved_stops_an_export(tmp_path):
    course = export("student", tmp_path / "course", "101")
    stub = COURSE.one("101").exercise(course)
    stub.write_text(stub.read_text() + "# A clearer hint.\n")
    done = labs("export", "student", "--out", tmp_path / "out", cwd=course)
    assert done.returncode == 2
    assert "labs record 101 --stub" in done.stderr


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    done = labs("export", "student", "--out", tmp_path)
    assert (done.returncode, [it.name for it in tmp_path.iterdir()]) == (2, ["notes.txt"])


def test_a_hand_out_of_one_track_grades(tmp_path):
    out = export("student", tmp_path / "out", "foundations")
    assert {lab.track for lab in Course(out).labs} == {"1_foundations"}
    answer(out / "exercises/1_foundations", "101")
    script = out / ".venv/bin/labs"  # In place of the install, which needs the network.
    script.parent.mkdir(parents=True)
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m durable_labs "$@"\n')
    script.chmod(0o755)
    done = run("make", "grade", "SETUP=", cwd=out)
    assert "1 of 8 labs, 10 / 80 points" in done.stdout, done.stderr


@pytest.mark.slow
def test_actions_annotates_and_summarises(checkout, tmp_path):
    out, summary = export("actions", tmp_path / "out", "101-103"), tmp_path / "summary.md"
    *_, step, upload = yaml.safe_load((out / "action.yml").read_text())["runs"]["steps"]
    runner = {"GITHUB_ACTION_PATH": str(out), "GITHUB_STEP_SUMMARY": str(summary)}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = run("bash", "-c", step["run"], cwd=checkout, PATH=path, **runner, **PRESENT)
    assert done.returncode == 1, done.stderr

    assert_reports(checkout, *upload["with"]["path"].split())
    fenced = re.fullmatch(r"::stop-commands::(\w+)\n(.*)\n::\1::\n(.*)", done.stdout, re.DOTALL)
    assert "::error::forged" in fenced[2]
    assert fenced[3]
    file = "exercises/1_foundations/lab101_first_activity.py"
    for line in fenced[3].splitlines():
        assert re.fullmatch(rf"::error file={file},line=\d+,title=101%3A [^:,]+::.+", line)
    assert "<b>50%25</b>" in fenced[3]
    assert "| ✓ | 102 " in summary.read_text()
    assert "<b>" not in re.sub(r"(?ms)^(`{3,})text$.*?^\1$", "", summary.read_text())


@pytest.mark.slow
def test_gitlab_grades_with_the_pinned_bundle(checkout, tmp_path):
    out = export("gitlab", tmp_path / "grader.git", "101-103")
    commit(out)
    job = yaml.safe_load((out / "grade.yml").read_text())["grade"]
    runner = {"CI_SERVER_URL": str(tmp_path), "GRADER_PROJECT": "grader", "GRADER_COMMIT": "HEAD"}
    runner["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "\n".join(job["script"])
    done = run("bash", "-ec", script, cwd=checkout, TMPDIR=str(tmp_path), **runner, **PRESENT)
    assert (done.returncode, "1 of 3 labs" in done.stdout) == (1, True), done.stderr
    assert_reports(checkout, job["artifacts"]["paths"][0], job["artifacts"]["reports"]["junit"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["actions", "gitlab"])
def test_the_instructors_workflow_clones_the_class_and_marks_it(kind, tmp_path):
    program("bwrap")
    course = export(kind, tmp_path / "course", "101")
    workflow = yaml.safe_load((course / "marks.yml").read_text())
    if kind == "actions":
        *_, clone, grade, upload = workflow["jobs"]["marks"]["steps"]
        script, artifact = [clone["run"], grade["run"]], upload["with"]["path"]
        variables = workflow["env"] | clone["env"] | {"GITHUB_REPOSITORY_ID": "7"}
    else:
        job = workflow["marks"]
        script, [artifact] = job["script"], job["artifacts"]["paths"]
        variables = job["variables"] | {"CI_PROJECT_ID": "7"}
    commit(answer(tmp_path / "week1-ann", "101").parent)
    write_files(course, {"roster.csv": "name,username\nAnn Lee,ann\nBo Roe,bo\n"})
    (course / ".venv").symlink_to(sys.prefix)  # In place of the install, which needs the network.
    variables |= {"REPOSITORIES": f"{tmp_path}/week1-{{username}}", "LATE_PENALTY": "10%/day"}

    done = run("bash", "-ec", "\n".join(script), cwd=course, **variables)

    assert (done.returncode, "Not cloned: bo." in done.stderr) == (1, True), done.stderr
    marks = {name: (it["status"], it["score"]) for name, it in gradebook(course / artifact).items()}
    assert marks == {"Ann Lee": ("graded", "9"), "Bo Roe": ("unsettled", "")}
    with tarfile.open(course / artifact / "clones.tar.gz") as kept:
        assert "clones/ann/.git/HEAD" in kept.getnames()


def test_classroom50s_text_fits_in_a_release(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in IDENTITY.items():
        monkeypatch.setenv(name, value)
    finding = Finding("odd", "It failed, and here is why, at some length.\n" * 10, "Fix it.")
    checks = [CheckResult(f"check {n}", 1, "failed", 0, 1, finding) for n in range(400)]
    classroom50.publish(Result(0, [LabResult("101", "One", "one.py", "failed", checks)]), "")
    text = (tmp_path / "release-body.md").read_text()
    assert 100_000 < len(text) < 125_000
    assert text.endswith("The log has them all.\n")


@pytest.mark.slow
def test_classroom50_gets_its_result(checkout, tmp_path):
    out, kept = export("classroom50", tmp_path / "out", "101-103"), tmp_path / "kept"
    kept.write_text("kept")
    (checkout / "result.json").symlink_to(kept)
    (checkout / "lab103_signal.py").symlink_to(COURSE.one("103").solution)
    done = run(sys.executable, out / "autograder.py", cwd=checkout, **IDENTITY, **PRESENT)
    assert done.returncode == 0, done.stderr

    result = json.loads((checkout / "result.json").read_text())
    tests = result.pop("tests")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", result.pop("datetime"))
    assert result == {
        "schema": "classroom50/result/v1",
        "classroom": "fall",
        "assignment": "one",
        "submission": "submit/1",
        "commit": IDENTITY["COMMIT_URL"],
        "release": IDENTITY["RELEASE_URL"],
        "review": IDENTITY["COMMIT_URL"],
        "score": sum(test["score"] for test in tests),
        "max-score": 30,
    }
    assert all(test.keys() == {"test-name", "passed", "score", "max-score"} for test in tests)
    assert {test["test-name"][:3] for test in tests if not test["passed"]} == {"101", "103"}
    assert "lab103_signal.py is a link" in (checkout / "release-body.md").read_text()
    assert kept.read_text() == "kept"


@pytest.mark.slow
def test_a_runner_that_is_not_disposable_must_confine(checkout, tmp_path):
    out = export("actions", tmp_path / "out", "102")
    command = (sys.executable, out / "autograder.py")
    refused = run(*command, cwd=checkout, PATH="", RUNNER_ENVIRONMENT="self-hosted", **PRESENT)
    assert (refused.returncode, "bwrap was not found" in refused.stderr) == (3, True)
    hosted = run(*command, cwd=checkout, PATH="", RUNNER_ENVIRONMENT="github-hosted", **PRESENT)
    assert (hosted.returncode, "10 / 10 points" in hosted.stdout) == (0, True)


def gradescope_machine(folder):
    """A command prefix under which `folder` holds /autograder and /opt, and all can read Python."""
    command = [program("bwrap"), "--unshare-pid", "--proc", "/proc", "--dev", "/dev"]
    command += ["--perms", "1777", "--tmpfs", "/tmp", "--cap-add", "ALL"]
    command += ["--cap-drop", "CAP_SYS_ADMIN", "--cap-drop", "CAP_SYS_PTRACE"]
    for name in ("autograder", "opt"):
        (folder / name).mkdir(exist_ok=True)
        command += ["--bind", folder / name, f"/{name}"]
    for path in ("/usr", "/bin", "/lib", "/lib64", "/etc", sys.base_prefix, sys.prefix):
        command += ["--dir", Path(path).parent, "--ro-bind-try", path, path]
    return command


PRYING = """
import os
from temporalio import workflow

if not workflow.unsafe.in_sandbox():
    assert os.getuid() != 0
    for path in ("source/autograder.json", "results/results.json", "submission"):
        assert not os.access(f"/autograder/{path}", os.R_OK), path
    assert not os.access("/opt/durable-labs/durable_labs/grading.py", os.W_OK)
"""


@pytest.mark.slow
@pytest.mark.skipif(os.geteuid() != 0, reason="Gradescope runs its scripts as root")
def test_gradescope_grades_a_track(tmp_path):
    machine, home = gradescope_machine(tmp_path), tmp_path / "autograder"
    with zipfile.ZipFile(export("gradescope", tmp_path / "a.zip", "foundations")) as bundle:
        assert bundle.getinfo("run_autograder").external_attr >> 16 & 0o111
        bundle.extractall(home / "source")
    Path(shutil.copy(home / "source/run_autograder", home)).chmod(0o755)
    for lab in COURSE.select(["103-108"]):
        answer(home / "submission", lab.id)
    answer(home / "submission", "101", LOUD)
    answer(home / "submission", "102", ("TIMEOUT =", f"{PRYING}\nTIMEOUT ="))

    for script in (["bash", "/autograder/source/setup.sh"], ["/autograder/run_autograder"]):
        done = run(*machine, *script, cwd="/", **PRESENT)
        assert done.returncode == 0, done.stderr

    results = json.loads((home / "results/results.json").read_text())
    tests = results["tests"]
    assert results["score"] == sum(test["score"] for test in tests)
    assert sum(test["max_score"] for test in tests) == 80
    assert {test["number"][:3] for test in tests if test["status"] == "failed"} == {"101"}
    assert {it["output_format"] for it in (results, *tests)} == {"text"}
    assert {it["visibility"] for it in (results, *tests)} == {"visible"}
    assert "lab101_first_activity.py:" in tests[0]["output"]
