"""No lab file can hang or fool a run."""

import signal
import subprocess

import psutil
import pytest
from hostile import CASES, CHECK, make_hostile
from kit import COURSE, LABS, answer, eventually, findings, grade, solution

from durable_labs.course.answers import Answer
from durable_labs.model.finding import Finding
from durable_labs.report.text import finding_lines

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """All the cases, graded side by side in a process that has no SDK runtime of its own."""
    import multiprocessing

    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return dict(zip(CASES, pool.apply(_grade_cases), strict=True))


def _grade_cases():
    from durable_labs.grading.job import Job
    from durable_labs.grading.judges import Judges

    lab = COURSE.one("101")
    texts = [make_hostile(solution("101"), case) for case in CASES.values()]
    with Judges() as judges:
        jobs = [Job(lab, Answer(lab.solution, text.encode()), lab.select(CHECK)) for text in texts]
        return list(judges.grade(jobs))


@pytest.mark.parametrize("name", CASES)
def test_it_ends_as_a_finding_at_its_line(results, name):
    [check] = results[name].checks
    assert (check.status, check.finding.code) == ("failed", CASES[name]["finding"]), check.finding
    assert CASES[name]["at"] in check.finding.source
    assert len(finding_lines(check.finding)) <= 15


def test_a_flood_of_output_is_cut(results):
    output = results["output-flood"].checks[0].output
    assert len(output) < 66_000
    assert output.endswith("[output cut at 64 KB]")


def test_the_other_labs_are_still_graded(tmp_path):
    answer(tmp_path, "101", ("TIMEOUT =", "import os; os._exit(0)\nTIMEOUT ="))
    answer(tmp_path, "102")
    first, second = grade("101", "102", "--from", tmp_path)["labs"]
    assert [check["status"] for check in first["checks"]] == ["failed", *["blocked"] * 3]
    assert second["status"] == "passed"


def test_a_long_message_still_fits():
    finding = Finding("x", "word " * 5000, "Fix it.", "lab.py", 1, "code")
    assert len(finding_lines(finding)) == 15
    assert finding_lines(finding)[-1] == "Try: Fix it."


def test_an_answer_that_kills_its_parent_harms_no_later_check(tmp_path):
    kill = "    import os; os.kill(os.getppid(), 9); os._exit(0)\n    return input.value"
    answer(tmp_path, "102", ("    return input.value", kill))
    answer(tmp_path, "103")
    first, second = grade("102", "103", "--from", tmp_path)["labs"]
    assert findings(first)[0]["code"] == "exited"
    assert second["status"] == "passed"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("entry", ["labs", "pytest"])
def test_no_process_outlives_the_grader(tmp_path, entry, how):
    flag = tmp_path / "spinning"
    spin = f"    open({str(flag)!r}, 'w').close()\n    sum(range(10**14))\n    return input.a"
    answer(tmp_path, "101", ("    return input.a", spin))
    command = [*LABS, "grade", "101"]
    if entry == "pytest":
        command = [LABS[0], "-m", "pytest", COURSE.one("101").grader]
    with subprocess.Popen(
        [*command, f"--from={tmp_path}"],
        cwd=COURSE.root,
        stdout=subprocess.DEVNULL,
    ) as grader:
        eventually(flag.exists)
        family = psutil.Process(grader.pid).children(recursive=True)
        assert any("temporal-test" in process.name() for process in family)
        grader.send_signal(how)

    eventually(lambda: not any(map(_alive, family)))


def _alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
