from hypothesis import strategies as st
from mailings import (
    HUNDRED,
    KEY,
    addresses,
    bounce,
    emails,
    expect_an_activity_each,
    expect_count,
    expect_emails,
    expect_lanes,
    expect_no_other_step,
    expect_outage_to_fail,
    expect_sent,
    expect_three_attempts,
    listed,
    outage,
    sent_to,
    start,
)

from durable_labs.judge import (
    WAYS_TO_FAIL,
    Definition,
    Lab,
    Run,
    check,
    expect,
    promise,
    recording,
    replay_check,
)
from durable_labs.services import mail

WORKFLOW = "OneByOneWorkflow"


@check(
    task=1,
    points=2,
    promises=[1, 2],
    examples=[{"count": 3}, {"count": 1}, {"count": 0}],
    given={"count": st.integers(2, 7)},
    draws=2,
)
async def test_sends_and_counts_each_email(lab: Lab, count: int) -> None:
    to = addresses(count)
    run = await start(lab, WORKFLOW, to)

    with promise(1):
        await expect_an_activity_each(lab, run, to)
        # Not the outbox: which of these the service drops for their keys is a matter for task 3.
        asked = [(c.arguments["to"], c.arguments["subject"]) for c in lab.calls(mail.send)]
        expect_emails(lab, to, asked)
    await expect_count(run, to, to)


@check(task=1, points=1, promises=[1], needs=[test_sends_and_counts_each_email])
async def test_sends_one_at_a_time_in_order(lab: Lab) -> None:
    to, hold = addresses(4), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to)

    await expect_lanes(run, hold, [to])
    await expect_an_activity_each(lab, run, to)


@check(task=1, points=1, promises=[1], needs=[test_sends_and_counts_each_email], budget=HUNDRED)
async def test_sends_a_hundred_emails(lab: Lab) -> None:
    to = addresses(101)
    await expect_sent(lab, await start(lab, WORKFLOW, to), to)
    expect_no_other_step(lab)


@check(task=2, points=2, promises=[3], needs=[test_sends_and_counts_each_email])
async def test_skips_a_bad_address(lab: Lab) -> None:
    # The service takes the last of these, odd as it looks, and refuses the one before.
    to = [*addresses(5), "nowhere", "Root+sale@localhost"]
    good = [address for address in bounce(lab, to) if address != "nowhere"]
    run = await start(lab, WORKFLOW, to)
    ended = await run.closed()

    expect(
        ended.status == "completed" or emails(lab)[-1].status != "failed",
        "stopped-by-bad-address",
        f"{emails(lab)[-1].args[0]['to']} is a bad address, and it failed the whole mailing.",
        "Catch the activity's failure, and carry on if its cause is a bad address.",
        at=run,
    )
    await expect_an_activity_each(lab, run, to)
    for step in emails(lab):
        address = step.args[0]["to"]
        expect(
            address in good or step.status == "failed",
            "error-swallowed",
            f"Nothing was sent to {address}, but the history says that the activity succeeded.",
            "Let the activity fail, and decide in the workflow what that means.",
            at=Definition("send_email"),
        )
    await expect_count(run, to, good)


@check(
    task=2,
    points=1,
    promises=[4],
    needs=[test_sends_and_counts_each_email],
    examples=[{"way": way} for way in (*WAYS_TO_FAIL, "unknown error")],
)
async def test_gives_an_outage_three_attempts(lab: Lab, way: str) -> None:
    to = addresses(3)
    outage(lab, to[0], way, times=2)
    outage(lab, to[1], way)
    run = await start(lab, WORKFLOW, to)
    await run.closed()

    expect_three_attempts(lab, to[0])
    await expect_outage_to_fail(lab, run, to[1])


@check(task=3, points=2, promises=[5], needs=[test_sends_and_counts_each_email], restarts=True)
async def test_sends_nothing_twice_after_a_crash(lab: Lab) -> None:
    to, outbox = addresses(3), lab.state(mail.Outbox)
    lab.hold(mail.send, times=1, when=sent_to(to[1]), after=True)
    run = await start(lab, WORKFLOW, to)
    await run.parked()
    await lab.worker.crash()
    await run.result()

    got = [email.to for email in outbox.sent]
    at = lab.calls(mail.send)[-1]
    expect(
        set(got) >= set(to),
        "key-reused",
        f"The mailing was for {listed(to)}, but emails went only to {listed(got)}.\n"
        "The mail service drops an email whose key it has seen.",
        "Put something in the key that tells one activity from another.",
        at=at,
        also=KEY,
    )
    expect(
        len(got) == len(to),
        "duplicate-effect",
        f"The worker was killed just after the email to {to[1]} had gone, so that activity ran "
        f"again, on another machine.\nEmails went to {listed(got)}.",
        "Pass `mail.send` a `key` that is the same in every attempt of one activity, in any "
        "process. `hash()`, the time and the attempt's number are not.",
        at=at,
        also=KEY,
    )

    await (await start(lab, WORKFLOW, to[:1])).result()
    expect(
        len(outbox.sent) > len(got),
        "key-reused",
        f"A second mailing to {to[0]}, under the same workflow ID, sent nothing: the mail service "
        "had seen its key before.\nA workflow ID can be used again once its run has closed.",
        "Put something in the key that tells one run from another.",
        at=at,
        also=KEY,
    )


@replay_check(task=3, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    to = addresses(3)
    bounce(lab, to)
    await (await start(lab, WORKFLOW, to)).result()
    expect_no_other_step(lab)


@recording("three_addresses")
async def three_addresses(lab: Lab) -> Run:
    run = await start(lab, WORKFLOW, addresses(3))
    await run.result()
    return run
