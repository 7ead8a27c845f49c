from lab20x_options import expect_timeouts

from durable_labs.judge import (
    ACTIVITIES,
    Definition,
    Failed,
    Lab,
    Mention,
    Run,
    Step,
    Wanted,
    activity,
    check,
    expect,
    expect_steps,
    promise,
    recording,
    replay_check,
    timer,
)

Order = dict[str, object]

ORDER: Order = {
    "user": "ada",
    "order_id": "A17",
    "restaurant": "trattoria",
    "items": ["soup", "bread"],
}
OTHER: Order = {"user": "bo", "order_id": "B2", "restaurant": "diner", "items": ["pie"]}
STAGES = "on the way", "at the door"


def news(order: Order, text: str) -> Wanted:
    return activity(
        "announce", {"user": order["user"], "order_id": order["order_id"], "text": text}
    )


async def place(lab: Lab, order: Order = ORDER, *, decided: bool | None = None) -> Run:
    """With `decided`, the restaurant's decision arrives with the start."""
    early = {} if decided is None else {"start_signal": "decision", "start_signal_args": [decided]}
    return await lab.start("OrderWorkflow", order, id=f"dinner-{len(lab.histories)}", **early)


async def decide(run: Run, accepted: bool) -> None:
    await run.parked()
    await run.signal("decision", accepted)
    await run.quiet()
    expect(
        len(run.history.activities + run.history.timers) > 2 or not run.history.open,
        "missed-signal",
        f"decision({accepted}) arrived, but the workflow went on waiting here.",
        "End the wait on either decision. 'Rejected' and 'undecided' are different states.",
        at=run,
    )


async def accept_too_late(lab: Lab, run: Run) -> None:
    """Say nothing until the user is being told of the rejection."""
    telling = lab.hold("announce")
    await lab.until(lambda: telling.held or not run.history.open, "the user to be told")
    if run.history.open:
        await run.signal("decision", True)
        await lab.settle()
    telling.release()


def expect_thirty_seconds(*steps: Step) -> None:
    with promise(5):
        for step in steps:
            expect_timeouts(step, start_to_close=30)


async def expect_delivery(lab: Lab, run: Run, *, waited: bool) -> Run:
    """The parent took every step of an accepted order. Gives its child."""
    await run.closed()
    for history in lab.histories[::-1]:
        if history.workflow.failure:
            lab.run(history.workflow_id).require_no_failure()
    order = run.history.workflow.args[0]
    *_, child, _ = expect_steps(
        run,
        activity("announce_order", order),
        *([timer(30, awaited=False)] if waited else []),
        timer(3),
        Wanted("child", "DeliveryWorkflow", (order,)),
        news(order, "delivered"),
    )
    await run.returns("delivered")
    return lab.run(child.id)


@check(
    task=1,
    points=2,
    promises=[1],
    examples=[{"restaurant": way} for way in ("rejects", "rejects at the start", "is late")],
)
async def test_ends_an_order_that_is_not_accepted(lab: Lab, restaurant: str) -> None:
    early = restaurant == "rejects at the start"
    run = await place(lab, decided=False if early else None)
    before = [activity("announce_order", ORDER)] + ([] if early else [timer(30, awaited=False)])
    if not early:
        await run.quiet()
        expect_steps(run, *before)
    if restaurant == "rejects":
        await decide(run, False)
    if restaurant == "is late":
        await accept_too_late(lab, run)
    await run.result()

    try:
        expect_steps(run, *before, news(ORDER, "rejected"))
    except Failed as failure:
        choice = Mention(r"(?s)if .*'rejected'"), "Whether to reject is decided here."
        failure.also = [*failure.also, choice]
        raise
    expect_thirty_seconds(*run.history.activities)
    await run.returns("rejected")


@check(task=2, points=3, promises=[2, 5])
async def test_delivers_through_a_child(lab: Lab) -> None:
    with promise(2):
        for order, waited in ((ORDER, True), (OTHER, False)):
            run = await place(lab, order, decided=None if waited else True)
            if waited:
                await decide(run, True)
            child = await expect_delivery(lab, run, waited=waited)

            expect(
                child.id == f"delivery-{order['order_id']}",
                "wrong-child-id",
                f"The child's ID should be 'delivery-{order['order_id']}', not {child.id!r}.\n"
                "An ID made from the order lets anyone find the delivery, and stops a second one.",
                "Pass `id=`, built from the order's own ID.",
                at=run.history.children[0],
            )
            expect_steps(
                child, timer(4), news(order, "at the door"), among=[*ACTIVITIES, "timer", "child"]
            )
            expect_thirty_seconds(*child.history.activities, run.history.activities[-1])
            await child.returns(None)


@check(task=3, points=2, promises=[3])
async def test_the_child_signals_its_progress(lab: Lab) -> None:
    run = await place(lab, decided=True)
    child = await expect_delivery(lab, run, waited=False)

    leaving, arriving = (Wanted("signal to", "progress", (stage,)) for stage in STAGES)
    expect_steps(child, leaving, timer(4), news(ORDER, "at the door"), arriving)
    for signal in child.history.of("signal to"):
        expect(
            signal.id == run.id,
            "wrong-recipient",
            f"The signal went to {signal.id!r}, but the parent's ID is {run.id!r}.",
            "Whoever starts an order chooses its workflow ID. Ask `workflow.info()` for it.",
            at=signal,
        )


@check(task=3, points=2, promises=[4], needs=[test_the_child_signals_its_progress], restarts=True)
async def test_logs_each_stage_once_despite_a_crash(lab: Lab) -> None:
    run = await place(lab, decided=True)
    await lab.until(lambda: run.history.of("signal", "progress"), "the courier to set off")
    lines = [f"Courier: {stage}" for stage in STAGES]
    expect_logged(lab, lines[0])
    await lab.worker.crash()
    await expect_delivery(lab, run, waited=False)

    for line in lines:
        expect_logged(lab, line)
        expect(
            lab.output.count(line) == 1,
            "logged-again",
            f"{line!r} was written more than once.\n"
            "A worker rebuilds a run by replaying it, and that runs this handler again.",
            "Use the workflow's own logger, which is silent during replay.",
            at=Definition("progress"),
            also=[(Mention(r".*\(.*Courier"), "The line is written here.")],
        )


def expect_logged(lab: Lab, line: str) -> None:
    expect(
        line in lab.output,
        "not-logged",
        f"The signal `progress` arrived, but no line with {line!r} was logged.",
        "Log each stage as it arrives, at level INFO or above.",
        at=Definition("progress"),
    )


@replay_check(task=3, points=1, promises=[1, 2, 3])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    run = await place(lab)
    await decide(run, True)
    await run.result()


@recording("unanswered")
async def unanswered(lab: Lab) -> Run:
    run = await place(lab)
    await run.result()
    return run


# No accepted order is recorded. A wait that is over at once may or may not use up a timer ID, and
# right answers differ in that, and in where they cancel a timer.
@recording("rejected")
async def rejected(lab: Lab) -> Run:
    run = await place(lab, decided=False)
    await run.result()
    return run


@recording("delivery")
async def delivery(lab: Lab) -> Run:
    return await expect_delivery(lab, await place(lab, decided=True), waited=False)
