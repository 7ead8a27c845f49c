import json
from collections.abc import Callable
from datetime import timedelta
from itertools import zip_longest
from typing import Any

from hypothesis import strategies as st
from math_workflow import NUMBERS

from durable_labs.judge import Call, Definition, Lab, Mention, Run, check, fail, show

WAITS = st.integers(100, 200_000)
REASONS = st.text("abcdefgh", min_size=3, max_size=8)
# More than nine, for IDs are text. Several are false, or look like a list of arguments.
VALUES = [1, [], [2], [3, 4], None, False, "", {"a": 5}, 1, "six", 7]
MISHAPS = "that carried on after one activity failed, one timed out and one was cancelled"

EVERY_SIGNAL = "List every signal event in order, each with all of its decoded arguments."
BY_EVENT_ID = (
    "List activities as they were scheduled, and give a result only to the one whose event ID "
    "the completion names."
)
AS_DECODED = "Keep the order of the events, and give each value just as it was decoded."
NO_RESULT = "List every scheduled activity. One that has not completed has the result None."
STILL_OPEN = "Only one of the six closing events ends a run. Until then it is Running."
CLOSING_EVENT = "The last event says how the run closed. Compare with the lesson's table of states."
ROOT_CAUSE = "Follow the failure's `cause` for as long as it has one, and give that message."
UNTIL_ENDED = (
    "List each timer and activity, oldest first, from the event that begins it until an event "
    "that ends it names that event's ID."
)
EVERY_ENDING = (
    "Two kinds of event end a timer, and four an activity. A request to cancel ends nothing."
)
CLOSED = "A closed run waits for nothing, even if no event ended its timer."

RESULT = r"\w+\.(\w+\.)?result$", "The result is read here."
ENDINGS = r"(?i)(if|elif) [^\n]*activity_?task_?(completed|failed)", "An activity is ended here."
LEADS = {
    BY_EVENT_ID: [RESULT],
    AS_DECODED: [RESULT],
    ROOT_CAUSE: [(r"(if|while) [^\n]*cause", "The cause is followed here.")],
    UNTIL_ENDED: [(r"[\w.]+\.start_to_fire_timeout", "A timer's length is read here."), ENDINGS],
    EVERY_ENDING: [ENDINGS],
}
"""For each piece of advice, the statements that it is about."""


async def start(lab: Lab, workflow_type: str, *args: object, **options: object) -> Run:
    """Start one of the grader's workflows, and let it go as far as it can."""
    if not lab.histories:
        await lab.worker.deploy("lab104_workflows.py")
    run = await lab.start(workflow_type, *args, id=f"run-{len(lab.histories) + 1}", **options)
    await run.quiet()
    return run


def scheduled_first(call: Call) -> bool:
    return call.attempt is not None and call.made_in.activity_id == "1"


async def start_mishaps(lab: Lab) -> tuple[Run, Callable[[], None]]:
    """A run that has asked `linger` to cancel, and the function that lets `linger` hear of it."""
    lab.hold("multiply", times=1)
    lingering, adding = lab.hold("linger"), lab.hold("add", times=1)
    run = await start(lab, "MishapWorkflow", 3, 4)
    await lab.until(lambda: lingering.held, "`linger` to start")
    # An activity that has not started is cancelled at once, so only now may the request follow.
    adding.release()
    await run.quiet()
    return run, lingering.release


async def cut_short(lab: Lab) -> list[tuple[str, str, Run]]:
    """Runs that were closed while they waited, each with its situation and its state."""
    waiting = ("WaitWorkflow", {"a": 3, "b": 4}, 3600)
    cancelled, terminated = await start(lab, *waiting), await start(lab, *waiting)
    timed_out = await start(lab, *waiting, execution_timeout=timedelta(minutes=1))
    await cancelled.cancel()
    await terminated.handle.terminate(reason="no longer needed")
    await timed_out.closed()
    return [
        ("that was cancelled while it waited", "Canceled", cancelled),
        ("that was terminated while it waited", "Terminated", terminated),
        ("that timed out while it waited", "TimedOut", timed_out),
    ]


async def expect_answer(
    lab: Lab, function: str, run: Run, situation: str, expected: object, fix: str
) -> None:
    """The learner's function gives this for the run's history, before any continue-as-new."""
    actual = await lab.call(function, run.histories[0])
    if actual != expected:
        happened = f"The history is of a run {situation}.\n{difference(function, actual, expected)}"
        also = [
            (Mention(pattern, within=function), why)
            for advice, leads in LEADS.items()
            if advice in fix
            for pattern, why in leads
        ]
        fail("misread-history", happened, fix, at=Definition(function), also=also)


