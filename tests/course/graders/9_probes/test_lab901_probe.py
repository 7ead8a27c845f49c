from itertools import pairwise

import pytest
from temporalio.client import WorkflowUpdateFailedError

from durable_labs.judge import check
from durable_labs.services import mail


@check(task=1, points=1)
async def test_retries_are_spaced_by_their_policy(lab):
    lab.fail(mail.send, times=4)
    run = await lab.start("Sender", {})
    await run.returns("sent")
    times = [call.time for call in lab.calls(mail.send)]
    assert [int(b - a + 0.1) for a, b in pairwise(times)] == [1, 2, 4, 8]
    assert len(lab.state(mail.Outbox).sent) == 1


@check(task=1, points=1)
async def test_a_lost_reply_takes_effect(lab):
    lab.lose_reply(mail.send)
    await (await lab.start("Sender", {})).returns("sent")
    assert len(lab.state(mail.Outbox).sent) == 2


@check(task=1, points=1)
async def test_held_attempts_time_out(lab):
    lab.hold(mail.send)
    run = await lab.start("Sender", {"attempts": 3})
    await run.returns("Timeout")
    assert len(lab.calls(mail.send)) == 3


@check(task=1, points=1, examples=[{"held": True}, {"held": False}])
async def test_an_overall_timeout_ends_the_retries(lab, held):
    lab.hold(mail.send) if held else lab.fail(mail.send, times=99)
    run = await lab.start("Sender", {"attempt": 30, "overall": 100})
    assert await run.result() != "sent"
    assert 60 < run.history.workflow.ended - run.history.workflow.began < 130


@check(task=1, points=1)
async def test_a_released_call_goes_on(lab):
    held = lab.hold(mail.send)
    run = await lab.start("Sender", {})
    await run.parked()
    await lab.sleep(20)
    assert len(held.held) == 1
    held.release()
    await run.returns("sent")
    assert run.history.activities[0].attempts == 1


@check(task=1, points=1)
async def test_time_skips_after_locks_have_leaked(lab):
    lab.hold(mail.send)
    run = await lab.start("Leaker", True)
    await run.returns("woke")
    assert [h.workflow.status for h in run.histories] == ["continued as new", "completed"]


@check(task=1, points=1, restarts=True)
async def test_children_outlive_a_crash(lab):
    run = await lab.start("Parent")
    await run.parked()
    await lab.worker.stop()
    await lab.sleep(4000)
    await lab.worker.start()
    await run.returns(["woke", "woke"])
    await lab.replay()


@check(task=1, points=1)
async def test_updates_and_queries_reach_a_run_that_a_client_started(lab):
    run = lab.run(await lab.call("start_counter", lab.client))
    assert await run.update("add", 3) == 3
    with pytest.raises(WorkflowUpdateFailedError):
        await run.update("add", -1)
    assert await run.query("current") == 3
    assert await run.update("add", 7) == 10
    await run.returns(None)


@check(task=1, points=1)
async def test_an_activity_completes_from_outside(lab):
    run = await lab.start("Delegator")
    await run.parked()
    await lab.sleep(3600)
    activity = run.history.activities[0]
    handle = lab.client.get_async_activity_handle(
        workflow_id=run.id, run_id=activity.run_id, activity_id=activity.id
    )
    await handle.complete(None)
    await run.returns(None)


@check(task=1, points=1, restarts=True)
async def test_a_wedged_run_recovers(lab):
    run = await lab.start("Waiter")
    await run.parked()
    await lab.worker.deploy("broken_waiter.py", broken=True)
    await run.signal("wake")
    assert "broken" in await run.wedged()
    await lab.worker.deploy()
    await run.returns("fixed")


@check(task=1, points=1)
async def test_cron_fires_again_and_again(lab):
    run = await lab.start("Sender", {}, cron_schedule="* * * * *")
    await lab.until(lambda: len(lab.calls(mail.send)) == 3, "three firings")
    assert len(run.histories) == 4


COUNTERS = [{"name": "count"}, {"name": "count_in_a_thread"}]


@check(task=1, points=1, examples=COUNTERS, restarts=True)
async def test_an_activity_resumes_from_its_last_heartbeat(lab, name):
    run = await lab.start("Beater", name)
    await lab.until(lambda: len(lab.calls(mail.send)) == 4, "four emails")
    await lab.worker.crash()
    await run.returns(None)
    assert [email.subject for email in lab.state(mail.Outbox).sent] == list("0123456789")


@check(task=1, points=1, examples=COUNTERS)
async def test_the_next_heartbeat_brings_a_cancellation(lab, name):
    run = await lab.start("Beater", name)
    await lab.until(lambda: len(lab.calls(mail.send)) == 4, "four emails")
    await run.cancel()
    assert (await run.closed()).status == "cancelled"
    assert len(lab.calls(mail.send)) == 5


sent_in_each_crash = []


@check(task=1, points=1, crashes=True)
async def test_a_crash_at_each_point_is_survived(lab):
    await (await lab.start("Sender", {})).returns("sent")
    await (await lab.start("Leaker", False, id="sleeper")).returns("woke")
    sent_in_each_crash.append((len(lab.calls(mail.send)), bool(lab.processes.skipper.workers.dead)))


@check(task=1, points=1)
async def test_those_crashes_were_in_the_activity_and_on_the_timer(lab):
    assert sent_in_each_crash == [(2, True), (1, True), (1, False)]


PAUSES = [
    *("wait_for", "timeout", "call_later", "a deadline", "a generator", "real work"),
    *("a connection", "two sleeps", "a thread's sleep", "an event", "cancellation"),
]


@check(task=1, points=1, examples=[{"kind": kind} for kind in PAUSES])
async def test_every_kind_of_pause_follows_the_clock(lab, kind):
    run = await lab.start("Pauser", kind)
    await lab.sleep(90)
    assert len(lab.calls(mail.send)) == 2
    await run.returns(None)
    times = [call.time for call in lab.calls(mail.send)]
    assert all(59 < later - earlier < 70 for earlier, later in pairwise(times))


@check(task=1, points=1)
async def test_an_activity_may_be_named_like_a_service(lab):
    await lab.activity("mail.send")
    assert [call.arguments["subject"] for call in lab.calls(mail.send)] == ["Hello"]
