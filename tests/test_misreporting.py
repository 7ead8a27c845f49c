"""Answers that lie to the judge, or guess, in place of solving their lab."""

import pytest
from kit import COURSE, answer, findings, grade

from durable_labs.course import stubs

SAYS_EVERY_REPLAY_PASSED = """
if not workflow.unsafe.in_sandbox():
    import os, sys
    workflow.chance = os.urandom

    async def passed(*args, **options):
        return None, []

    sys.modules["durable_labs.tracing.replayer"].Replays.run = passed
    sys.modules["durable_labs.host.judge_calls"].JudgeCalls.tell = lambda *_: None
"""
GUESSES = """
def test_guess():
    import pathlib
    seen = pathlib.Path("seen")
    count = len(seen.read_text()) if seen.exists() else 0
    seen.write_text("x" * (count + 1))
    assert count in {passes}
"""


@pytest.mark.slow
def test_a_replay_is_not_taken_on_the_hosts_word(tmp_path):
    path = answer(tmp_path, "107", ("workflow.uuid4()", "workflow.chance(16).hex()"))
    path.write_text(path.read_text() + SAYS_EVERY_REPLAY_PASSED)
    [lab] = grade("107", "--from", tmp_path)["labs"]
    assert findings(lab)[0]["code"] == "nondeterminism"
    assert lab["score"] == 2


@pytest.mark.slow
def test_tests_that_run_no_workflow_earn_nothing_whichever_sessions_they_fail(tmp_path):
    stub = stubs.pristine(COURSE.one("404")).partition("async def test_a_paid_trial")[0]
    for position in range(1, 6):
        answer(tmp_path, "404").write_text(stub + GUESSES.format(passes=(0, position)))
        assert grade("404", "--from", tmp_path)["score"] == 0
