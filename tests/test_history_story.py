"""`labs history` in a terminal, and the failing runs that `labs grade` saves for it."""

import json
import re
import shlex

import pytest
import showcase
from kit import COURSE, answer, findings, grade, labs
from temporalio.api.common.v1 import Payload
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import WorkflowHistory

from durable_labs.history.files import read_histories
from durable_labs.history.packing import as_evidence
from durable_labs.history.standing import standing
from durable_labs.history.steps import History
from durable_labs.history.summary import Summary
from durable_labs.history.values import show_payloads, show_roughly
from durable_labs.model.finding import Evidence, Finding
from durable_labs.model.records import from_json, to_json
from durable_labs.model.result import CheckResult, LabResult, Result
from durable_labs.report.histories import save_histories
from durable_labs.report.text import finding_lines

COMPLETED = COURSE.one("101").histories / "completed.json"
WEDGED = COURSE.one("106").histories / "wedged.json"


@pytest.fixture
def order(dev_server, tmp_path):
    (tmp_path / "order.json").write_text(showcase.recorded(dev_server))
    return tmp_path / "order.json"


def told(*args, **options):
    done = labs("history", *args, **{"COLUMNS": "300"} | options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_story_has_values_retries_and_what_it_waits_for(order):
    story = told(order)
    for line in [
        "Order: running",
        "✓ activity pack('cup') → 'cup packed' in ",
        "on attempt 3; the one before failed: Breakage: it broke",
        "✓ child Invoice(21) [",
        "✗ activity refuse(as at event 1) failed after ",
        "✓ local activity pack → 'card packed'",
        "✓ update rename('gift') → 'GIFT'",
        "Running, and waiting for:\n  timer 1h, due at ",
    ]:
        assert line in story


@pytest.mark.parametrize("view", [[], ["--events"]], ids=["story", "events"])
def test_payload_text_stays_text_within_80_columns(order, view):
    text = told(order, *view, COLUMNS="80")
    assert "[red]\\x1b[2J\\u202e\\nforged" in text
    assert not re.search("[\x1b\u202e]|^forged", text, re.MULTILINE)
    assert max(map(len, text.splitlines())) <= 80


def test_a_wedged_run_says_why():
    [history] = read_histories(WEDGED)
    first, why, *_ = standing(history)
    assert re.fullmatch(r"Wedged: its workflow task failed at event \d+\.", first)
    assert why.startswith("  Nondeterminism error: ")


@pytest.mark.parametrize(
    ("events", "said"),
    [
        (2, "a worker on task queue"),
        (3, "a worker to finish"),
        (4, "a signal or an update"),
        (5, "activity add({"),
        (11, "Completed after "),
    ],
)
def test_each_moment_of_a_run_has_its_standing(events, said):
    [history] = read_histories(COMPLETED)
    assert said in standing(History("id", history.events[:events]))[-1]


@pytest.mark.parametrize("word", ["started", "TaskStarted", "task_started"])
def test_events_are_filtered_by_type(word):
    listed = re.findall(r"^ +\d+ .* (\w+)$", told(COMPLETED, "--type", word), re.MULTILINE)
    assert listed[-3:] == ["WorkflowTaskStarted", "ActivityTaskStarted", "WorkflowTaskStarted"]
    assert len(listed) == 3 + (word == "started")


def test_a_long_story_is_folded_around_the_marked_event(tmp_path):
    (path := tmp_path / "long.json").write_text(showcase.batches(10, 20))
    short = told(path, "--mark", 302)
    assert len(short.splitlines()) < 50
    assert re.search(r"^→ +302 ", short, re.MULTILINE)
    folded = sum(map(int, re.findall(r"(\d+) more steps", short)))
    assert short.count("send()") + folded == told(path, "--all").count("send()") == 200


def test_json_is_the_standard_form_and_losses_are_named(tmp_path):
    events = json.loads(COMPLETED.read_text())["events"]
    events[1]["workflowTaskScheduledEventAttributes"]["obsoleteField"] = 1
    (path := tmp_path / "odd.json").write_text(json.dumps(events[::-1]))
    done = labs("history", path, "--json", "-")
    expected = WorkflowHistory.from_json("", COMPLETED.read_text())
    assert WorkflowHistory.from_json("", done.stdout) == expected
    assert "obsoleteField" in done.stderr
    assert "obsoleteField" in told(path)


def test_every_history_of_a_file_is_told_and_written(tmp_path):
    (path := tmp_path / "two.json").write_text(f"[{COMPLETED.read_text()},{WEDGED.read_text()}]")
    story = told(path, "--json", tmp_path / "out.json")
    assert re.findall(r"^\w+: (\w+)$", story, re.MULTILINE) == ["completed", "wedged"]
    assert len(read_histories(tmp_path / "out.json")) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["missing.json"], "missing.json"),
        (["run.json", "--type", "TimerFird"], "Did you mean TimerFired?"),
        (["run.json", "--mark", "99"], "has no event 99"),
        (["run.json", "--html", "./run.json"], "is the history itself"),
    ],
)
def test_wrong_usage_gets_one_line_and_loses_nothing(tmp_path, args, said):
    (tmp_path / "run.json").write_text(COMPLETED.read_text())
    done = labs("history", *args, cwd=tmp_path)
    assert (done.returncode, said in done.stderr, done.stderr.count("\n")) == (2, True, 1)
    assert (tmp_path / "run.json").read_text() == COMPLETED.read_text()