def difference(function: str, actual: object, expected: object) -> str:
    subject = f"`{function}` gave"
    expected = json.loads(json.dumps(expected, sort_keys=True))  # As the answer's keys arrive.
    if isinstance(actual, list) and isinstance(expected, list) and len(repr(expected)) > 80:
        pairs = enumerate(zip_longest(actual, expected, fillvalue=...))
        index, (actual, expected) = next((i, p) for i, p in pairs if p[0] != p[1])
        subject += f", at index {index}"
    yours, right = ("nothing" if it is ... else show(it, 120) for it in (actual, expected))
    return f"{subject}:\n  yours:    {yours}\n  expected: {right}"


@check(
    task=1,
    points=2,
    promises=[1],
    examples=[{"value": 5, "word": "hello"}],
    given={"value": NUMBERS, "word": REASONS},
    draws=2,
    restarts=True,
)
async def test_lists_the_signals_received(lab: Lab, value: int, word: str) -> None:
    run = await start(lab, "WaitWorkflow", {"a": 3, "b": 4}, 3600)
    await expect_answer(lab, "signals", run, "that has had no signal", [], EVERY_SIGNAL)

    sent: list[tuple[str, list[Any]]] = [
        ("note", [word, value]),
        ("ping", []),
        ("ping", []),
        ("attach", [[word]]),
        ("attach", [None]),
        ("submit", [value]),
    ]
    for name, args in sent:
        await run.signal(name, *args)
    await run.closed()
    expected = [{"name": name, "args": args} for name, args in sent]
    situation = "that was sent note, ping twice, attach twice and submit"
    await expect_answer(lab, "signals", run, situation, expected, EVERY_SIGNAL)


@check(
    task=2,
    points=2,
    promises=[2],
    examples=[{"a": 3, "b": 4}, {"a": 0, "b": 0}],
    given={"a": NUMBERS, "b": NUMBERS},
    draws=2,
    restarts=True,
)
async def test_pairs_each_activity_with_its_result(lab: Lab, a: int, b: int) -> None:
    first = lab.hold("add", when=scheduled_first)
    run = await start(lab, "OverlapWorkflow", a, b, 100)
    expected: list[dict[str, Any]] = [
        {"name": "add", "args": [{"a": a, "b": b}], "result": None},
        {"name": "add", "args": [{"a": a, "b": b + 1}], "result": a + b + 1},
        {"name": "multiply", "args": [a, b], "result": a * b},
    ]
    situation = "with three activities at once, of which the first is still running"
    await expect_answer(lab, "activities", run, situation, expected, f"{BY_EVENT_ID} {NO_RESULT}")

    first.release()
    await run.quiet()
    expected[0]["result"] = a + b
    situation = "with three activities at once, of which the first finished last"
    await expect_answer(lab, "activities", run, situation, expected, BY_EVENT_ID)


@check(
    task=2, points=1, promises=[2], needs=[test_pairs_each_activity_with_its_result], restarts=True
)
async def test_lists_activities_that_gave_no_result(lab: Lab) -> None:
    run, release = await start_mishaps(lab)
    release()
    await run.quiet()

    expected: list[dict[str, Any]] = [
        {"name": "refuse", "args": ["no"], "result": None},
        {"name": "multiply", "args": [3, 4], "result": None},
        {"name": "linger", "args": [], "result": None},
        {"name": "add", "args": [{"a": 3, "b": 4}], "result": 7},
    ]
    await expect_answer(lab, "activities", run, MISHAPS, expected, NO_RESULT)

    run = await start(lab, "EchoWorkflow", VALUES)
    expected = [{"name": "echo", "args": [value], "result": value} for value in VALUES]
    situation = "whose eleven activities each returned their argument"
    await expect_answer(lab, "activities", run, situation, expected, AS_DECODED)


