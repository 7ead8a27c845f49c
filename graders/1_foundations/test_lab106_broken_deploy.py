from math_patching import (
    NEW_RUNS,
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
    submit,
)
from math_workflow import NUMBERS, expect_result_of_activities, park

from durable_labs.judge import Lab, Run, check, recording, replay_check

PATCH = "double-twice"


async def wedge(lab: Lab, value: int | None, a: int = 3, b: int = 4) -> Run:
    """A run that the old code parked, and that woke under the broken deploy."""
    run = await park_old_run(lab, a, b)
    await lab.worker.deploy("math_broken.py", broken=True)
    await submit(run, value)
    await run.wedged()
    return run


async def new_run(lab: Lab, value: int | None, a: int = 3, b: int = 4) -> Run:
    run = await park(lab, a, b)
    expect_new_path(run, "double_value")
    await finish(run, value)
    expect_new_path(run, "double_value")
    return run


@check(
    task=1,
    points=4,
    promises=[1],
    examples=OLD_RUNS,
    restarts=True,
)
async def test_gets_wedged_runs_moving_again(lab: Lab, a: int, b: int, value: int | None) -> None:
    run = await wedge(lab, value, a, b)
    await lab.worker.deploy()
    await run.result()

    await expect_old_path(run, 2 * (a + b) - (value or 0))


@check(
    task=2,
    points=2,
    promises=[2],
    examples=NEW_RUNS,
    given={"a": NUMBERS, "b": NUMBERS, "value": NUMBERS},
    draws=2,
    needs=[test_gets_wedged_runs_moving_again],
)
async def test_doubles_twice_in_a_new_run(lab: Lab, a: int, b: int, value: int | None) -> None:
    run = await new_run(lab, value, a, b)

    await run.returns(4 * (a + b) - (value or 0))


@check(task=2, points=1, promises=[2], needs=[test_doubles_twice_in_a_new_run])
async def test_passes_each_result_on(lab: Lab) -> None:
    lab.substitute("add", 50)
    lab.substitute("double_value", 70)
    run = await finish_early(lab, 5)

    expect_new_path(run, "double_value")
    await expect_result_of_activities(run, 65)
    expect_passed_on(run, 50, 70)


@check(
    task=2,
    points=1,
    promises=[3],
    examples=[{"early": False}, {"early": True}],
    needs=[test_doubles_twice_in_a_new_run],
)
async def test_marks_new_runs_with_the_patch(lab: Lab, early: bool) -> None:
    run = await (finish_early(lab, 5) if early else new_run(lab, None))

    expect_marker(run, PATCH)


@check(task=2, points=1, promises=[3], needs=[test_marks_new_runs_with_the_patch], restarts=True)
async def test_keeps_a_new_run_on_the_new_path_after_a_crash(lab: Lab) -> None:
    run = await finish_after_a_crash(lab, 5)

    expect_new_path(run, "double_value")
    await run.returns(23)


@replay_check(task=2, points=1, promises=[4])
async def test_replays_old_histories_and_own_runs(lab: Lab) -> None:
    await new_run(lab, 5)


# Only the old code's runs are recorded, for the marker's place is the learner's choice.


@recording("wedged")
async def wedged(lab: Lab) -> Run:
    return await wedge(lab, 5)


@recording("old_signalled")
async def old_signalled(lab: Lab) -> Run:
    return await finish_old_run(lab, 5)


@recording("old_early_signal")
async def old_early_signal(lab: Lab) -> Run:
    return await finish_old_run(lab, 5, early=True)


@recording("old_no_signal")
async def old_no_signal(lab: Lab) -> Run:
    return await finish_old_run(lab, None)
