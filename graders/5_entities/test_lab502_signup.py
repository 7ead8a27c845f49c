from contextlib import suppress
from typing import Any

from temporalio.client import WorkflowUpdateFailedError, WorkflowUpdateHandle
from temporalio.exceptions import ApplicationError

from durable_labs.judge import (
    ACTIVITIES,
    Definition,
    Lab,
    Run,
    activity,
    check,
    expect,
    expect_steps,
    fail,
    recording,
    show,
    show_duration,
)

DAY = 86400
MARGIN = 45
SLOW = 7
"""Failures in a row whose retries take two minutes."""
CODE = "4711x"
SIGNUP = {"email": "ada@example.com", "code": CODE}
VERIFY = Definition("verify")


async def start(lab: Lab) -> Run:
    run = await lab.start("SignupWorkflow", SIGNUP)
    await run.parked()
    expect_activities(run, "At the start", "send_code")
    return run


async def go_to(lab: Lab, run: Run, seconds: float) -> str:
    await lab.sleep_until(run.history.activities[0].end_time + seconds)
    return f"{show_duration(seconds)} after the code was sent"


def expect_activities(run: Run, when: str, *names: str) -> None:
    wanted = [activity(name, SIGNUP, awaited=False) for name in names]
    fix = "Remind after the first and second day, while unverified. Activate once, in `verify`."
    expect_steps(run, *wanted, among=ACTIVITIES, when=when, fix=fix)


async def expect_status(run: Run, when: str, verified: bool, reminders: int) -> None:
    status, due = await run.query("status"), {"verified": verified, "reminders": reminders}
    expect(
        status == due,
        "wrong-status",
        f"{when}, `status` gave {show(status)}, not {due}.",
        "Change the state just after the activity has succeeded, and only read it in the query.",
        at=Definition("status"),
    )


async def expect_answer(run: Run, update: WorkflowUpdateHandle[Any], which: str, due: str) -> None:
    answer = await run.answer(update)
    expect(
        answer == due,
        "wrong-answer",
        f"{which} answered {show(answer)}, not {due!r}.",
        "Answer 'done' from the call that activated the account, and 'already verified' after it.",
        at=VERIFY,
    )


async def verify(run: Run, which: str, due: str) -> None:
    await expect_answer(run, await run.start_update("verify", CODE), which, due)


async def expect_end(lab: Lab, run: Run, result: str) -> None:
    await go_to(lab, run, 3 * DAY - MARGIN)
    await run.parked()
    when = await go_to(lab, run, 3 * DAY + MARGIN)
    expect(
        not run.history.open,
        "wrong-timer",
        f"{when}, the workflow is still waiting here.",
        "End three days after `send_code`, however the time was spent.",
        at=run,
    )
    await run.returns(result)


@check(task=1, points=1)
async def test_reminds_twice_and_reports_its_status(lab: Lab) -> None:
    run = await start(lab)
    for day in (1, 2):
        for offset, sent in ((-MARGIN, day - 1), (MARGIN, day)):
            when = await go_to(lab, run, day * DAY + offset)
            expect_activities(run, when, "send_code", *["remind"] * sent)
            await expect_status(run, when, False, sent)

    await expect_end(lab, run, "expired")
    expect_activities(run, "At the end", "send_code", "remind", "remind")


@check(task=1, points=1, needs=[test_reminds_twice_and_reports_its_status])
async def test_keeps_its_times_when_reminders_are_slow(lab: Lab) -> None:
    run = await start(lab)
    for day in (1, 2):
        lab.fail("remind", times=SLOW)
        when = await go_to(lab, run, day * DAY + MARGIN)
        expect(
            len(run.history.activities) > day,
            "deadline-drifts",
            f"{when}, the second reminder has not begun. The first took two minutes of retries.",
            "Count each deadline from the end of `send_code`, and sleep for what is left of it.",
            at=run,
        )
        await expect_status(run, f"While reminder {day} was being retried", False, day - 1)
        await run.parked()
        await expect_status(run, f"After reminder {day}", False, day)

    await expect_end(lab, run, "expired")


@check(
    task=2,
    points=2,
    needs=[test_reminds_twice_and_reports_its_status],
    examples=[{"day": 0}, {"day": 1}],
)
async def test_verifies_once_and_stops_reminding(lab: Lab, day: int) -> None:
    run = await start(lab)
    await go_to(lab, run, (day + 0.5) * DAY)
    names = ["send_code", *["remind"] * day, "activate"]
    await verify(run, "The first `verify`", "done")
    expect_activities(run, "After `verify`", *names)
    await run.parked()
    await expect_status(run, "After `verify`", True, day)
    await verify(run, "The second `verify`", "already verified")

    await expect_end(lab, run, "verified")
    expect_activities(run, "At the end", *names)


