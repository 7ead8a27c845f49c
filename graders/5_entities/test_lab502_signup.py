import re
from contextlib import suppress
from typing import Any

from temporalio.client import WorkflowUpdateFailedError, WorkflowUpdateHandle
from temporalio.exceptions import ApplicationError

from durable_labs.judge import (
    ACTIVITIES,
    Definition,
    Failed,
    Lab,
    Mention,
    Option,
    Retries,
    Run,
    activity,
    check,
    expect,
    expect_steps,
    fail,
    promise,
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
REFUSED = ApplicationError("refused", non_retryable=True)
WRONG_CODES = ["0000", "", CODE[:-1], CODE + "0", CODE.upper(), f" {CODE}", f"{CODE}\n", f"0{CODE}"]
ORIGIN = Mention(r"[\w.]+ = .*workflow\.(now|time|info)\("), "A time is worked out here."
OVERDUE = [
    (Mention(r"(continue|break)$"), "The rest of a day's work is skipped here."),
    (Mention(r"(if|while) [^\n]*[<>][^\n]*(\b0\b|now\(|timedelta\()"), "A time is tested here."),
]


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
    with promise(1):
        expect_steps(run, *wanted, among=ACTIVITIES, when=when, fix=fix)


def expect_default_retries(run: Run, name: str) -> None:
    """Its activities of this name have no limit that an outage of two minutes would pass."""
    for step in run.history.of("activity", name):
        expect(
            step.retry_policy == Retries(),
            "wrong-retry-policy",
            f"`{name}` has a retry policy of its own.",
            "Leave out `retry_policy`: the default one outlasts any outage.",
            at=Option(step, "retry_policy"),
            promise=1,
        )
        expect(
            not 0 < step.timeouts.schedule_to_close < 150,
            "gives-up",
            f"`schedule_to_close_timeout` ends the retries of `{name}` after "
            f"{show_duration(step.timeouts.schedule_to_close)}.",
            "Limit each attempt, with `start_to_close_timeout`, and not all of them together.",
            at=Option(step, "schedule_to_close_timeout"),
            promise=1,
        )


async def expect_status(run: Run, when: str, verified: bool, reminders: int) -> None:
    status, due = await run.query("status"), {"verified": verified, "reminders": reminders}
    expect(
        status == due,
        "wrong-status",
        f"{when}, `status` gave {show(status)}, not {due}.",
        "Change the state just after the activity has succeeded, and only read it in the query.",
        at=Definition("status"),
        also=[
            (Mention(rf"self\.[\w.]*{name}\w* \+?= "), f"`{name}` is written here.")
            for name in due
            if not isinstance(status, dict) or status.get(name) != due[name]
        ],
        promise=4,
    )


async def expect_answer(run: Run, update: WorkflowUpdateHandle[Any], which: str, due: str) -> None:
    answer = await run.answer(update)
    expect(
        answer == due,
        "wrong-answer",
        f"{which} answered {show(answer)}, not {due!r}.",
        "Answer 'done' from the call that activated the account, and 'already verified' after it.",
        at=VERIFY,
        also=[(Mention(re.escape(f"return {answer!r}")), "That answer is given here.")],
        promise=6,
    )


async def verify(run: Run, which: str, due: str) -> None:
    try:
        await expect_answer(run, await run.start_update("verify", CODE), which, due)
    except Failed as failure:
        expect(
            "continue as new from an update" not in failure.finding.message,
            "continued-in-handler",
            "`verify` tried to continue as new. The SDK refuses that in an update handler, "
            "whose caller would never get an answer, and fails the workflow task.",
            "Let the handler set state and return. Only `run` may end a run.",
            at=Mention(r"[\w.]*continue_as_new\("),
            promise=6,
        )
        raise


async def expect_rejected(lab: Lab, run: Run, update: WorkflowUpdateHandle[Any], code: str) -> None:
    await lab.settle()
    expect(
        not is_accepted(run, update),
        "not-rejected",
        f"The code is {CODE!r}, but verify({code!r}) was accepted into the history.\n"
        "Even if the handler turns it down, every guess makes the history longer.",
        "Compare the exact code in a validator, whatever the state, and raise there.",
        at=VERIFY,
        also=[(Mention(r"if [^\n]*code"), "The code is tested here.")],
        promise=5,
    )


def is_accepted(run: Run, update: WorkflowUpdateHandle[Any]) -> bool:
    return any(step.id == update.id for step in run.history.of("update"))


async def expect_end(lab: Lab, run: Run, result: str) -> None:
    with promise(2):
        await go_to(lab, run, 3 * DAY - MARGIN)
        await run.parked()
        when = await go_to(lab, run, 3 * DAY + MARGIN)
        expect(
            not run.history.open,
            "wrong-timer",
            f"{when}, the workflow is still waiting here.",
            "End three days after `send_code`, however the time was spent.",
            at=run,
            also=[ORIGIN],
        )
        await run.returns(result)


@check(task=1, points=1, promises=[1, 2, 4])
async def test_reminds_twice_and_reports_its_status(lab: Lab) -> None:
    run = await start(lab)
    for day in (1, 2):
        for offset, sent in ((-MARGIN, day - 1), (MARGIN, day)):
            when = await go_to(lab, run, day * DAY + offset)
            expect_activities(run, when, "send_code", *["remind"] * sent)
            await expect_status(run, when, False, sent)

    await expect_end(lab, run, "expired")
    expect_activities(run, "At the end", "send_code", "remind", "remind")


@check(task=1, points=1, needs=[test_reminds_twice_and_reports_its_status], promises=[1, 2, 3, 4])
async def test_keeps_its_times_when_reminders_are_slow(lab: Lab) -> None:
    lab.fail("send_code", times=SLOW)
    run = await lab.start("SignupWorkflow", SIGNUP)
    await lab.settle()
    expect_default_retries(run, "send_code")
    await run.parked()
    when = await go_to(lab, run, DAY - MARGIN)
    for step in run.history.of("activity", "remind"):
        fail(
            "deadline-drifts",
            f"{when}, the first reminder had begun. `send_code` took two minutes of retries.",
            "Count each deadline from the end of `send_code`, not from the start of the workflow.",
            at=step,
            also=[ORIGIN],
            promise=3,
        )
    for day in (1, 2):
        lab.fail("remind", times=SLOW)
        when = await go_to(lab, run, day * DAY + MARGIN)
        expect_default_retries(run, "remind")
        expect(
            len(run.history.activities) > day,
            "deadline-drifts",
            f"{when}, reminder {day} has not begun. The email before took two minutes of retries.",
            "Count each deadline from the end of `send_code`, and sleep for what is left of it.",
            at=run,
            also=[ORIGIN],
            promise=3,
        )
        await expect_status(run, f"While reminder {day} was being retried", False, day - 1)
        await run.parked()
        await expect_status(run, f"After reminder {day}", False, day)

    await expect_end(lab, run, "expired")


@check(
    task=2,
    points=2,
    needs=[test_reminds_twice_and_reports_its_status],
    examples=[{"day": 0}, {"day": 1}, {"day": 2}],
    promises=[1, 2, 4, 6],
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


@check(task=2, points=1, needs=[test_verifies_once_and_stops_reminding], promises=[5, 6])
async def test_rejects_wrong_codes_without_a_trace(lab: Lab) -> None:
    run = await start(lab)
    for code in WRONG_CODES:
        await expect_rejected(lab, run, await run.start_update("verify", code), code)
    slow = lab.hold("activate")
    right = await run.start_update("verify", CODE)
    await expect_rejected(lab, run, await run.start_update("verify", "1111"), "1111")
    slow.release()
    await expect_answer(run, right, "The right code, after wrong ones,", "done")
    await expect_rejected(lab, run, await run.start_update("verify", "2222"), "2222")


@check(task=2, points=1, needs=[test_verifies_once_and_stops_reminding], promises=[4, 5, 6])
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
            also=[(Mention(r"self\.\w+ = ", within="run"), "This is set too late for it.")],
            promise=5,
        )
    await expect_answer(run, update, "A `verify` that came with the start", "done")
    await expect_status(run, "After a `verify` that came with the start", True, 0)


@check(
    task=3,
    points=2,
    needs=[test_verifies_once_and_stops_reminding],
    examples=[{"first_is_refused": False}, {"first_is_refused": True}],
    promises=[4, 7],
)
async def test_lets_overlapping_calls_take_turns(lab: Lab, first_is_refused: bool) -> None:
    run = await start(lab)
    with promise(7):
        await overlap(lab, run, first_is_refused)


async def overlap(lab: Lab, run: Run, first_is_refused: bool) -> None:
    slow = lab.hold("activate")
    lab.fail("activate", REFUSED, times=first_is_refused)
    updates = [await run.start_update("verify", CODE) for _ in range(3)]
    await lab.settle()
    for step in run.history.of("activity", "activate")[1:]:
        fail(
            "handlers-overlap",
            "A second `verify` came while the first awaited `activate`, and activated again.",
            "Let one call at a time test the state and act on it.",
            at=step,
            also=[(Mention(r"(async with|if|while) ", within="verify"), "It got past this.")],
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
        also=[(Mention("except", within="verify"), "Errors are caught here.")],
    )
    attempts = 2 if first_is_refused else 1
    expect_activities(run, "After three calls", "send_code", *["activate"] * attempts)


@check(
    task=3,
    points=1,
    needs=[test_verifies_once_and_stops_reminding],
    examples=[{"first_is_refused": False}, {"first_is_refused": True}],
    promises=[1, 2, 6],
)
async def test_finishes_a_last_minute_verification(lab: Lab, first_is_refused: bool) -> None:
    run = await start(lab)
    if not first_is_refused:
        await go_to(lab, run, 3 * DAY - MARGIN)
        await expect_answer(
            run, await verify_slowly(lab, run), "A `verify` that outlasted the third day", "done"
        )
        with promise(2):
            await run.returns("verified")
        return

    await fail_across_a_deadline(lab, run, DAY)
    await run.parked()
    when = "After an activation that was still being tried at the end of day 1, and then failed"
    expect_activities(run, when, "send_code", "activate", "remind")
    with promise(2):
        await fail_across_a_deadline(lab, run, 3 * DAY)
        second = await run.start_update("verify", CODE)
        await lab.settle()
        # Time is up, so it may be turned away. Once accepted, it must be seen through.
        accepted = is_accepted(run, second)
        if accepted:
            await expect_answer(run, second, "A `verify` that waited behind a failing one", "done")
        await run.returns("verified" if accepted else "expired")


async def verify_slowly(lab: Lab, run: Run) -> WorkflowUpdateHandle[Any]:
    lab.fail("activate", times=SLOW)
    update = await run.start_update("verify", CODE)
    await lab.settle()
    expect_default_retries(run, "activate")
    return update


async def fail_across_a_deadline(lab: Lab, run: Run, deadline: float) -> None:
    """Go to just after the deadline, with an activation under way that will fail for good."""
    await go_to(lab, run, deadline - MARGIN)
    await verify_slowly(lab, run)
    lab.fail("activate", REFUSED)
    await go_to(lab, run, deadline + MARGIN)


@check(
    task=3,
    points=1,
    replays=True,
    restarts=True,
    examples=[{"verified": True}, {"verified": False}],
    promises=[1, 2, 3, 8],
)
async def test_survives_a_crash_and_replays(lab: Lab, verified: bool) -> None:
    if verified:
        with promise(8):
            await lab.replay_recorded()
    run = await start(lab)
    if verified:
        await verify(run, "The first `verify`", "done")
        await lab.worker.crash()
        await verify(run, "After a crash, the second `verify`", "already verified")

    await go_to(lab, run, DAY - MARGIN)
    await lab.worker.stop()
    await go_to(lab, run, 2.5 * DAY)
    with promise(3):
        await lab.worker.start()
        await go_to(lab, run, 2.5 * DAY + MARGIN)
    if not verified:
        when = "After the workers were down from before day 1 until after day 2"
        try:
            expect_activities(run, when, "send_code", "remind", "remind")
        except Failed as failure:
            failure.also = OVERDUE
            raise

    await expect_end(lab, run, "verified" if verified else "expired")
    with promise(8):
        await lab.replay()


@recording("waiting")
async def waiting(lab: Lab) -> Run:
    return await start(lab)
