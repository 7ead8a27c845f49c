from hypothesis import strategies as st
from mailings import (
    HUNDRED,
    addresses,
    bounce,
    emails,
    expect_lanes,
    expect_outage_to_fail,
    expect_sent,
    expect_three_attempts,
    listed,
    outage,
    sent_to,
    start,
)

from durable_labs.judge import Definition, Lab, Run, check, expect, recording, replay_check
from durable_labs.services import mail

WORKFLOW = "OneByOneWorkflow"


@check(
    task=1,
    points=2,
    examples=[{"count": 3}, {"count": 1}, {"count": 0}],
    given={"count": st.integers(2, 7)},
    draws=2,
)
async def test_sends_and_counts_each_email(lab: Lab, count: int) -> None:
    to = addresses(count)
    await expect_sent(lab, await start(lab, WORKFLOW, to), to)


@check(task=1, points=1, needs=[test_sends_and_counts_each_email])
async def test_sends_one_at_a_time_in_order(lab: Lab) -> None:
    to, hold = addresses(4), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to)

    await expect_lanes(run, hold, [to])
    await expect_sent(lab, run, to)


@check(task=1, points=1, needs=[test_sends_and_counts_each_email], budget=HUNDRED)
async def test_sends_a_hundred_emails(lab: Lab) -> None:
    to = addresses(100)
    await expect_sent(lab, await start(lab, WORKFLOW, to), to)


@check(task=2, points=2, needs=[test_sends_and_counts_each_email])
async def test_skips_a_bad_address(lab: Lab) -> None:
    to = addresses(5)
    good = bounce(lab, to)
    run = await start(lab, WORKFLOW, to)
    ended = await run.closed()

    expect(
        ended.status == "completed" or emails(lab)[-1].status != "failed",
        "stopped-by-bad-address",
        f"{to[1]} is a bad address, and it failed the whole mailing.",
        "Catch the activity's failure, and carry on if its cause is a bad address.",
        at=emails(lab)[-1],
    )
    await expect_sent(lab, run, to, good)
    for step in emails(lab):
        address = step.args[0]["to"]
        expect(
            address in good or step.status == "failed",
            "error-swallowed",
            f"Nothing was sent to {address}, but the history says that the activity succeeded.",
            "Let the activity fail, and decide in the workflow what that means.",
            at=Definition("send_email"),
        )


@check(task=2, points=1, needs=[test_sends_and_counts_each_email])
async def test_gives_an_outage_three_attempts(lab: Lab) -> None:
    to = addresses(3)
    outage(lab, to[0], times=2)
    outage(lab, to[1])
    run = await start(lab, WORKFLOW, to)
    await run.closed()

    expect_three_attempts(lab, to[0])
    await expect_outage_to_fail(lab, run, to[1])


@check(task=3, points=2, needs=[test_sends_and_counts_each_email], restarts=True)
async def test_sends_nothing_twice_after_a_crash(lab: Lab) -> None:
    to, outbox = addresses(3), lab.state(mail.Outbox)
    lab.hold(mail.send, times=1, when=sent_to(to[1]), after=True)
    run = await start(lab, WORKFLOW, to)
    await run.parked()
    await lab.worker.crash()
    await run.result()

    got = [email.to for email in outbox.sent]
    expect(
        got == to,
        "duplicate-effect",
        f"The worker was killed just after the email to {to[1]} had gone, so that activity ran "
        f"again.\nEmails went to {listed(got)}.",
        "Pass `mail.send` a `key` that is the same in every attempt of one activity.",
        at=Definition("send_email"),
    )
    await run.returns(3)

    await (await start(lab, WORKFLOW, to[:1])).result()
    expect(
        len(outbox.sent) > len(got),
        "key-reused",
        f"A second mailing to {to[0]}, under the same workflow ID, sent nothing: the mail service "
        "had seen its key before.\nA workflow ID can be used again once its run has closed.",
        "Put something in the key that tells one run from another.",
        at=Definition("send_email"),
    )


@replay_check(task=3, points=1)
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    to = addresses(3)
    bounce(lab, to)
    await (await start(lab, WORKFLOW, to)).result()


@recording("three_addresses")
async def three_addresses(lab: Lab) -> Run:
    run = await start(lab, WORKFLOW, addresses(3))
    await run.result()
    return run