@check(task=2, points=1, needs=[test_verifies_once_and_stops_reminding])
async def test_rejects_wrong_codes_without_a_trace(lab: Lab) -> None:
    run = await start(lab)
    for codes in (["0000", "", CODE[:-1], CODE + "0", CODE.upper(), "9999"], ["0000"]):
        for code in codes:
            update = await run.start_update("verify", code)
            await lab.settle()
            expect(
                all(step.id != update.id for step in run.history.of("update")),
                "not-rejected",
                f"The code is {CODE!r}, but verify({code!r}) was accepted into the history.\n"
                "Even if the handler turns it down, every guess makes the history longer.",
                "Compare the code in a validator, and raise there.",
                at=VERIFY,
            )
        await run.answer(await run.start_update("verify", CODE))


@check(task=2, points=1, needs=[test_verifies_once_and_stops_reminding])
async def test_takes_a_code_that_comes_with_the_start(lab: Lab) -> None:
    await lab.worker.require("SignupWorkflow")
    run = lab.run("run")
    update = await run.update_with_start("SignupWorkflow", [SIGNUP], "verify", CODE)
    try:
        await run.update_result(update)
    except WorkflowUpdateFailedError as error:
        fail(
            "early-update-lost",
            f"The right code came with the start, and `verify` failed: {error.cause}\n"
            "A validator and its handler can run before `run` begins.",
            "Set up all state in `__init__`. Under @workflow.init it gets the workflow's input.",
            at=VERIFY,
        )
    await expect_answer(run, update, "A `verify` that came with the start", "done")
    await expect_status(run, "After a `verify` that came with the start", True, 0)


@check(
    task=3,
    points=2,
    needs=[test_verifies_once_and_stops_reminding],
    examples=[{"first_is_refused": False}, {"first_is_refused": True}],
)
async def test_lets_overlapping_calls_take_turns(lab: Lab, first_is_refused: bool) -> None:
    run = await start(lab)
    slow = lab.hold("activate")
    lab.fail("activate", ApplicationError("refused", non_retryable=True), times=first_is_refused)
    updates = [await run.start_update("verify", CODE) for _ in range(3)]
    await lab.settle()
    for step in run.history.of("activity", "activate")[1:]:
        fail(
            "handlers-overlap",
            "A second `verify` came while the first awaited `activate`, and activated again.",
            "Let one call at a time test the state and act on it.",
            at=step,
        )
    expect(
        all(step.pending for step in run.history.of("update")),
        "answered-early",
        "A `verify` was answered while `activate` was still running, and could yet fail.",
        "Make each call wait for the activation's outcome.",
        at=VERIFY,
    )
    await expect_status(run, "While `activate` was running", False, 0)
    slow.release()

    answers = ["an error"] * len(updates)
    for index, update in enumerate(updates):
        with suppress(WorkflowUpdateFailedError):
            answers[index] = await run.update_result(update)
    expect(
        answers.count("done") < 2,
        "handlers-overlap",
        f"Three overlapping calls gave {show(answers)}: more than one activated the account.\n"
        "Calls that wait for the same thing all wake together.",
        "Use a lock, or test the condition again after each wait.",
        at=VERIFY,
    )
    due = ["done", "already verified", "already verified"]
    if first_is_refused:
        due.insert(0, "an error")
    expect(
        sorted(answers, key=str) == sorted(due[:3]),
        "wrong-answer",
        f"Three overlapping calls gave {show(answers)}, not {due[:3]}.",
        "Let a failed activation fail its own update, and leave the user unverified for the next.",
        at=VERIFY,
    )
    attempts = 2 if first_is_refused else 1
    expect_activities(run, "After three calls", "send_code", *["activate"] * attempts)


@check(task=3, points=1, needs=[test_verifies_once_and_stops_reminding])
async def test_finishes_a_last_minute_verification(lab: Lab) -> None:
    run = await start(lab)
    await go_to(lab, run, 3 * DAY - MARGIN)
    lab.fail("activate", times=SLOW)
    await verify(run, "A `verify` that outlasted the third day", "done")

    await run.returns("verified")


@check(task=3, points=1, replays=True, restarts=True)
async def test_survives_a_crash_and_replays(lab: Lab) -> None:
    await lab.replay_recorded()
    run = await start(lab)
    await verify(run, "The first `verify`", "done")
    await lab.worker.crash()
    await verify(run, "After a crash, the second `verify`", "already verified")

    await go_to(lab, run, DAY - MARGIN)
    await lab.worker.stop()
    await go_to(lab, run, 2.5 * DAY)
    await lab.worker.start()

    await expect_end(lab, run, "verified")
    await lab.replay()


@recording("waiting")
async def waiting(lab: Lab) -> Run:
    return await start(lab)
