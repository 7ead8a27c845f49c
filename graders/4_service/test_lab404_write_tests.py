from dataclasses import dataclass
from pathlib import Path

from durable_labs.judge import (
    Budget,
    Failed,
    FailedTest,
    History,
    Lab,
    Run,
    TestSession,
    check,
    fail,
    promise,
    recording,
)
from durable_labs.services import mail, payments

Edits = list[tuple[str, str]]

WORKFLOW = Path(__file__).with_name("lab404_trial.py").read_text("utf-8")
# The CPU budget is for each test. Their servers work while the host sleeps.
BUDGET = Budget(cpu=3, idle=8)
REMIND = 'await workflow.execute_activity("remind", trial, start_to_close_timeout=TIMEOUT)'
FIRST_WAIT = "if await self.cancelled_within(days=11):"
SPLIT_WAIT = "await self.cancelled_within(days=7) or await self.cancelled_within(days=4)"
CHARGE = 'await workflow.execute_activity("charge", trial, start_to_close_timeout=TIMEOUT)'

PAYING = {
    "a customer who pays is reported as unpaid": [('"subscribed"', '"unpaid"')],
    "the reminder goes to someone else": [
        ('"remind", trial', '"remind", Trial("someone.else@example.org", trial.cents)')
    ],
    "the charge is for the wrong amount": [
        ('"charge", trial', '"charge", Trial(trial.email, trial.cents + 1)')
    ],
    "the reminder goes out twice": [(REMIND, f"{REMIND}\n        {REMIND}")],
    "the charge is made to someone else": [
        ('"charge", trial', '"charge", Trial("someone.else@example.org", trial.cents)')
    ],
    "the customer is charged twice": [
        ('return "subscribed"', f'{CHARGE}\n        return "subscribed"')
    ],
}
TIMING = {
    "the reminder comes a day early": [("days=11", "days=10"), ("days=3", "days=4")],
    "the reminder comes a day late": [("days=11", "days=12"), ("days=3", "days=2")],
    "the trial is a day short": [("days=3", "days=2")],
    "the trial is a day long": [("days=3", "days=4")],
}
MISHAPS = {
    "a customer who has cancelled is still reminded": [
        (FIRST_WAIT, "if await self.cancelled_within(days=11) and False:")
    ],
    "a customer who heeds the reminder and cancels is still charged": [
        ("(days=3):", "(days=3) and False:")
    ],
    "a customer who leaves in the first days is reported as unpaid": [
        ('11):\n            return "cancelled"', '11):\n            return "unpaid"')
    ],
    "a customer who cancels after the reminder is reported as unpaid": [
        ('3):\n            return "cancelled"', '3):\n            return "unpaid"')
    ],
    "a charge that keeps failing counts as paid": [('return "unpaid"', "pass")],
    "a failing charge is given up too soon": [("attempts=3", "attempts=2")],
    "a failing charge is tried too often": [("attempts=3", "attempts=4")],
}
DEPLOYS = {
    "the first wait is made in two parts, which wedges trials that are under way": [
        (FIRST_WAIT, f"if {SPLIT_WAIT}:")
    ],
    "a memo is written after the reminder, which wedges trials that are under way": [
        (REMIND, f'{REMIND}\n        workflow.upsert_memo({{"reminded": True}})')
    ],
}
REWRITES = {
    "it runs 26 s early, with other timeouts, retry intervals and Python names": [
        ("days=11", "days=10.9997"),
        ("seconds=30", "seconds=45"),
        ("RetryPolicy(", "RetryPolicy(initial_interval=timedelta(seconds=2), "),
        ("self.cancelled\n", "self.gone\n"),
        ("self.cancelled ", "self.gone "),
        ("self.cancelled,", "self.gone,"),
    ],
    "new runs wait 26 s longer, in two parts, and write a memo, behind `workflow.patched`": [
        (
            FIRST_WAIT,
            'if new := workflow.patched("two-part-wait"):\n'
            '            workflow.upsert_memo({"version": 2})\n'
            f"        if ({SPLIT_WAIT}) if new else await self.cancelled_within(days=11):",
        ),
        ("days=4", "days=4.0003"),
    ],
}
RIGHT = "no bug"
SHOWN_BY = {
    "the reminder comes": ["timer"],
    "the reminder goes": ["remind"],
    "the trial is": ["remind"],
    "cancel": ["cancel", "remind"],
    "leaves": ["cancel"],
    "charge": ["charge"],
    "pays": ["charge"],
}
"""The steps that a run has to take before it can show a bug, by words in the bug's name."""
HANGS = ("test-hangs", "stalled", "spin")
NOTICE = "Ask what a customer would see go wrong, bring that about in a test, and assert on it."


@dataclass
class Tried:
    """One pytest session against the edited workflow."""

    session: TestSession
    runs: list[History]
    hang: str = ""
    """What to try, if the test that failed did so by hanging."""


async def run_tests(lab: Lab, edits: Edits, first: int = 0) -> Tried:
    text = WORKFLOW
    for old, new in edits:
        if old not in text:
            raise LookupError(f"The workflow has no {old!r} to edit.")
        text = text.replace(old, new)
    try:
        return Tried(await lab.run_tests(text, first), await lab.test_runs())
    except Failed as failure:
        finding = failure.finding
        if finding.code not in HANGS:
            raise
    await lab.abandon_call()
    error, fix = finding.message, finding.fix
    if finding.code != "test-hangs":
        error = "A test waits here for something that never comes."
        fix = "Wait only for what a running worker will do, on the same task queue."
    session = TestSession(failed=FailedTest(None, first, error, finding.place))
    return Tried(session, await lab.test_runs(), fix)


