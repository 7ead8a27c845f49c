from mailing_children import (
    expect_child_ids,
    expect_no_child_retried,
    expect_sent_by_children,
    expect_time_for_a_large_batch,
    expect_time_to_finish,
)
from mailings import (
    ANY_SHAPE,
    HUNDRED,
    SHAPES,
    Advice,
    addresses,
    bounce,
    expect_lanes,
    expect_no_other_step,
    expect_outage_to_fail,
    expect_sent,
    outage,
    sent_to,
    start,
)

from durable_labs.judge import Lab, Run, check, expect, promise, recording, replay_check
from durable_labs.services import mail

WORKFLOW, CHILD = "ChildBatchesWorkflow", "BatchWorkflow"
START = "Give each batch to a child."
IN_TURN = Advice(
    "too-many-at-once",
    "A child should start only when the one before it has ended.",
    "Await each child's result inside the loop.",
)


@check(task=1, points=2, promises=[1, 2])
async def test_the_child_sends_one_batch_in_order(lab: Lab) -> None:
    to, hold = addresses(3), lab.hold(mail.send)
    good = bounce(lab, to)
    run = await start(lab, CHILD, to)

    with promise(1):
        await expect_lanes(run, hold, [to])
        await expect_sent(lab, run, to, good)
        expect_no_other_step(lab)


@check(task=2, points=2, promises=[2, 3], examples=SHAPES, given=ANY_SHAPE, draws=2)
async def test_adds_up_a_child_for_each_batch(
    lab: Lab, count: int, batch_size: int, repeated: bool = False
) -> None:
    to = addresses(count, repeated)
    good = bounce(lab, to)
    run = await start(lab, WORKFLOW, to, batch_size=batch_size)

    with promise(3):
        await expect_sent_by_children(lab, run, CHILD, to, batch_size, good)


@check(
    task=2,
    points=2,
    promises=[4],
    examples=[{"way": way} for way in ("plain", "timeout", "cancelled")],
)
async def test_runs_children_in_turn_until_one_fails(lab: Lab, way: str) -> None:
    to = addresses(5)
    hold = lab.hold(mail.send, when=lambda call: call.arguments["to"] in to[:3])
    last = lab.hold(mail.send, when=sent_to(to[3])) if way == "cancelled" else None
    if not last:
        outage(lab, to[3], way)
    run = await start(lab, WORKFLOW, to, batch_size=2)

    with promise(3):
        await expect_lanes(run, hold, [to[:3]], too_many=IN_TURN)
        expect(run.history.children, "missing-child", "It started no child.", START, at=run)
    expect_no_child_retried(run)
    if not last:
        await expect_outage_to_fail(lab, run, to[3])
        return
    await run.parked()
    await lab.run(run.history.children[-1].id).cancel()
    await run.quiet()
    expect(
        run.history.workflow.status in ("failed", "cancelled"),
        "error-swallowed",
        "An operator cancelled the second child in the middle of its batch, and the parent went "
        "on as if all was well.",
        "Let every `ChildWorkflowError` through, whatever its cause.",
        at=run,
    )


@check(task=2, points=1, promises=[3], needs=[test_adds_up_a_child_for_each_batch], budget=HUNDRED)
async def test_sends_a_hundred_through_ten_children(lab: Lab) -> None:
    to = addresses(100)
    run = await start(lab, WORKFLOW, to)

    await expect_sent_by_children(lab, run, CHILD, to, 10)
    expect_time_to_finish(run)
    expect_no_other_step(lab, CHILD)
    await expect_time_for_a_large_batch(lab, run)


@check(task=3, points=2, promises=[5])
async def test_names_children_after_their_parent(lab: Lab) -> None:
    for id, repeated in (("spring", False), ("Autumn-batch-7/b", True)):
        to = addresses(5, repeated)
        bounce(lab, to)
        run = await start(lab, WORKFLOW, to, id=id, batch_size=2)
        await run.result()
        expect(run.history.children, "missing-child", "It started no child.", START, at=run)
        expect_child_ids(run)


@replay_check(task=3, points=1, promises=[3])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await parent(lab)


async def parent(lab: Lab) -> Run:
    run = await start(lab, WORKFLOW, addresses(3), batch_size=2)
    await run.result()
    return run


two_children = recording("two_children")(parent)


@recording("first_child")
async def first_child(lab: Lab) -> Run:
    run = await parent(lab)
    return lab.run(run.history.children[0].id)
