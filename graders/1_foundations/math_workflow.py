"""What labs 101 to 106 all require of MathWorkflow."""

from hypothesis import strategies as st

from durable_labs.judge import (
    ACTIVITIES,
    Definition,
    Failed,
    Lab,
    Mention,
    Run,
    activity,
    expect,
    expect_steps,
    fail,
)

NUMBERS = st.integers(-1000, 1000)
HOUR = 3600


async def start(lab: Lab, a: int = 3, b: int = 4, **options: object) -> Run:
    return await lab.start("MathWorkflow", {"a": a, "b": b}, id="math-wf", **options)


async def start_with_signal(lab: Lab, value: int) -> Run:
    return await start(lab, start_signal="submit", start_signal_args=[value])


async def park(lab: Lab, a: int = 3, b: int = 4) -> Run:
    run = await start(lab, a, b)
    await run.parked()
    return run


async def complete(lab: Lab) -> Run:
    """A run that is sent nothing, from its start to its end."""
    run = await start(lab)
    await run.result()
    return run


def expect_no_timer(run: Run) -> None:
    """For a run whose signal came with its start."""
    for timer in run.history.timers:
        fail(
            "needless-timer",
            "The value had already arrived, but the workflow still set a timer.",
            "Let `wait_condition` set the timer: it sets none if the condition already holds.",
            at=timer,
        )


def expect_activities(run: Run, *names: str) -> None:
    """Exactly these activities ran, in this order, each after the one before had finished."""
    try:
        expect_steps(run, *map(activity, names), among=ACTIVITIES)
    except Failed as failure:
        for name in [name for name in names if name not in run.history.activity_names][:1]:
            failure.also = [*failure.also, *ways_around(name)]
        raise


def ways_around(name: str) -> list[tuple[Mention, str]]:
    """The statements that can keep a run from this activity."""
    return [
        (Mention(rf"(?s)if .*\b{name}\b", within="run"), f"`{name}` depends on this test."),
        (Mention(r"if [^\n]*:\n\s+return", within="run"), "This can end the run early."),
    ]


async def expect_activity_result(lab: Lab, name: str, input: dict[str, int], result: int) -> None:
    """The activity gives this result when it is run alone."""
    actual = await lab.activity(name, input)
    expect(
        actual == result and isinstance(actual, int),
        "wrong-activity-result",
        f"`{name}` returned {actual!r}, not {result}.",
        "Return the number that the lesson asks for.",
        at=Definition(name),
    )


async def expect_result_of_activities(run: Run, expected: int) -> None:
    """For a run in which the grader answered in place of the activities."""
    result = await run.result()
    expect(
        result == expected,
        "result-ignored",
        f"The grader made the activities give other numbers, so the result should be {expected}, "
        f"but it was {result!r}.\n{run.last_steps}",
        "Use what each activity returns, and leave the arithmetic to the activities.",
        at=run,
    )
