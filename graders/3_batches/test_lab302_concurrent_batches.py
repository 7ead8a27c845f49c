from mailings import (
    ANY_SHAPE,
    HUNDRED,
    ONE_AT_A_TIME,
    SHAPES,
    Advice,
    addresses,
    batches,
    bounce,
    expect_in_flight,
    expect_lanes,
    expect_outage_to_fail,
    expect_sent,
    outage,
    start,
)

from durable_labs.judge import Lab, Run, check, recording, replay_check
from durable_labs.services import mail

WORKFLOW = "ConcurrentBatchesWorkflow"
OVERLAP = Advice(
    "not-parallel",
    "Every unfinished batch should have an email under way, however slow the others are.",
    "Give each batch a coroutine of its own, and await them together.",
)


@check(task=1, points=2, examples=SHAPES, given=ANY_SHAPE, draws=2)
async def test_sends_and_counts_every_batch(lab: Lab, count: int, batch_size: int) -> None:
    to = addresses(count)
    good = bounce(lab, to)
    await expect_sent(lab, await start(lab, WORKFLOW, to, batch_size=batch_size), to, good)


@check(
    task=2,
    points=4,
    needs=[test_sends_and_counts_every_batch],
    examples=[{"count": 7, "batch_size": 3}],
)
async def test_overlaps_batches_but_not_their_emails(lab: Lab, count: int, batch_size: int) -> None:
    to, hold = addresses(count), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to, batch_size=batch_size)

    await expect_lanes(run, hold, batches(to, batch_size), too_few=OVERLAP)
    await expect_sent(lab, run, to)


@check(task=2, points=2, needs=[test_overlaps_batches_but_not_their_emails], budget=HUNDRED)
async def test_sends_a_hundred_in_ten_batches(lab: Lab) -> None:
    to, hold = addresses(100), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to)

    await expect_in_flight(run, hold, to[::10], too_many=ONE_AT_A_TIME, too_few=OVERLAP)
    hold.release()
    await expect_sent(lab, run, to)


@check(task=2, points=1, needs=[test_sends_and_counts_every_batch])
async def test_fails_when_a_batch_fails(lab: Lab) -> None:
    to = addresses(3)
    outage(lab, to[2])
    await expect_outage_to_fail(lab, await start(lab, WORKFLOW, to, batch_size=2), to[2])


@replay_check(task=2, points=1)
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await (await start(lab, WORKFLOW, addresses(7), batch_size=2)).result()


@recording("one_batch")
async def one_batch(lab: Lab) -> Run:
    run = await start(lab, WORKFLOW, addresses(2))
    await run.result()
    return run


@recording("five_batches_begun")
async def five_batches_begun(lab: Lab) -> Run:
    """After the first emails, the order of commands depends on how an answer wakes its tasks."""
    lab.hold(mail.send)
    run = await start(lab, WORKFLOW, addresses(9), batch_size=2)
    await run.parked()
    return run
