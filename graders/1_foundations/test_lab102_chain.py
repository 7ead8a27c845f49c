from math_workflow import (
    NUMBERS,
    complete,
    expect_activities,
    expect_activity_result,
    expect_result_of_activities,
    start,
)

from durable_labs.judge import Lab, Run, check, expect, recording, replay_check


@check(
    task=1, points=2, promises=[1], examples=[{"value": 7}, {"value": -3}], given={"value": NUMBERS}
)
async def test_double_value_doubles(lab: Lab, value: int) -> None:
    await expect_activity_result(lab, "double_value", {"value": value}, 2 * value)


@check(
    task=2,
    points=3,
    promises=[2],
    examples=[{"a": 3, "b": 4}, {"a": 5, "b": -5}],
    given={"a": NUMBERS, "b": NUMBERS},
)
async def test_doubles_the_sum_in_two_activities(lab: Lab, a: int, b: int) -> None:
    run = await start(lab, a, b)

    await run.returns(2 * (a + b))
    expect_activities(run, "add", "double_value")


@check(task=2, points=2, promises=[2], needs=[test_doubles_the_sum_in_two_activities])
async def test_passes_each_result_on(lab: Lab) -> None:
    lab.substitute("add", 50)
    lab.substitute("double_value", 1234)
    run = await start(lab)

    await expect_result_of_activities(run, 1234)
    expect_activities(run, "add", "double_value")
    doubling = run.history.activities[1]
    expect(
        doubling.args == [{"value": 50}],
        "result-ignored",
        f"The grader made `add` return 50, but the next step was {doubling}.",
        "Give `double_value` what `add` returned, in a DoubleInput.",
        at=doubling,
    )


@check(
    task=2, points=2, promises=[3], needs=[test_doubles_the_sum_in_two_activities], restarts=True
)
async def test_carries_on_after_the_worker_is_killed(lab: Lab) -> None:
    doubling = lab.hold("double_value", times=1)
    run = await start(lab)
    await lab.until(lambda: doubling.held, "`double_value` to start")
    await lab.worker.crash()

    await run.closed()
    expect(
        run.history.activities[-1].status != "timed out",
        "not-retried",
        "The worker was killed during `double_value`, and no second attempt followed.\n"
        "The server notices a dead worker when an attempt times out, and retries if it may.",
        "Set `start_to_close_timeout`, which limits one attempt, and allow several attempts.",
        at=run.history.activities[-1],
    )
    await run.returns(14)
    expect_activities(run, "add", "double_value")


@replay_check(task=2, points=1, promises=[2])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await complete(lab)


@recording("completed")
async def completed(lab: Lab) -> Run:
    return await complete(lab)
