from math_workflow import (
    HOUR,
    NUMBERS,
    complete,
    expect_activities,
    expect_no_timer,
    expect_result_of_activities,
    park,
    start_with_signal,
)

from durable_labs.judge import (
    ACTIVITIES,
    Lab,
    Run,
    activity,
    check,
    expect,
    expect_steps,
    promise,
    recording,
    replay_check,
)


async def submit_and_finish(run: Run, value: int) -> None:
    await run.signal("submit", value)
    await run.ends(
        "missed-signal",
        f"submit({value}) arrived, but the workflow went on waiting here.\n"
        "What it waits for had not come true after the signal's handler ran.",
        "Wait on a condition that tells 'nothing yet' from every value that can be submitted.",
    )


@check(
    task=1,
    points=3,
    promises=[1],
    examples=[
        {"a": 3, "b": 4, "value": 5},
        {"a": 1, "b": 1, "value": 0},
        {"a": 0, "b": 0, "value": -1},
    ],
    given={"a": NUMBERS, "b": NUMBERS, "value": NUMBERS},
)
async def test_subtracts_the_submitted_value(lab: Lab, a: int, b: int, value: int) -> None:
    run = await park(lab, a, b)
    expect_activities(run, "add", "double_value")
    await submit_and_finish(run, value)

    await run.returns(2 * (a + b) - value)


@check(task=1, points=2, promises=[2], needs=[test_subtracts_the_submitted_value])
async def test_keeps_a_value_that_comes_early(lab: Lab) -> None:
    lab.substitute("add", 50)
    lab.substitute("double_value", 100)
    run = await start_with_signal(lab, 5)
    await run.quiet()

    expect(
        not run.history.open,
        "early-signal-lost",
        "submit(5) was sent with the start, and the workflow still waits here for it.\n"
        "A signal's handler can run at any time, even before `run` begins.",
        "Give the attribute its first value in `__init__`, and never reset it in `run`.",
        at=run,
    )
    with promise(1):
        await expect_result_of_activities(run, 95)
        expect_steps(
            run,
            activity("add"),
            activity("double_value", {"value": 50}),
            among=ACTIVITIES,
            when="The grader made `add` return 50",
        )
    expect_no_timer(run)


@check(task=2, points=2, promises=[3], needs=[test_subtracts_the_submitted_value])
async def test_gives_up_after_an_hour(lab: Lab) -> None:
    run = await park(lab)
    timers = run.history.timers

    expect(
        timers,
        "no-timer",
        "The workflow waits here with no timer, so without a signal it would wait for ever.",
        "Give the wait a timeout.",
        at=run,
    )
    expect(
        [timer.duration for timer in timers] == [HOUR],
        "wrong-timer",
        f"The wait should be one timer of 1h, but it set {', '.join(t.name for t in timers)}.",
        "Wait once, for the whole hour. A plain number as a timeout means seconds.",
        at=timers[-1],
    )
    await lab.sleep_until(timers[0].began + HOUR + 1)
    expect(
        not run.history.open,
        "wrong-timer",
        "An hour has passed with no signal, and the workflow is still waiting here.",
        "When the timeout passes, stop waiting and return.",
        at=run,
    )
    await run.returns(14)


@check(task=2, points=2, promises=[4], needs=[test_gives_up_after_an_hour], restarts=True)
async def test_survives_a_crash_while_waiting(lab: Lab) -> None:
    run = await park(lab)
    await lab.worker.crash()
    await lab.sleep(HOUR - 60)
    with promise(1):
        await submit_and_finish(run, 5)
        await run.returns(9)
        expect_activities(run, "add", "double_value")

    for timer in run.history.timers:
        expect(
            timer.status == "cancelled",
            "timer-left-running",
            "The signal came first, but this timer was never cancelled.",
            "Use the `timeout` of `wait_condition`, which cancels its timer for you.",
            at=timer,
        )


@replay_check(task=2, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    run = await park(lab)
    await submit_and_finish(run, 5)


@recording("parked")
async def parked(lab: Lab) -> Run:
    return await park(lab)


@recording("no_signal")
async def no_signal(lab: Lab) -> Run:
    return await complete(lab)


@recording("early_signal")
async def early_signal(lab: Lab) -> Run:
    run = await start_with_signal(lab, 5)
    await run.result()
    return run
