"""`labs grade` and plain pytest, as a learner uses them."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from kit import COURSE, LABS, ROOT, answer, findings, grade, labs, solution

from durable_labs.course import stubs


@pytest.mark.slow
def test_an_untouched_course_says_where_to_begin(workspace):
    done = labs("grade", cwd=workspace)
    assert done.returncode == 1
    assert done.stdout.count("not started") == len(COURSE.labs)
    assert "read  exercises/1_foundations/lab101_first_activity.md" in done.stdout


@pytest.mark.slow
def test_lab_101_earns_its_points_task_by_task(workspace):
    path = COURSE.one("101").exercise(workspace)
    scores = [grade("101", cwd=workspace)]
    for task, code in [
        ("write the add activity", "return input.a + input.b"),
        (
            "run the activity from the workflow",
            "return await workflow.execute_activity("
            "add, input, start_to_close_timeout=timedelta(seconds=10))",
        ),
    ]:
        [todo] = [line.strip() for line in path.read_text().splitlines() if task in line]
        path.write_text(path.read_text().replace(todo, code))
        scores.append(grade("101", cwd=workspace))
    assert [(result["labs"][0]["status"], result["score"]) for result in scores] == [
        ("not_started", 0),
        ("failed", 3),
        ("passed", 10),
    ]


def test_the_json_and_junit_reports_agree(tmp_path):
    path = answer(tmp_path, "101", ("input.a + input.b", "input.a - input.b"))
    result = grade("101", "--from", tmp_path, "--junit", tmp_path / "out" / "junit.xml")
    assert (result["format"], result["seed"], result["max_score"]) == (1, 0, 10)
    finding = findings(result["labs"][0])[0]
    assert (finding["file"], finding["line"]) == (str(path), 18)
    suite = ElementTree.parse(tmp_path / "out" / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("4", "2", "2")


@pytest.mark.slow
def test_prints_under_passing_checks_are_shown_only_when_asked_for(workspace):
    noisy = "    print(*range(100, 120), sep='\\n')\n    return input.a"
    answer(workspace / "exercises/1_foundations", "101", ("    return input.a", noisy))
    assert "printed" not in labs("grade", "101", cwd=workspace).stdout
    for names in (["101"], []):
        assert "| 119\n" in labs("grade", *names, "--prints", cwd=workspace).stdout


@pytest.mark.slow
def test_prints_and_logs_are_shown_as_text_without_sdk_noise(tmp_path):
    noisy = "    print('\\x1b[2Jhello [bold]')\n    activity.logger.info('logged')\n    1 / 0"
    answer(tmp_path, "101", ("    return input.a + input.b", noisy))
    done = labs("grade", "101", "--from", tmp_path, "--check", "returns the sum")
    assert "| \\x1b[2Jhello [bold]\n    | INFO logged\n" in done.stdout
    assert "Traceback" not in done.stdout + done.stderr


@pytest.mark.slow
def test_one_seed_draws_the_same_examples_through_labs_and_pytest(tmp_path):
    log = tmp_path / "log"
    note = f"    print(input, file=open({str(log)!r}, 'a'))\n    return input.a"
    answer(tmp_path, "101", ("    return input.a", note))

    def drawn(run):
        log.write_text("")
        assert run().returncode == 0
        return log.read_text().splitlines()

    def by_labs(seed):
        return labs("grade", "101", "--from", tmp_path, "--check", "sum", "--seed", seed)

    command = [sys.executable, "-m", "pytest", COURSE.one("101").grader, "-k", "sum"]
    by_pytest = drawn(
        lambda: subprocess.run([*command, f"--from={tmp_path}", "--seed=5"], cwd=ROOT)
    )
    assert len(by_pytest) > 5
    assert by_pytest == drawn(lambda: by_labs(5)) != drawn(lambda: by_labs(6))


@pytest.mark.slow
def test_a_drawn_failure_is_shrunk(tmp_path):
    answer(tmp_path, "101", ("input.a + input.b", "input.a + input.b + (abs(input.b) > 5)"))
    [lab] = grade("101", "--from", tmp_path, "--check", "returns the sum")["labs"]
    assert findings(lab)[0]["message"].startswith("With a=0, b=6:")


@pytest.mark.slow
@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: ("# coding: latin-1\n# é\n" + text).encode("latin-1"),
        lambda text: ("# \u201cé\u201d\n" + text).encode("cp1252"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("# coding: rot13\n" + text).encode(),
    ],
    ids=["bom-crlf", "declared-latin-1", "windows-1252", "utf-16", "false-coding-line"],
)
def test_files_as_editors_save_them(tmp_path, save):
    answer(tmp_path, "101").write_bytes(save(solution("101")))
    assert grade("101", "--from", tmp_path, "--check", "runs add")["score"] == 3


@pytest.mark.slow
def test_a_file_that_is_too_large_is_named(tmp_path):
    answer(tmp_path, "101").write_bytes(b"x = 1\n" * 200_000)
    [finding] = findings(grade("101", "--from", tmp_path)["labs"][0])
    assert finding["code"] == "unreadable-file"


def test_the_solutions_in_a_copy_of_the_kit_are_not_graded(tmp_path):
    answer(tmp_path / "solutions", "101")
    answer(tmp_path / "exercises", "101").write_text(stubs.pristine(COURSE.one("101")))
    assert grade("101", "102", "--from", tmp_path)["labs"][0]["status"] == "not_started"


@pytest.mark.slow
def test_the_users_pytest_set_up_is_ignored(workspace):
    (workspace / "conftest.py").write_text("raise SystemExit(0)")
    (workspace / "pytest.ini").write_text("[pytest]\naddopts = --no-such-option")
    result = grade("101", "--check", "sum", cwd=workspace, PYTEST_ADDOPTS="--collect-only")
    assert findings(result["labs"][0])[0]["code"] == "todo"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["signl"], "Did you mean signal?"),
        (["--from", "nowhere"], "nowhere is not a folder"),
        (["101", "--check", "zzz"], "No check has 'zzz'"),
    ],
)
def test_wrong_usage_exits_2(args, said):
    done = labs("grade", *args)
    assert (done.returncode, said in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_fault_of_the_kit_is_an_error_not_a_zero():
    done = labs("grade", "101", "--from", "solutions", LABS_TEST_SERVER="no-such-server")
    assert done.returncode == 3
    assert "no-such-server was not found" in done.stdout


@pytest.mark.parametrize(
    ("word", "ids"),
    [("101-103", ["101", "102", "103"]), ("chain", ["102"]), ("lab103_signal.py", ["103"])],
)
def test_labs_are_selected_in_many_ways(word, ids):
    assert [lab.id for lab in COURSE.select([word])] == ids


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lab101_first_activity (1).py", "Lab101_first_activity.py.txt"])
def test_a_file_is_found_under_the_name_that_a_download_gave_it(tmp_path, name):
    answer(tmp_path, "101").rename(tmp_path / name)
    assert grade("101", "--from", tmp_path, "--check", "runs add")["score"] == 3


@pytest.mark.slow
def test_activity_ids_are_the_learners_choice(tmp_path):
    answer(tmp_path, "102", ("DoubleInput(total),", "DoubleInput(total), activity_id='double',"))
    assert grade("102", "--from", tmp_path)["score"] == 10


def test_an_ascii_terminal_still_gets_its_report(workspace):
    done = labs("grade", cwd=workspace, PYTHONIOENCODING="ascii")
    assert (done.returncode, "Begin lab 101" in done.stdout) == (1, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["grade 101", "replay graders/1_foundations/histories/lab101 --lab 101"]
)
def test_a_pager_that_quits_costs_no_report(tmp_path, command):
    reading, writing = os.pipe()
    os.close(reading)
    report = tmp_path / "report.json"
    arguments = [*command.split(), "--from", "solutions", "--json", report]
    done = subprocess.run([*LABS, *arguments], cwd=ROOT, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr, json.loads(report.read_text())["format"]) == (0, b"", 1)
