from mailing_children import expect_child_ids, expect_sent_by_children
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
    expect_three_attempts,
    outage,
    sent_to,
    start,
)
from temporalio.workflow import ParentClosePolicy

from durable_labs.judge import Lab, Run, check, expect, recording, replay_check
from durable_labs.services import mail

WORKFLOW, CHILD = "FanOutWorkflow", "FanOutBatchWorkflow"
OVERLAP = Advice(
    "not-parallel",
    "Every child should be running before any has ended.",
    "Start all the children first, and only then wait for their results.",
)


@check(task=1, points=2, examples=SHAPES, given=ANY_SHAPE, draws=2)
async def test_adds_up_a_child_for_each_batch(lab: Lab, count: int, batch_size: int) -> None:
    to = addresses(count)
    good = bounce(lab, to)
    run = await start(lab, WORKFLOW, to, id=f"mailing-{count}", batch_size=batch_size)

    await expect_sent_by_children(lab, run, CHILD, to, batch_size, good)
    expect_child_ids(run)


@check(task=1, points=2, needs=[test_adds_up_a_child_for_each_batch])
async def test_starts_every_child_before_any_ends(lab: Lab) -> None:
    to, hold = addresses(5), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to, batch_size=2)

    await expect_lanes(run, hold, batches(to, 2), too_few=OVERLAP)
    await expect_sent_by_children(lab, run, CHILD, to, 2)


@check(task=1, points=1, needs=[test_starts_every_child_before_any_ends], budget=HUNDRED)
async def test_sends_a_hundred_through_ten_children(lab: Lab) -> None:
    to, hold = addresses(100), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to)

    await expect_in_flight(run, hold, to[::10], too_many=ONE_AT_A_TIME, too_few=OVERLAP)
    hold.release()
    await expect_sent_by_children(lab, run, CHILD, to, 10)


@check(task=2, points=2, needs=[test_starts_every_child_before_any_ends])
async def test_carries_on_when_a_child_fails(lab: Lab) -> None:
    to = addresses(5)
    outage(lab, to[2])
    hold = lab.hold(mail.send, when=sent_to(to[4]))
    run = await start(lab, WORKFLOW, to, batch_size=2)
    await run.quiet()

    expect(
        run.history.open,
        "stopped-by-failed-child",
        f"The second of three children failed, and the parent ended as "
        f"{run.history.workflow.status} while the third was still sending.",
        "Deal with each child's failure by itself, and go on waiting for the others.",
        at=run,
    )
    expect_three_attempts(lab, to[2])
    hold.release()
    result = await run.result()
    expect(
        result == 3,
        "wrong-count",
        f"The first child sent 2, the second failed and the third sent 1, but the parent "
        f"returned {result!r}.",
        "Add up the results of all the children that completed, and nothing else.",
        at=run,
    )


@check(task=3, points=1, needs=[test_adds_up_a_child_for_each_batch])
async def test_lets_children_outlive_the_parent(lab: Lab) -> None:
    """The time-skipping server records a parent close policy, but does not act on it."""
    run = await start(lab, WORKFLOW, addresses(3), batch_size=1)
    await run.result()

    for child in run.history.children:
        policy = ParentClosePolicy(child.attributes.parent_close_policy)
        fate = "cancel" if policy == ParentClosePolicy.REQUEST_CANCEL else "terminate"
        expect(
            policy == ParentClosePolicy.ABANDON,
            "child-lifetime",
            f"This child's parent close policy is {policy.name}. If the parent were terminated "
            f"or timed out, the server would {fate} the child in the middle of its batch.",
            "Start each child with the `parent_close_policy` that leaves it running.",
            at=child,
        )


@check(task=3, points=1, needs=[test_starts_every_child_before_any_ends])
async def test_keeps_a_cancellation_from_its_children(lab: Lab) -> None:
    to, hold = addresses(4), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to, batch_size=2)
    await run.parked()
    await run.cancel()
    await run.quiet()
    hold.release()

    for child in run.history.children:
        ended = await lab.run(child.id).closed()
        expect(
            ended.status == "completed",
            "child-lifetime",
            f"The parent was cancelled, and this child ended as {ended.status} in the middle of "
            "its batch.\nA cancelled parent passes the request on to each child that it awaits, "
            "whatever the parent close policy.",
            "Start each child with the `cancellation_type` that leaves it running.",
            at=child,
        )


@replay_check(task=3, points=1)
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await (await start(lab, WORKFLOW, addresses(4), batch_size=1)).result()


@recording("one_child")
async def one_child(lab: Lab) -> Run:
    """With more children, right answers differ in how many they start in one workflow task."""
    run = await start(lab, WORKFLOW, addresses(2))
    await run.result()
    return run
