from mailing_children import expect_child_ids, expect_sent_by_children
from mailings import (
    ANY_SHAPE,
    HUNDRED,
    SHAPES,
    Advice,
    addresses,
    bounce,
    expect_lanes,
    expect_outage_to_fail,
    expect_sent,
    outage,
    start,
)

from durable_labs.judge import Lab, Run, check, recording, replay_check
from durable_labs.services import mail

WORKFLOW, CHILD = "ChildBatchesWorkflow", "BatchWorkflow"
IN_TURN = Advice(
    "too-many-at-once",
    "A child should start only when the one before it has ended.",
    "Await each child's result inside the loop.",
)


@check(task=1, points=2)
async def test_the_child_sends_one_batch_in_order(lab: Lab) -> None:
    to, hold = addresses(3), lab.hold(mail.send)
    good = bounce(lab, to)
    run = await start(lab, CHILD, to)

    await expect_lanes(run, hold, [to])
    await expect_sent(lab, run, to, good)


@check(
    task=2,
    points=2,
    needs=[test_the_child_sends_one_batch_in_order],
    examples=SHAPES,
    given=ANY_SHAPE,
    draws=2,
)
async def test_adds_up_a_child_for_each_batch(lab: Lab, count: int, batch_size: int) -> None:
    to = addresses(count)
    good = bounce(lab, to)
    run = await start(lab, WORKFLOW, to, batch_size=batch_size)

    await expect_sent_by_children(lab, run, CHILD, to, batch_size, good)


@check(task=2, points=2, needs=[test_adds_up_a_child_for_each_batch])
async def test_runs_children_in_turn_until_one_fails(lab: Lab) -> None:
    to = addresses(5)
    outage(lab, to[3])
    hold = lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to, batch_size=2)

    await expect_lanes(run, hold, [to[:3]], too_many=IN_TURN)
    await expect_outage_to_fail(lab, run, to[3])


@check(task=2, points=1, needs=[test_adds_up_a_child_for_each_batch], budget=HUNDRED)
async def test_sends_a_hundred_through_ten_children(lab: Lab) -> None:
    to = addresses(100)
    await expect_sent_by_children(lab, await start(lab, WORKFLOW, to), CHILD, to, 10)


@check(task=3, points=2, needs=[test_adds_up_a_child_for_each_batch])
async def test_names_children_after_their_parent(lab: Lab) -> None:
    for id in ("spring", "autumn"):
        run = await start(lab, WORKFLOW, addresses(3), id=id, batch_size=2)
        await run.result()
        expect_child_ids(run)


@replay_check(task=3, points=1)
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
