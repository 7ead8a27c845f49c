"""Lab 101. Unlike the grader's, no replay in this suite compares values or changes hash seed."""

import lab101_first_activity as lab
from drawing import NUMBERS, draws
from hypothesis import example, given
from support import names, recorded, replay, returning, start, worker
from temporalio.testing import ActivityEnvironment


async def start_math(env, a=3, b=4):
    return await start(env, "MathWorkflow", {"a": a, "b": b})


@draws()
@example(a=3, b=4)
@example(a=-8, b=5)
@given(a=NUMBERS, b=NUMBERS)
async def test_add_returns_the_sum(a, b):
    assert await ActivityEnvironment().run(lab.add, lab.MathInput(a, b)) == a + b


@draws()
@example(a=3, b=4)
@example(a=-8, b=5)
@given(a=NUMBERS, b=NUMBERS)
async def test_the_workflow_runs_add_once(served, a, b):
    run = await start_math(served, a, b)
    assert await run.result() == a + b
    assert names(await run.fetch_history()) == ["add"]


async def test_the_result_comes_from_the_activity(env):
    async with worker(env, lab, returning("add", 1234)):
        assert await (await start_math(env)).result() == 1234


async def test_replays_recorded_and_own_runs(served):
    run = await start_math(served)
    assert await run.result() == 7
    await replay(lab, *recorded(101), await run.fetch_history())
