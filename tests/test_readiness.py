"""Whether anything can move without the clock, at each point of recorded runs."""

import math
from concurrent.futures import Future

import pytest
from recorded import pending, recorded
from temporalio.api.enums.v1 import PendingActivityState

from durable_labs.judge.failure import Failed, RetryScenario
from durable_labs.judge.faults import OutsideWorld, Wait
from durable_labs.judge.timing.readiness import Readiness, Workers
from durable_labs.protocol.messages import Attempt

NEVER = math.inf
CANCELLING = PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED


def look(history, activity=None, waits=None, workers=None, after=0.5):
    """Whether it can move, whether it needs time, its idle locks, and when it is next due.

    Times are in seconds after the last event. `waits` is when the activity's wait ends.
    """
    last = history.events[-1].event_time.ToNanoseconds() / 1e9
    world, infos = OutsideWorld(lambda: last + after, lambda: None, 100), []
    if activity is not None:
        step = history.activities[-1]
        infos = [pending(step, **activity)]
    if waits:
        attempt = Attempt(step.run_id, step.id, infos[0].attempt)
        world.running[attempt] = "worker-1", None
        world._waits.append(Wait(attempt, last + waits, Future()))
    workers = workers or Workers({"labs"})
    workers.dead = {name: last + time for name, time in workers.dead.items()}
    it = Readiness(world, workers, {history.run_id: history}, last + after)
    it.add_run(history, infos)
    it.add_world()
    return it.runnable, it.needs_time, it.idle_locks, round(it.deadline - last, 1)


def killed(after):
    return Workers({"labs"}, dead={"worker-1": after})


@pytest.mark.parametrize(
    ("events", "situation", "expected"),
    [
        pytest.param(2, {}, (True, False, 0, NEVER), id="a task is queued"),
        pytest.param(2, {"workers": Workers()}, (False, False, 1, NEVER), id="no worker is up"),
        pytest.param(3, {}, (True, False, 0, NEVER), id="a task is running"),
        pytest.param(3, {"workers": killed(0.1)}, (False, True, 1, 10), id="its worker died"),
        pytest.param(5, {}, (True, False, 0, NEVER), id="an activity ended between two reads"),
        pytest.param(5, {"activity": {}}, (True, False, 0, NEVER), id="an activity is queued"),
        pytest.param(5, {"activity": {"started": 0}}, (True, False, 1, 10), id="it is running"),
        pytest.param(
            5, {"activity": {"started": 0}, "waits": NEVER}, (False, False, 1, 10), id="it is held"
        ),
        pytest.param(
            5, {"activity": {"started": 0}, "waits": 3}, (False, True, 1, 3), id="it sleeps"
        ),
        pytest.param(
            5,
            {"activity": {"started": 0, "state": CANCELLING}, "waits": NEVER},
            (False, False, 1, NEVER),
            id="a cancelled activity never times out",
        ),
        pytest.param(
            5,
            {"activity": {"started": 0}, "workers": killed(0.1)},
            (False, True, 1, 10),
            id="an activity's worker died",
        ),
        pytest.param(
            5,
            {"activity": {"attempt": 4, "started": 0, "failed": 0.2}},
            (False, True, 0, 4.2),
            id="a retry is backing off",
        ),
        pytest.param(
            5,
            {"activity": {"attempt": 2, "started": 0, "failed": 0.2}, "after": 2},
            (True, False, 0, NEVER),
            id="a retry is due",
        ),
        pytest.param(17, {}, (False, False, 0, 3600), id="it is parked on a timer"),
    ],
)
def test_a_run_of_lab_103(events, situation, expected):
    assert look(recorded("103", "parked", events), **situation) == expected


def test_a_closed_run_needs_nothing():
    assert look(recorded("103", "no_signal")) == (False, False, 0, NEVER)


def test_a_heartbeat_moves_the_deadline():
    history = recorded("207", "imported", 5)
    assert look(history, {"started": 0, "beat": 2}, waits=NEVER) == (False, False, 1, 7)


def test_a_task_that_a_dead_workers_last_poll_took_voids_the_scenario():
    with pytest.raises(RetryScenario, match="dead worker"):
        look(recorded("103", "parked", 3), workers=killed(-0.1))


def test_a_retry_after_the_overall_deadline_voids_the_scenario():
    history = recorded("103", "parked", 5)
    history.activities[0].attributes.schedule_to_close_timeout.FromSeconds(10)
    assert look(history, {"attempt": 2, "started": 0, "failed": 8}) == (False, True, 0, 9)
    with pytest.raises(RetryScenario, match="schedule-to-close"):
        look(history, {"attempt": 2, "started": 0, "failed": 10})


def test_a_queue_that_no_worker_polls_is_a_finding():
    with pytest.raises(Failed, match="which no worker polls"):
        look(recorded("103", "parked", 2), workers=Workers({"another"}))