def expect_pass(tried: Tried, code: str, subject: str, fix: str) -> None:
    if failed := tried.session.failed:
        if tried.hang:
            fail("test-hangs", f"{subject}\n{failed.error}", tried.hang, at=failed.place)
        what = f"`{failed.name}` failed: " if failed.name else ""
        fail(code, f"{subject}\n{what}{failed.error}", fix, at=failed.place)


def expect_finished(tried: Tried) -> None:
    if unwritten := tried.session.unwritten:
        fail("todo", unwritten.error, at=unwritten.place)


def expect_no_false_alarm(tried: Tried) -> None:
    fix = "Compare what the test expects with the contract, and let no test depend on another."
    with promise(1):
        expect_pass(tried, "false-alarm", "Against the right workflow:", fix)


def reaches_the_bug(bug: str, runs: list[History]) -> bool:
    """Whether the server saw a run get far enough to show it. A replay needs no server."""
    needed = {step for word, steps in SHOWN_BY.items() if word in bug for step in steps}
    took = [{step.name if step.kind != "timer" else "timer" for step in run.steps} for run in runs]
    return bug in DEPLOYS or any(needed <= steps for steps in took)


async def expect_caught(lab: Lab, bugs: dict[str, Edits], first: int, fix: str = NOTICE) -> None:
    """The right workflow is shuffled in among the bugs, so failing by guesswork earns nothing.

    The test that caught one bug is tried first on the next.
    """
    sessions = {}
    for bug in lab.shuffled([*bugs, RIGHT]):
        sessions[bug] = await run_tests(lab, bugs.get(bug, []), first)
        if failed := sessions[bug].session.failed:
            first = failed.number
    expect_no_false_alarm(sessions[RIGHT])
    survivors = [
        bug
        for bug in bugs
        if not (sessions[bug].session.failed and reaches_the_bug(bug, sessions[bug].runs))
    ]
    if survivors:
        expect_finished(sessions[survivors[0]])
        listed = [f"  - {bug}" for bug in survivors]
        happened = "No test ran into these bugs and failed, when each was planted:"
        fail("bug-survived", "\n".join([happened, *listed]), fix, at=None)


@check(task=1, points=0, promises=[1], budget=BUDGET)
async def test_passes_on_the_right_workflow(lab: Lab) -> None:
    # Passing earns nothing by itself: a test that asserts nothing does that.
    tried = await run_tests(lab, [])
    expect_no_false_alarm(tried)
    for call in lab.calls(mail.send, payments.charge):
        fail(
            "not-mocked",
            f"A test ran the real activity, which called `{call.name}`.\n"
            "Outside this course, that would reach a real customer.",
            "Give the test's worker other activities, under the same names.",
            at=call,
        )
    if not tried.session.passed:
        expect_finished(tried)
        fix = "Name each test `test_...`, and skip none."
        fail("no-tests", "pytest found no test to run in the file.", fix, at=None)


@check(task=1, points=2, promises=[2], needs=[test_passes_on_the_right_workflow], budget=BUDGET)
async def test_catches_bugs_in_a_paid_trial(lab: Lab) -> None:
    await expect_caught(lab, PAYING, first=0)


@check(task=2, points=2, promises=[2], needs=[test_passes_on_the_right_workflow], budget=BUDGET)
async def test_catches_bugs_in_timing(lab: Lab) -> None:
    await expect_caught(lab, TIMING, first=1)


@check(task=3, points=2, promises=[2], needs=[test_passes_on_the_right_workflow], budget=BUDGET)
async def test_catches_bugs_in_cancelling_and_retrying(lab: Lab) -> None:
    await expect_caught(lab, MISHAPS, first=2)


@check(task=4, points=2, promises=[2], needs=[test_catches_bugs_in_a_paid_trial], budget=BUDGET)
async def test_catches_changes_that_break_replay(lab: Lab) -> None:
    fix = "New runs cannot show these. Try the code on a run that older code began."
    await expect_caught(lab, DEPLOYS, first=-1, fix=fix)


@check(task=4, points=2, promises=[3], replays=True, budget=BUDGET)
async def test_passes_on_harmless_rewrites(lab: Lab) -> None:
    await lab.replay_recorded()
    # From other starting points, so that a test which needs another to run first fails here.
    for (rewrite, edits), first in zip(REWRITES.items(), (1, -1), strict=True):
        tried = await run_tests(lab, edits, first)
        expect_pass(
            tried,
            "brittle-test",
            f"The workflow still keeps the contract, but {rewrite}. The tests ran in a new order.",
            "Assert only what the contract promises, and let no test depend on another.",
        )
        expect_finished(tried)


@recording("reminded")
async def reminded(lab: Lab) -> Run:
    """The lab file carries a copy of this one, as OLD_RUN."""
    run = await lab.start("TrialWorkflow", {"email": "early@example.com", "cents": 900})
    await lab.sleep(12 * 86400)
    return run
