from math_workflow import (
    NUMBERS,
    complete,
    expect_activities,
    expect_activity_result,
    expect_result_of_activities,
    start,
)

from durable_labs.judge import Lab, Run, check, promise, recording, replay_check

PAIRS = [{"a": 3, "b": 4}, {"a": -8, "b": 5}]
HUGE = {"a": 2**53, "b": 1}
"""No float holds their sum."""


@check(task=1, points=3, promises=[1], examples=[*PAIRS, HUGE], given={"a": NUMBERS, "b": NUMBERS})
async def test_add_returns_the_sum(lab: Lab, a: int, b: int) -> None:
    await expect_activity_result(lab, "add", {"a": a, "b": b}, a + b)


@check(task=2, points=3, promises=[2, 3], examples=PAIRS, given={"a": NUMBERS, "b": NUMBERS})
async def test_the_workflow_runs_add_once(lab: Lab, a: int, b: int) -> None:
    run = await start(lab, a, b)

    with promise(2):
        await run.result()
    with promise(3):
        await run.returns(a + b)
    with promise(2):
        expect_activities(run, "add")


@check(task=2, points=2, promises=[3], needs=[test_the_workflow_runs_add_once])
async def test_the_result_comes_from_the_activity(lab: Lab) -> None:
    lab.substitute("add", 1234)

    await expect_result_of_activities(await start(lab), 1234)


@replay_check(task=2, points=2, promises=[2])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await complete(lab)


@recording("completed")
async def completed(lab: Lab) -> Run:
    return await complete(lab)
