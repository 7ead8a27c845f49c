from lab20x_options import expect_default_retries, expect_timeouts
from temporalio.exceptions import ApplicationError

from durable_labs.judge import (
    Definition,
    Lab,
    Mention,
    Run,
    Step,
    activity,
    check,
    expect,
    expect_steps,
    promise,
    recording,
    replay_check,
)

QUICK, PATIENT = "QuickQuoteWorkflow", "PatientQuoteWorkflow"
PARCEL = {"kilograms": 2, "delay": 0}
ERROR_TYPE = "CarrierTimeoutError"
MISLEADING = "Label printer: gateway timeout, it timed out"
DEEPER_CAUSE = "connection reset by peer"
WORDING = Definition("no_quote"), "The reason is worded here."
CLASS_TEST = Mention(r"isinstance\(.*Timeout"), "A timeout is recognised here."
DESCENT = Mention(r"while [^\n]*cause|[\w.]*cause_*\._*cause"), "The causes are followed here."
AS_TEXT = Mention(r"f['\"]no quote: \{|str\("), "The error is turned into text here."


def refusal(message: str, *, permanent: bool) -> ApplicationError:
    """An error that is hard to read: it is named like a timeout, and has a cause of its own."""
    error = ApplicationError(message, type=ERROR_TYPE, non_retryable=permanent)
    error.__cause__ = ConnectionResetError(DEEPER_CAUSE)
    return error


async def ask(lab: Lab, workflow: str, **changes: int) -> tuple[Run, Step]:
    parcel = PARCEL | changes
    run = await lab.start(workflow, parcel, id="quote")
    await lab.settle()
    [step] = expect_steps(run, activity("get_quote", parcel))
    return run, step


async def expect_reason(run: Run, reason: str) -> None:
    failure = (await run.closed()).failure
    expect(
        not (failure and failure.HasField("activity_failure_info")),
        "error-not-caught",
        f"The activity's error failed the workflow, which should return 'no quote: {reason}'.\n"
        "Whatever went wrong, this `await` raises an ActivityError, with the rest in its cause.",
        "Catch that error, and look inside it.",
        at=run.history.activities[0],
    )
    result = await run.result()
    expect(
        "activity task" not in str(result).lower(),
        "wrapper-reported",
        f"The workflow returned {result!r}, not 'no quote: {reason}'.\n"
        "That is the text of the ActivityError, which reads alike whatever went wrong.",
        "Report the error's cause.",
        at=run,
        also=[AS_TEXT, WORDING],
    )
    expect(
        reason != "timed out" or "timeout" not in str(result).lower(),
        "timeout-unrecognised",
        f"The workflow returned {result!r}, not 'no quote: timed out'.\n"
        "That is the server's own wording for a timeout, which differs between servers.",
        "Test the cause's class. It is temporalio's TimeoutError, not Python's built-in one.",
        at=run,
        also=[CLASS_TEST, WORDING],
    )
    expect(
        reason == "timed out" or result != "no quote: timed out",
        "mistaken-for-timeout",
        f"The carrier raised an error in good time, saying {reason!r}.\n"
        "The workflow took it for a timeout. An error's text and type name can say anything.",
        "Test the class of the error's own `cause`, and not any text.",
        at=run,
        also=[CLASS_TEST, WORDING],
    )
    expect(
        DEEPER_CAUSE not in str(result),
        "wrong-result",
        f"The workflow returned {result!r}, not 'no quote: {reason}'.\n"
        "The carrier's error has a cause of its own, and that was reported.",
        "Go one level down from the ActivityError, and no further.",
        at=run,
        also=[DESCENT, WORDING],
    )
    expect(
        not str(result).endswith(f"{ERROR_TYPE}: {reason}"),
        "type-in-message",
        f"The workflow returned {result!r}, not 'no quote: {reason}'.\n"
        "Turned into text, an ApplicationError puts its type before its message.",
        "Report the cause's `.message`, not the cause itself.",
        at=run,
        also=[AS_TEXT, WORDING],
    )
    await run.returns(f"no quote: {reason}")


@check(task=1, points=2, promises=[1])
async def test_returns_the_carriers_price(lab: Lab) -> None:
    lab.substitute("get_quote", {"cents": 1234})
    run, _ = await ask(lab, QUICK)

    await run.returns("1234 cents")


@check(task=1, points=2, promises=[2], needs=[test_returns_the_carriers_price])
async def test_allows_one_attempt_of_three_seconds(lab: Lab) -> None:
    run, step = await ask(lab, QUICK, kilograms=5, delay=1)

    expect_timeouts(step, start_to_close=3)
    attempts = step.retry_policy.maximum_attempts
    expect(
        attempts == 1,
        "wrong-attempts",
        f"`get_quote` is allowed {attempts or 'unlimited'} attempts, not one.\n"
        "A timeout ends only the attempt. The server then starts another, unless told not to.",
        "Pass a retry policy whose `maximum_attempts` allows only one.",
        at=step,
    )
    await run.returns("1000 cents")


@check(task=2, points=1, promises=[4], needs=[test_returns_the_carriers_price])
async def test_reports_a_timeout(lab: Lab) -> None:
    lab.hold("get_quote")
    run, _ = await ask(lab, QUICK)

    await expect_reason(run, "timed out")
    expect_steps(run, activity("get_quote"))


@check(
    task=2,
    points=2,
    promises=[5],
    needs=[test_returns_the_carriers_price],
    examples=[{"message": "closed for the holidays"}, {"message": MISLEADING}],
)
async def test_reports_the_carriers_own_message(lab: Lab, message: str) -> None:
    lab.fail("get_quote", refusal(message, permanent=False))
    lab.fail("get_quote", refusal(message, permanent=True))  # In case it is wrongly retried.
    run, _ = await ask(lab, QUICK)

    await expect_reason(run, message)


@check(task=3, points=1, promises=[3])
async def test_retries_for_fifteen_seconds(lab: Lab) -> None:
    lab.hold("get_quote", times=2)
    lab.substitute("get_quote", {"cents": 0})
    run, step = await ask(lab, PATIENT)

    expect_timeouts(step, start_to_close=3, schedule_to_close=15)
    expect_default_retries(step)
    with promise(1):
        await run.returns("0 cents")
        expect_steps(run, activity("get_quote"))


@check(
    task=3,
    points=1,
    promises=[1, 4, 5],
    needs=[
        test_reports_a_timeout,
        test_reports_the_carriers_own_message,
        test_retries_for_fifteen_seconds,
    ],
    examples=[{"third_attempt": "hangs"}, {"third_attempt": "refuses"}],
)
async def test_says_why_the_retries_ended(lab: Lab, third_attempt: str) -> None:
    hangs = third_attempt == "hangs"
    lab.hold("get_quote", times=3 if hangs else 2)
    lab.fail("get_quote", refusal(MISLEADING, permanent=True))
    run, _ = await ask(lab, PATIENT)

    with promise(4 if hangs else 5):
        await expect_reason(run, "timed out" if hangs else MISLEADING)
    with promise(1):
        expect_steps(run, activity("get_quote"))


@replay_check(task=3, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    run, _ = await ask(lab, PATIENT)
    await run.result()


@recording("quoted")
async def quoted(lab: Lab) -> Run:
    run, _ = await ask(lab, PATIENT)
    await run.result()
    return run


@recording("timed_out")
async def timed_out(lab: Lab) -> Run:
    run, _ = await ask(lab, QUICK, delay=10)
    await run.result()
    return run


@recording("too_heavy")
async def too_heavy(lab: Lab) -> Run:
    run, _ = await ask(lab, PATIENT, kilograms=31)
    await run.result()
    return run
