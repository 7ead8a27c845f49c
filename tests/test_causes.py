"""A finding names the cause, the other lines that have a part, and the promise that was broken."""

import textwrap

import pytest
from kit import findings, grade, labs

pytestmark = pytest.mark.slow

LESSON = """---
title: Probe
---
## Contract

1. It returns the sum of what
   `one` gives.
2. It answers every update.
"""
ANSWER = """
import asyncio, os, time
from datetime import timedelta
from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

LONG = timedelta(hours=1)
ONCE = RetryPolicy(
    maximum_attempts=1,
)

@activity.defn
async def one() -> int:
    return 1

@activity.defn
async def machine() -> list:
    return [hash("key"), time.timezone, os.environ["LC_ALL"], os.environ["HOSTNAME"]]

@workflow.defn
class Flow:
    def __init__(self):
        self.total, self.seen, self.lock = 0, [], asyncio.Lock()

    async def step(self, function):
        return await workflow.execute_activity(function, start_to_close_timeout=LONG,
            retry_policy=ONCE)

    async def add(self):
        self.total += await self.step(one)

    @workflow.signal
    def note(self, word: str):
        self.seen.append([word, workflow.info().get_current_history_length()])

    @workflow.update
    async def ask(self):
        self.note("ask")
        await self.lock.acquire()

    @workflow.run
    async def run(self, how: str):
        if how == "together":
            await asyncio.gather(self.add(), self.add())
            return self.total
        try:
            await self.step(one)  # the step
        except ActivityError as error:
            result = repr(error.cause.cause)
            return result
        self.note("one")
        await workflow.wait_condition(lambda: len(self.seen) == 4)
        return self.seen
"""
GRADER = """
from durable_labs.judge import *

@check(task=1, points=1, {options})
async def test_it(lab):
{body}
"""


@pytest.fixture
def finding_of(tmp_path):
    def run(body, options=""):
        body = textwrap.indent(textwrap.dedent(body), "    ")
        files = {
            "exercises/9_probes/lab901_probe.md": LESSON,
            "exercises/9_probes/lab901_probe.py": ANSWER,
            "graders/9_probes/test_lab901_probe.py": GRADER.format(body=body, options=options),
        }
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return next(iter(findings(grade("901", cwd=tmp_path)["labs"][0])), None)

    return run


def related(finding):
    return [ANSWER.split("\n")[it["line"] - 1].strip() for it in finding["related"]]


def test_a_total_that_is_added_to_across_a_wait(finding_of, tmp_path):
    body = 'await (await lab.start("Flow", "together")).returns(2)'
    finding = finding_of(body, "promises=[1]")
    assert (finding["code"], finding["source"]) == (
        "lost-update",
        "self.total += await self.step(one)",
    )
    assert finding["promise"] == {"number": 1, "text": "It returns the sum of what `one` gives."}
    assert "Promise 1: It returns" in labs("grade", "901", cwd=tmp_path).stdout


def test_a_lock_that_is_never_released(finding_of):
    body = """
        run = await lab.start("Flow", "wait")
        await run.update("ask")
        with promise(2):
            await run.update("ask")
    """
    finding = finding_of(body, "promises=[1, 2]")
    assert (finding["code"], finding["source"]) == (
        "lock-not-released",
        "await self.lock.acquire()",
    )
    assert finding["promise"]["number"] == 2


@pytest.mark.parametrize(
    ("at", "happened", "source", "other"),
    [
        ("step", "Wrong.", "# the step", "return await workflow.execute_activity("),
        ("step", "`start_to_close_timeout` is long.", "# the step", "LONG = "),
        ("Option(step, 'maximum_attempts')", "Too few.", "maximum_attempts=1", "# the step"),
    ],
)
def test_a_step_is_blamed_at_the_workflows_own_line(finding_of, at, happened, source, other):
    finding = finding_of(f"""
        run = await lab.start("Flow", "wait")
        await run.parked()
        [step] = run.history.activities
        fail("wrong-step", {happened!r}, at={at})
    """)
    assert source in finding["source"]
    assert other in related(finding)[0]


def test_a_chained_error_that_was_caught(finding_of):
    finding = finding_of("""
        lab.fail_by("chained", "one")
        await (await lab.start("Flow", "wait")).returns(1)
    """)
    assert "ConnectionResetError" in finding["message"]
    assert related(finding) == [
        "except ActivityError as error:",
        "result = repr(error.cause.cause)",
    ]


def test_a_restarted_worker_is_on_another_machine(finding_of):
    body = """
        first = await lab.activity("machine")
        await lab.worker.crash()
        second = await lab.activity("machine")
        assert all(a != b for a, b in zip(first, second)), (first, second)
        assert first[1] and second[1]
    """
    assert finding_of(body, "restarts=True") is None


def test_events_that_race_come_in_one_workflow_task(finding_of):
    body = """
        held = lab.hold("one")
        run = await lab.start("Flow", "wait")
        async with lab.one_task():
            await run.signal("note", "a")
            held.release()
            await lab.settle()
            sent = await run.send_update("ask")
            await run.signal("note", "b")
        await run.answer(await sent)
        seen = await run.result()
        assert len({task for _, task in seen}) == 1, seen
    """
    assert finding_of(body, "races=True") is None