@check(
    task=3,
    points=1,
    promises=[3],
    examples=[{"value": 7, "reason": "out of paper"}],
    given={"value": NUMBERS, "reason": REASONS},
    draws=2,
    restarts=True,
)
async def test_gives_the_result_or_the_root_cause(lab: Lab, value: int, reason: str) -> None:
    run = await start(lab, "WaitWorkflow", {"a": 3, "b": 4}, 3600)
    await run.signal("submit", value)
    await run.closed()
    expected = {"state": "Completed", "detail": 7 - value}
    await expect_answer(lab, "outcome", run, f"that returned {7 - value}", expected, CLOSING_EVENT)

    causes = ["its own error", "an activity's error", "an error that wraps an activity's error"]
    for depth, cause in enumerate(causes):
        run = await start(lab, "FailingWorkflow", reason, depth)
        expected = {"state": "Failed", "detail": reason}
        await expect_answer(lab, "outcome", run, f"that failed with {cause}", expected, ROOT_CAUSE)


@check(
    task=3, points=1, promises=[3], needs=[test_gives_the_result_or_the_root_cause], restarts=True
)
async def test_tells_the_other_states_apart(lab: Lab) -> None:
    async def expect_state(run: Run, situation: str, state: str) -> None:
        fix = STILL_OPEN if state == "Running" else CLOSING_EVENT
        await expect_answer(lab, "outcome", run, situation, {"state": state, "detail": None}, fix)

    await expect_state(await start(lab, "CountdownWorkflow", 0), "that returned None", "Completed")
    run = await start(lab, "EchoWorkflow", [0])
    await run.closed()
    completed = {"state": "Completed", "detail": [0]}
    await expect_answer(lab, "outcome", run, "that returned [0]", completed, AS_DECODED)
    run = await start(lab, "CountdownWorkflow", 1)
    await expect_state(run, "that continued as new", "ContinuedAsNew")
    for situation, state, run in await cut_short(lab):
        await expect_state(run, situation, state)

    run, release = await start_mishaps(lab)
    release()
    await run.quiet()
    await expect_state(run, MISHAPS, "Running")
    await lab.worker.stop()
    await run.cancel()
    await lab.settle()
    await expect_state(run, "that was asked to cancel while no worker was up", "Running")


@check(
    task=4,
    points=2,
    promises=[4],
    examples=[{"wait": 3600}, {"wait": 86400}],
    given={"wait": WAITS},
    draws=2,
    restarts=True,
)
async def test_says_what_an_open_run_waits_for(lab: Lab, wait: int) -> None:
    async def expect_waits(situation: str, *expected: str) -> None:
        await expect_answer(lab, "waiting_for", run, situation, list(expected), UNTIL_ENDED)

    held = lab.hold("add")
    run = await start(lab, "OverlapWorkflow", 3, 4, wait)
    long, short, add = f"timer {2 * wait}s", f"timer {wait}s", "activity add"
    await expect_waits("with two timers and two activities under way", long, add, add, short)
    held.release()
    await run.quiet()
    await expect_waits("whose activities have finished, but not its timers", long, short)
    await lab.sleep(wait + 1)
    await expect_waits("in which the second of two timers has fired", long)
    await lab.sleep(wait)
    await expect_waits("whose activities and timers have all finished")


@check(task=4, points=1, promises=[4], needs=[test_says_what_an_open_run_waits_for], restarts=True)
async def test_drops_waits_that_ended_in_other_ways(lab: Lab) -> None:
    for situation, _, run in await cut_short(lab):
        await expect_answer(lab, "waiting_for", run, situation, [], CLOSED)

    run, release = await start_mishaps(lab)
    situation = (
        "in which one activity failed, one timed out, a timer was cancelled, "
        "and `linger` has only been asked to cancel"
    )
    await expect_answer(lab, "waiting_for", run, situation, ["activity linger"], EVERY_ENDING)
    release()
    await run.quiet()
    await expect_answer(lab, "waiting_for", run, MISHAPS, [], EVERY_ENDING)

    last = lab.hold("echo", when=lambda call: not scheduled_first(call))
    run = await start(lab, "EchoWorkflow", [1, 2])
    situation = "with an activity, and then two timers of one length"
    expected = ["activity echo", "timer 60s", "timer 60s"]
    await expect_answer(lab, "waiting_for", run, situation, expected, UNTIL_ENDED)
    last.release()

    lab.hold("add", when=scheduled_first)
    run = await start(lab, "OverlapWorkflow", 1, 1, 100)
    situation = "in which the second `add` has finished, but not the first"
    expected = ["timer 200s", "activity add", "timer 100s"]
    await expect_answer(lab, "waiting_for", run, situation, expected, UNTIL_ENDED)
