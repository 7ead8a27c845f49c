"""What labs 105 and 106 require of a patched MathWorkflow, and the old runs that it must serve.

In both, `value` is what `submit` carries, and None stands for an hour with no signal.
"""

from math_workflow import (
    HOUR,
    expect_activities,
    expect_no_timer,
    park,
    start_with_signal,
    ways_around,
)

from durable_labs.judge import Lab, Mention, Run, expect, fail

OLD_CODE = "math_old.py"
OLD_ACTIVITIES = ("add", "double_value")
NEW_RUNS: list[dict[str, int | None]] = [
    {"a": 3, "b": 4, "value": 5},
    {"a": 3, "b": 4, "value": None},
    {"a": 0, "b": 0, "value": 0},
    {"a": -4, "b": 1, "value": -2},
]
OLD_RUNS: list[dict[str, int | None]] = [
    {"a": 3, "b": 4, "value": 5},
    {"a": 10, "b": -2, "value": None},
]


async def park_old_run(lab: Lab, a: int = 3, b: int = 4) -> Run:
    await lab.worker.deploy(OLD_CODE)
    return await park(lab, a, b)


async def finish_old_run(lab: Lab, value: int | None, *, early: bool = False) -> Run:
    """A run that the old code saw through, from its start to its end."""
    if early and value is not None:
        await lab.worker.deploy(OLD_CODE)
        run = await start_with_signal(lab, value)
    else:
        run = await park_old_run(lab)
        await submit(run, value)
    await run.result()
    return run


async def submit(run: Run, value: int | None) -> None:
    if value is not None:
        await run.signal("submit", value)


async def finish(run: Run, value: int | None) -> None:
    """End a parked run's wait, which must still be lab 103's."""
    await submit(run, value)
    await run.result()
    timers = run.history.timers
    expect(
        [(timer.duration, timer.status) for timer in timers]
        == [(HOUR, "fired" if value is None else "cancelled")],
        "wrong-timer",
        "The wait should be one timer of 1h, which a signal cancels.\n"
        f"This run had: {', '.join(map(str, timers)) or 'no timer'}.",
        "Leave the wait as it was in lab 103.",
        at=timers[-1] if timers else run,
    )


async def finish_early(lab: Lab, value: int) -> Run:
    """A new run whose signal comes with its start."""
    run = await start_with_signal(lab, value)
    await run.result()
    expect_no_timer(run)
    return run


async def finish_after_a_crash(lab: Lab, value: int) -> Run:
    """A new run whose worker is killed while it waits."""
    run = await park(lab)
    await lab.worker.crash()
    await finish(run, value)
    return run


def expect_new_path(run: Run, step: str) -> None:
    """The old activities ran, and then the new one."""
    if tuple(run.history.activity_names) == OLD_ACTIVITIES and not run.history.of("local activity"):
        for marker in run.history.of("patch"):
            fail(
                "new-step-skipped",
                f"`patched` is true for this new run, but the added `{step}` never ran.\n"
                f"{run.last_steps}",
                "Run the new activity whenever `patched` is true. False is for old runs.",
                at=marker,
                also=[(run, "The run ended here."), *ways_around(step)],
            )
    expect_activities(run, *OLD_ACTIVITIES, step)


def expect_passed_on(run: Run, *values: int) -> None:
    """With the grader answering for them, the activities after `add` were given these values."""
    for step, value in zip(run.history.activities[1:], values, strict=True):
        expect(
            step.args == [{"value": value}],
            "result-ignored",
            f"The grader made the activities give other numbers, so this `{step.name}` should "
            f"get {value}.\n{run.last_steps}",
            "Build each activity's input from what the one before it returned.",
            at=step,
        )


def expect_marker(run: Run, patch_id: str) -> None:
    """For a run that took the new path."""
    markers = run.history.of("patch")
    expect(
        markers,
        "missing-patch",
        "This new run took the new step, but its history has no patch marker.\n"
        "On replay, only a marker can tell it from a run of the old code.",
        f'Let `workflow.patched("{patch_id}")` decide whether this step runs.',
        at=run.history.activities[-1],
        also=[(Mention(r"[\w.]*patched\("), "This run never made this call.")],
    )
    for marker in markers:
        expect(
            marker.id == patch_id,
            "wrong-patch-id",
            f"The marker's ID is {marker.id!r}, not {patch_id!r}.\n"
            "The ID stays in histories, and all later code must ask for the very same one.",
            "Use the patch ID in the lesson, and no other.",
            at=marker,
        )


async def expect_old_path(run: Run, expected: int) -> None:
    """A run that the old code parked has ended as the old code would have ended it."""
    for step in run.history.activities[len(OLD_ACTIVITIES) :]:
        took = (
            f"This run was parked by the old code, so it should return {expected}. "
            f"It took the new step:\n  {step}\n"
        )
        for marker in run.history.of("patch"):
            fail(
                "patch-too-late",
                f"{took}It first got here after its replay had ended, so `patched` was true.",
                "Ask at a point that every parked run has already passed, and keep the answer.",
                at=marker,
            )
        fail(
            "unguarded-change",
            f"{took}Replay cannot object to a step that comes after the end of the history.",
            "Take the new step only when `workflow.patched`, asked before the wait, is true.",
            at=step,
        )
    await run.returns(expected)
    expect_activities(run, *OLD_ACTIVITIES)
