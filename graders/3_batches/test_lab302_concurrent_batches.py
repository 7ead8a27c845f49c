from mailings import (
    ANY_SHAPE,
    ONE_AT_A_TIME,
    SHAPES,
    Advice,
    addresses,
    batches,
    bounce,
    expect_an_activity_each,
    expect_in_flight,
    expect_lanes,
    expect_no_other_step,
    expect_outage_to_fail,
    expect_sent,
    outage,
    start,
)

from durable_labs.judge import Budget, Lab, Run, check, expect, promise, recording, replay_check
from durable_labs.services import mail

WORKFLOW = "ConcurrentBatchesWorkflow"
OVERLAP = Advice(
    "not-parallel",
    "Every unfinished batch should have an email under way, however slow the others are.",
    "Give each batch a coroutine of its own, and await them together.",
)


@check(task=1, points=2, promises=[1, 2], examples=SHAPES, given=ANY_SHAPE, draws=2)
async def test_sends_and_counts_every_batch(
    lab: Lab, count: int, batch_size: int, repeated: bool = False
) -> None:
    to = addresses(count, repeated)
    good = bounce(lab, to)
    with promise(1):
        await expect_sent(lab, await start(lab, WORKFLOW, to, batch_size=batch_size), to, good)


@check(task=2, points=4, promises=[3], examples=[{"count": 8, "batch_size": 3}])
async def test_overlaps_batches_but_not_their_emails(lab: Lab, count: int, batch_size: int) -> None:
    to, hold = addresses(count), lab.hold(mail.send)
    bounce(lab, to)
    run = await start(lab, WORKFLOW, to, batch_size=batch_size)

    await expect_lanes(run, hold, batches(to, batch_size), too_few=OVERLAP)
    with promise(1):
        await expect_an_activity_each(lab, run, to)


@check(
    task=2,
    points=2,
    promises=[3],
    needs=[test_overlaps_batches_but_not_their_emails],
    budget=Budget(events=2400, calls=800),
)
async def test_sends_a_hundred_in_ten_batches(lab: Lab) -> None:
    to, hold = addresses(100), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to)

    await expect_in_flight(run, hold, to[::10], too_many=ONE_AT_A_TIME, too_few=OVERLAP)
    hold.release()
    with promise(1):
        await expect_sent(lab, run, to)
        expect_no_other_step(lab)

    to = addresses(105)
    run = await start(lab, WORKFLOW, to, id="singles", batch_size=1)
    await run.closed()
    steps = run.history.activities
    begun = [step for step in steps if not any(it.ended_before(step) for it in steps)]
    expect(
        len(begun) >= len(to),
        OVERLAP.code,
        f"Of {len(to)} batches of one address, only {len(begun)} began before any had ended.",
        "Begin every batch at once, with no limit of your own. The worker's slots are the limit.",
        at=run,
        also=[(step, "The others were started from here.") for step in steps[-1:]],
    )


@check(
    task=2,
    points=1,
    promises=[4],
    examples=[{"failing": 2, "way": "plain"}, {"failing": 1, "way": "timeout"}],
)
async def test_fails_when_a_batch_fails(lab: Lab, failing: int, way: str) -> None:
    to = addresses(3)
    outage(lab, to[failing], way)
    await expect_outage_to_fail(lab, await start(lab, WORKFLOW, to, batch_size=2), to[failing])


@replay_check(task=2, points=1, promises=[3])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    to = addresses(7)
    bounce(lab, to)
    await (await start(lab, WORKFLOW, to, batch_size=2)).result()
    expect_no_other_step(lab)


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
