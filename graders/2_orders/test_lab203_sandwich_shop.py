from durable_labs.judge import (
    Definition,
    Lab,
    Mention,
    RetryScenario,
    Run,
    Step,
    Wanted,
    activity,
    check,
    expect,
    expect_steps,
    recording,
    replay_check,
    timer,
)

ORDER = {"customer": "ada", "filling": "cheese"}
SANDWICH = {"customer": "ada", "name": "today's special"}
MAKING = activity("make_sandwich", ORDER)
OUTCOMES = {"serve": "served", "lend": "lent"}


async def order(lab: Lab, **options: object) -> Run:
    lab.substitute("make_sandwich", SANDWICH)
    return await lab.start("SandwichWorkflow", ORDER, id="sandwich", **options)


def preparation(run: Run) -> tuple[Wanted, Wanted]:
    """With the run's own time for toasting, so that a slip in that fails only one check."""
    lengths = [step.duration for step in run.history.timers[:1] if step.duration != 10]
    return MAKING, timer(lengths[0] if lengths else 3)


def waiting(run: Run) -> Wanted:
    """Likewise, with the run's own time to pay."""
    timers = run.history.timers
    return timer(timers[1].duration if timers[1:] else 10, awaited=False)


async def toast(lab: Lab, run: Run) -> None:
    """Go on to just after the toasting."""
    await run.parked()
    if len(run.history.timers) < 2:
        _, toasting = expect_steps(run, *preparation(run))
        await lab.sleep_until(toasting.began + toasting.duration + 0.1)


async def reach_the_till(lab: Lab) -> tuple[Run, Step]:
    """A run that waits for its payment, and that wait's timer."""
    run = await order(lab)
    await toast(lab, run)
    return run, expect_steps(run, *preparation(run), waiting(run))[-1]


async def answer(run: Run, paid: bool) -> None:
    await run.signal("payment", paid)
    await run.quiet()
    expect(
        len(run.history.activities) > 1 or not run.history.open,
        "missed-signal",
        f"payment({paid}) arrived, but the workflow went on waiting here.",
        "End the wait on any answer. 'Refused' and 'no answer yet' are different states.",
        at=run,
    )


async def expect_hand_over(run: Run, way: str, *, waited: bool = True) -> None:
    await run.result()
    wait = [waiting(run)] if waited else []
    expect_steps(run, *preparation(run), *wait, activity(way, SANDWICH))
    await run.returns(OUTCOMES[way])


@check(task=1, points=1, promises=[1])
async def test_makes_the_sandwich_and_toasts_it(lab: Lab) -> None:
    run = await order(lab)
    await run.parked()

    expect_steps(run, MAKING, timer(3))


@check(
    task=2,
    points=2,
    promises=[2],
    examples=[
        {"paid": True, "after_seconds": 1},
        {"paid": False, "after_seconds": 1},
        {"paid": True, "after_seconds": 9.9},
    ],
)
async def test_acts_on_an_answer_at_once(lab: Lab, paid: bool, after_seconds: float) -> None:
    run, wait = await reach_the_till(lab)
    await lab.sleep_until(wait.began + min(after_seconds, wait.duration - 0.1))
    await answer(run, paid)
    if wait.status == "fired" and wait.ended_before(run.history.of("signal")[0]):
        raise RetryScenario("the timer fired before the answer reached the server")

    await expect_hand_over(run, "serve" if paid else "lend")


@check(task=2, points=1, promises=[2])
async def test_lends_when_nobody_answers(lab: Lab) -> None:
    run, _ = await reach_the_till(lab)

    expect_steps(run, *preparation(run), timer(10, awaited=False))
    await expect_hand_over(run, "lend")


