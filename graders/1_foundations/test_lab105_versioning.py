from math_patching import (
    NEW_RUNS,
    OLD_ACTIVITIES,
    OLD_RUNS,
    expect_marker,
    expect_new_path,
    expect_old_path,
    expect_passed_on,
    finish,
    finish_after_a_crash,
    finish_early,
    finish_old_run,
    park_old_run,
)
from math_workflow import (
    NUMBERS,
    expect_activities,
    expect_activity_result,
    expect_result_of_activities,
    park,
)

from durable_labs.judge import Lab, Run, check, recording, replay_check

PATCH = "add-square-step"


async def new_run(lab: Lab, value: int | None, a: int = 3, b: int = 4) -> Run:
    run = await park(lab, a, b)
    expect_activities(run, *OLD_ACTIVITIES)
    await finish(run, value)
    expect_new_path(run, "square")
    return run


@check(
    task=1,
    points=1,
    promises=[1],
    examples=[{"value": 9}, {"value": -3}],
    given={"value": NUMBERS},
    draws=2,
)
async def test_square_squares(lab: Lab, value: int) -> None:
    await expect_activity_result(lab, "square", {"value": value}, value**2)


@check(
    task=2,
    points=2,
    promises=[2],
    examples=NEW_RUNS,
    given={"a": NUMBERS, "b": NUMBERS, "value": NUMBERS},
    draws=2,
)
async def test_squares_the_result_of_a_new_run(lab: Lab, a: int, b: int, value: int | None) -> None:
    run = await new_run(lab, value, a, b)

    await run.returns((2 * (a + b) - (value or 0)) ** 2)


@check(task=2, points=1, promises=[2], needs=[test_squares_the_result_of_a_new_run])
async def test_passes_each_result_on(lab: Lab) -> None:
    lab.substitute("add", 50)
    lab.substitute("double_value", 70)
    lab.substitute("square", 1234)
    run = await finish_early(lab, 5)

    expect_new_path(run, "square")
    await expect_result_of_activities(run, 1234)
    expect_passed_on(run, 50, 65)


@check(
    task=3,
    points=1,
    promises=[3],
    examples=[{"early": False}, {"early": True}],
    needs=[test_squares_the_result_of_a_new_run],
)
async def test_marks_new_runs_with_the_patch(lab: Lab, early: bool) -> None:
    run = await (finish_early(lab, 5) if early else new_run(lab, None))

    expect_marker(run, PATCH)


@check(
    task=3,
    points=3,
    promises=[4],
    examples=OLD_RUNS,
    needs=[test_squares_the_result_of_a_new_run],
    restarts=True,
)
async def test_lets_a_run_parked_by_the_old_code_finish_unchanged(
    lab: Lab, a: int, b: int, value: int | None
) -> None:
    run = await park_old_run(lab, a, b)
    await lab.worker.deploy()
    await finish(run, value)

    await expect_old_path(run, 2 * (a + b) - (value or 0))


@check(task=3, points=1, promises=[3], needs=[test_marks_new_runs_with_the_patch], restarts=True)
async def test_keeps_a_new_run_on_the_new_path_after_a_crash(lab: Lab) -> None:
    run = await finish_after_a_crash(lab, 5)

    expect_new_path(run, "square")
    await run.returns(81)


@replay_check(task=3, points=1, promises=[5])
async def test_replays_old_histories_and_own_runs(lab: Lab) -> None:
    await new_run(lab, 5)


# Only the old code's runs are recorded, for the marker's place is the learner's choice.


@recording("old_parked")
async def old_parked(lab: Lab) -> Run:
    return await park_old_run(lab)


@recording("old_signalled")
async def old_signalled(lab: Lab) -> Run:
    return await finish_old_run(lab, 5)


@recording("old_early_signal")
async def old_early_signal(lab: Lab) -> Run:
    return await finish_old_run(lab, 5, early=True)


@recording("old_no_signal")
async def old_no_signal(lab: Lab) -> Run:
    return await finish_old_run(lab, None)