def test_a_reset_is_not_told_as_a_failure():
    [history] = read_histories(COMPLETED)
    body = {"cause": "WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW", "failure": {"message": "why"}}
    reset = HistoryEvent(event_id=4, workflow_task_failed_event_attributes=body)
    story = Summary(History("id", [*history.events[:3], reset]))
    assert (story.status, str(story.rows[-1])) == ("running", "workflow task reset: why")


def test_values_and_times_in_words():
    secret = Payload(metadata={"encoding": b"binary/encrypted"}, data=b"x" * 1200)
    spaced = Payload(metadata={"encoding": b"json/plain"}, data=b'"a  b"')
    assert show_payloads([secret, spaced]) == "<binary/encrypted, 1,200 bytes>, 'a  b'"
    lengths = [0.012, 0.9999, 59.999, 3600.05, 180_061]
    assert list(map(show_roughly, lengths)) == ["12ms", "1s", "1m", "1h", "2d 2h"]


@pytest.mark.slow
def test_a_failing_run_is_saved_where_the_message_says(workspace):
    wrong = answer(workspace / "wrong", "103", ("self.value is not None", "self.value"))
    graded = labs("grade", "103", "--from", "wrong", "--check", "subtracts", cwd=workspace)
    [command] = re.findall(r"See the run: labs history (.*)", graded.stdout)
    file, *mark = shlex.split(command)
    assert file == ".labs/histories/lab103-check1.json"
    assert re.search(r"^→.* signal submit\(0\)$", told(file, *mark, cwd=workspace), re.MULTILINE)
    replayed = labs("replay", file, "--code", wrong, "--json", "-", cwd=workspace)
    assert [history["verdict"] for history in json.loads(replayed.stdout)["histories"]] == ["ok"]


@pytest.mark.slow
def test_nondeterminism_marks_the_event_that_its_table_does(workspace):
    answer(workspace / "wrong", "106", ('if workflow.patched("double-twice")', "if True"))
    [lab] = grade("106", "--from", "wrong", "--check", "gets wedged", cwd=workspace)["labs"]
    [finding] = findings(lab)
    assert re.search(rf"✗ +{finding['evidence']['event_id']}  timer 1h", finding["message"])


@pytest.mark.slow
def test_a_workspace_that_cannot_hold_the_run_still_gets_its_grade(workspace):
    (workspace / ".labs").write_text("not a folder")
    answer(workspace / "wrong", "103", ("self.value is not None", "self.value"))
    [lab] = grade("103", "--from", "wrong", "--check", "subtracts", cwd=workspace)["labs"]
    assert (lab["status"], findings(lab)[0]["evidence"]["file"]) == ("failed", None)


def test_a_result_carries_its_runs_to_any_folder(tmp_path):
    [history] = read_histories(WEDGED)
    finding = Finding("x", "Wrong.", "Fix it.", evidence=as_evidence(history, 17))
    check = CheckResult("works", 1, "failed", 0, 1, finding)
    result = Result(0, [LabResult("106", "Lab", "lab.py", "failed", [check])])
    assert len(json.dumps(result.as_report())) < 1000
    sent = from_json(json.loads(json.dumps(to_json(result))), Result)
    saved = save_histories(sent, tmp_path / "runs", relative_to=tmp_path)
    assert saved.labs[0].checks[0].finding.evidence.file == "runs/run.json"
    assert read_histories(tmp_path / "runs/run.json")[0].events == history.events


def test_the_saved_run_is_named_within_the_15_lines():
    evidence = Evidence("id", 5, file="my labs/run.json")
    lines = finding_lines(Finding("x", "word " * 5000, "Fix it.", "lab.py", 1, "code", evidence))
    assert (len(lines), lines[-1]) == (15, "See the run: labs history 'my labs/run.json' --mark 5")
