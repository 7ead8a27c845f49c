from mailing_children import (
    expect_child_ids,
    expect_no_child_retried,
    expect_sent_by_children,
    expect_time_for_a_large_batch,
    expect_time_to_finish,
)
from mailings import (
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
    outage,
    start,
)
from temporalio.workflow import ParentClosePolicy

from durable_labs.judge import (
    Budget,
    Lab,
    Option,
    Run,
    check,
    expect,
    promise,
    recording,
    replay_check,
)
from durable_labs.services import mail

WORKFLOW, CHILD = "FanOutWorkflow", "FanOutBatchWorkflow"
OVERLAP = Advice(
    "not-parallel",
    "Every child should be running before any has ended.",
    "Start all the children first, and only then wait for their results.",
)


@check(task=1, points=2, promises=[1, 2, 3], examples=SHAPES)
async def test_adds_up_a_child_for_each_batch(
    lab: Lab, count: int, batch_size: int, repeated: bool = False
) -> None:
    to = addresses(count, repeated)
    good = bounce(lab, to)
    run = await start(lab, WORKFLOW, to, id=f"mailing-{count}", batch_size=batch_size)

    with promise(1):
        await expect_sent_by_children(lab, run, CHILD, to, batch_size, good)
    with promise(3):
        expect_child_ids(run)


@check(task=1, points=2, promises=[1])
async def test_starts_every_child_before_any_ends(lab: Lab) -> None:
    to, hold = addresses(5), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to, batch_size=2)

    await expect_lanes(run, hold, batches(to, 2), too_few=OVERLAP)
    await expect_an_activity_each(lab, run, to)
    expect(run.history.children, "missing-child", "It started no child.", OVERLAP.fix, at=run)


@check(
    task=1,
    points=1,
    promises=[1],
    needs=[test_starts_every_child_before_any_ends],
    budget=Budget(events=2400, runs=70, calls=500),
)
async def test_sends_a_hundred_through_ten_children(lab: Lab) -> None:
    to, hold = addresses(100), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to)

    await expect_in_flight(run, hold, to[::10], too_many=ONE_AT_A_TIME, too_few=OVERLAP)
    hold.release()
    await expect_sent_by_children(lab, run, CHILD, to, 10)
    expect_no_other_step(lab, CHILD)

    to, hold = addresses(51), lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to, id="singles", batch_size=1)
    await run.quiet()
    expect(
        len(hold.held) >= len(to),
        OVERLAP.code,
        f"Of {len(to)} batches, only {len(hold.held)} were begun while none had ended.",
        "Start every child at once, with no limit of your own.",
        at=run,
        also=[(child, "The children are started here.") for child in run.history.children[-1:]],
    )


@check(
    task=2,
    points=2,
    promises=[4],
    needs=[test_starts_every_child_before_any_ends],
    examples=[
        {"failing": [1], "way": "plain"},
        {"failing": [0, 2], "way": "cancelled"},
        {"failing": [0, 1, 2], "way": "timeout"},
    ],
)
async def test_carries_on_when_a_child_fails(lab: Lab, failing: list[int], way: str) -> None:
    to = addresses(6)
    # Each child fails at its second email. The last one that does not is the slowest.
    fine = [number for number in range(3) if number not in failing]
    slow = [to[2 * number] for number in fine[-1:]]
    doomed = [to[2 * number + 1] for number in failing]
    first = lab.hold(mail.send, when=lambda call: call.arguments["to"] in to[::2])
    hold = lab.hold(mail.send, when=lambda call: call.arguments["to"] in slow)
    for address in doomed:
        outage(lab, address, "timeout" if way == "cancelled" else way)
    run = await start(lab, WORKFLOW, to, batch_size=2)
    await run.parked()
    expect_no_child_retried(run)
    first.release()
    await (run.quiet() if fine else run.closed())
    if way == "cancelled":
        for number, child in enumerate(run.history.children):
            if number in failing and child.pending:
                await lab.run(child.id).cancel()
        await run.quiet()

    fate = "were cancelled by an operator" if way == "cancelled" else "failed"
    told = f"Of three children with two addresses each, those numbered {failing} {fate}"
    status = run.history.workflow.status
    expect(
        run.history.open or (not fine and status == "completed"),
        "stopped-by-failed-child",
        f"{told}, and the parent ended as {status}"
        + (" while another was still sending." if fine else "."),
        "Deal with each child's failure by itself, whatever its cause, and wait for the others.",
        at=run,
    )
    hold.release()
    result = await run.result()
    expect(
        result == 2 * len(fine),
        "wrong-count",
        f"{told}, so the total is {2 * len(fine)}. The parent returned {result!r}.",
        "Add up the results of all the children that completed, and nothing else.",
        at=run,
    )


@check(task=3, points=1, promises=[5])
async def test_lets_children_outlive_the_parent(lab: Lab) -> None:
    """The time-skipping server records a parent close policy, but does not act on it."""
    to = addresses(21)
    lab.hold(mail.send)
    run = await start(lab, WORKFLOW, to)
    await run.parked()

    expect(run.history.children, "missing-child", "It started no child.", OVERLAP.fix, at=run)
    expect_time_to_finish(run)
    for child in run.history.children:
        policy = ParentClosePolicy(child.attributes.parent_close_policy)
        fate = "cancel" if policy == ParentClosePolicy.REQUEST_CANCEL else "terminate"
        expect(
            policy == ParentClosePolicy.ABANDON,
            "child-lifetime",
            f"This child's parent close policy is {policy.name}. If the parent were terminated "
            f"or timed out, the server would {fate} the child in the middle of its batch.",
            "Start each child with the `parent_close_policy` that leaves it running.",
            at=Option(child, "parent_close_policy"),
        )
    await expect_time_for_a_large_batch(lab, run)


@check(task=3, points=1, promises=[6], needs=[test_starts_every_child_before_any_ends])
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
            at=Option(child, "cancellation_type"),
        )


@replay_check(task=3, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await (await start(lab, WORKFLOW, addresses(4), batch_size=1)).result()


@recording("one_child")
async def one_child(lab: Lab) -> Run:
    """With more children, right answers differ in how many they start in one workflow task."""
    run = await start(lab, WORKFLOW, addresses(2))
    await run.result()
    return run