@check(
    task=3,
    points=2,
    promises=[3],
    needs=[test_acts_on_an_answer_at_once],
    examples=[
        {"paid": True, "during": "the start"},
        {"paid": False, "during": "the making"},
        {"paid": True, "during": "the toasting"},
    ],
)
async def test_keeps_an_answer_that_comes_early(lab: Lab, paid: bool, during: str) -> None:
    making = lab.hold("make_sandwich", times=during == "the making")
    if during == "the start":
        run = await order(lab, start_signal="payment", start_signal_args=[paid])
    else:
        run = await order(lab)
        await run.parked()
        await run.signal("payment", paid)
        await lab.settle()
    making.release()
    await run.result()

    for wait in run.history.timers[1:]:
        expect(
            wait.status != "fired",
            "early-signal-lost",
            f"payment({paid}) came during {during}, yet the workflow waited here for an answer.",
            "Give the attribute its first value in `__init__`, and keep an answer at any time.",
            at=wait,
            also=[(Definition("payment"), "The answer is handled here.")],
        )
    await expect_hand_over(run, "serve" if paid else "lend", waited=False)


@check(
    task=3,
    points=1,
    promises=[4],
    needs=[test_keeps_an_answer_that_comes_early],
    examples=[{"first": True}, {"first": False}],
)
async def test_counts_only_the_first_answer(lab: Lab, first: bool) -> None:
    handing_over = lab.hold("serve" if first else "lend")
    run = await order(lab, start_signal="payment", start_signal_args=[first])
    await run.signal("payment", not first)
    await run.parked()
    await run.signal("payment", not first)
    await lab.until(lambda: handing_over.held or not run.history.open, "the sandwich")
    if run.history.open:
        await run.signal("payment", not first)
        await lab.settle()
    handing_over.release()
    result = await run.result()

    expect(
        result != ("lent" if first else "served"),
        "answer-overwritten",
        f"payment({first}) and then payment({not first}) arrived, and a later one counted.",
        "Have the handler leave an answer alone once there is one, even if it is False.",
        at=Definition("payment"),
        also=[
            (Mention("if ", within="payment"), "The later answer got past this."),
            (Mention(r"self\.\w+ \S?= ", within="payment"), "The answer is kept here."),
        ],
    )
    await expect_hand_over(run, "serve" if first else "lend", waited=False)


@check(task=3, points=1, promises=[5], needs=[test_acts_on_an_answer_at_once])
async def test_ignores_a_payment_that_comes_late(lab: Lab) -> None:
    lending = lab.hold("lend")
    run, wait = await reach_the_till(lab)
    await lab.sleep_until(wait.began + wait.duration + 0.1)
    await run.signal("payment", True)
    await lab.settle()
    lending.release()

    expect(
        await run.result() != "served",
        "decision-changed",
        "payment(True) came too late, while `lend` was running, and the workflow said 'served'.\n"
        "A handler can change the workflow's state during any `await`.",
        "Decide once, when the wait ends, and keep the decision in a local variable.",
        at=run,
    )
    await expect_hand_over(run, "lend")


@check(
    task=3,
    points=1,
    promises=[6],
    needs=[test_acts_on_an_answer_at_once],
    restarts=True,
)
async def test_honours_a_payment_made_while_the_worker_was_down(lab: Lab) -> None:
    run, wait = await reach_the_till(lab)
    await lab.worker.stop()
    await run.signal("payment", True)
    await lab.sleep_until(wait.began + wait.duration + 1)
    await lab.worker.start()

    expect(
        await run.result() != "lent",
        "payment-overlooked",
        "payment(True) came in time, but no worker ran until the timer had fired too.\n"
        "The workflow woke to both at once, and lent a sandwich that was paid for.",
        "Decide by the answer that you hold. `workflow.now()` tells when the worker woke, not "
        "when a signal was sent.",
        at=run.history.activities[-1],
        also=[(wait, "The wait is here."), (Definition("payment"), "The answer is handled here.")],
    )
    await expect_hand_over(run, "serve")


@replay_check(task=3, points=1, promises=[1, 2])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    run, _ = await reach_the_till(lab)
    await answer(run, True)


@recording("unanswered")
async def unanswered(lab: Lab) -> Run:
    run = await order(lab)
    await run.result()
    return run


@recording("paid_early")
async def paid_early(lab: Lab) -> Run:
    run = await order(lab, start_signal="payment", start_signal_args=[True])
    await run.result()
    return run
