"""What is taken for a hang, and which step is blamed, on recorded runs."""

import pytest
from recorded import pending, recorded
from temporalio.api.failure.v1 import ApplicationFailureInfo, Failure

from durable_labs.judge.budget import Budget
from durable_labs.judge.diagnosis import hangs
from durable_labs.judge.failure import Failed


def failure(kind, message="it broke"):
    return Failure(message=message, application_failure_info=ApplicationFailureInfo(type=kind))


def raised_by(look, *arguments):
    try:
        look(*arguments)
    except Failed as failed:
        return failed.finding.code, failed.at.kind
    return None


@pytest.mark.parametrize(
    ("attempt", "error", "expected"),
    [
        (2, failure("Unavailable"), None),
        (10, failure("Unavailable"), None),
        (11, failure("Unavailable"), ("endless-retries", "activity")),
        (2, failure("NotImplementedError"), ("todo", "activity")),
        (2, failure("ModuleNotFoundError"), ("import-error", "activity")),
        (2, failure("TimeoutError", ""), None),
    ],
)
def test_an_activity_that_is_being_retried(attempt, error, expected):
    history = recorded("103", "parked", 5)
    info = pending(history.activities[0], attempt, last_failure=error)
    assert raised_by(hangs.raise_if_retried_for_ever, history, [info], Budget()) == expected


@pytest.mark.parametrize(
    ("lab", "name", "budget", "expected"),
    [
        ("103", "parked", Budget(), None),
        ("103", "parked", Budget(events=16), ("endless-history", "timer")),
        ("103", "parked", Budget(runs=0), ("endless-runs", "workflow")),
        ("304", "one_child", Budget(runs=0), ("too-many-children", "child")),
    ],
)
def test_a_run_against_its_budget(lab, name, budget, expected):
    history = recorded(lab, name)
    assert raised_by(hangs.raise_if_endless, {history.run_id: history}, budget) == expected


@pytest.mark.parametrize(
    ("error", "told_of", "expected"),
    [
        (None, None, None),
        (failure("KeyError"), None, ("task-failure", "workflow")),
        (failure("NotImplementedError"), None, ("todo", "workflow")),
        (failure("KeyError"), {}, None),
    ],
    ids=["no failure", "an exception", "a stub", "a worker that is meant to be broken"],
)
def test_a_run_whose_task_failed(error, told_of, expected):
    history = recorded("103", "parked")
    history.task_failure = error
    assert raised_by(hangs.raise_if_wedged, history, told_of) == expected


@pytest.mark.parametrize(("kind", "is_blamed"), [("NameError", True), ("Unavailable", False)])
def test_an_activitys_error_that_the_workflow_caught(kind, is_blamed):
    history = recorded("103", "parked")
    history.activities[1].failure = failure(kind)
    found = hangs.swallowed_coding_error([history])
    assert (found and found.at) == (history.activities[1] if is_blamed else None)
