"""Run one scenario in a clean lab."""

import asyncio
import math
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from temporalio.client import WorkflowUpdateFailedError
from temporalio.service import RPCError, RPCStatusCode

from durable_labs import debug, machine
from durable_labs.errors import KitError
from durable_labs.history.steps import History
from durable_labs.judge.api.lab import Lab
from durable_labs.judge.api.worker import Worker
from durable_labs.judge.budget import Budget
from durable_labs.judge.crashes import Crash
from durable_labs.judge.diagnosis.diagnose import diagnose
from durable_labs.judge.failure import Failed, RetryScenario
from durable_labs.model.causes import explain, explain_error
from durable_labs.model.finding import Finding
from durable_labs.protocol.relay import RELAY
from durable_labs.text import describe, shorten

_DEBUG_DEADLINE = 7 * 86400
_DEV_SERVER_IDLE = 8.0
"""Hosts also wait while that server works, which can take seconds on a busy machine."""
_TRIES = 6
_TRIES_IN_DOUBT = 3
_PAUSES = 20


@dataclass(frozen=True)
class Setup:
    """What a scenario may do."""

    budget: Budget
    restarts: bool = False
    races: bool = False
    dev_server: bool = False


@dataclass(frozen=True)
class ScenarioOutcome:
    finding: Finding | None
    output: str
    histories: list[History]
    promise: int | None = None
    """The number of the one that the check said was broken."""


async def run_scenario(
    lab: Lab,
    scenario: Callable[[], Awaitable[object]],
    setup: Setup,
    crash: Crash | None = None,
) -> ScenarioOutcome:
    """Run a scenario, and again for as long as the machine may have had a part in its outcome."""
    processes = lab.processes
    if setup.dev_server:
        idle = max(setup.budget.idle, _DEV_SERVER_IDLE)
        setup = replace(setup, budget=replace(setup.budget, idle=idle))
    if debug.terminal():
        patient = replace(setup.budget, idle=math.inf, deadline=_DEBUG_DEADLINE)
        setup = replace(setup, budget=patient)
    tries = pauses = 0
    while True:
        unloadable, paused = processes.unloadable, processes.pauses.count()
        try:
            outcome: ScenarioOutcome | Exception = await _run_once(lab, scenario, setup, crash)
        except Exception as error:
            outcome = error
        if processes.pauses.count() != paused and not debug.terminal():
            pauses += 1
            if pauses > _PAUSES:
                raise KitError(f"The machine stood still {pauses} times during one scenario.")
        elif _stands(outcome, lab, tries := tries + 1):
            break
        processes.unloadable = unloadable

    if isinstance(outcome, RetryScenario):
        raise KitError(f"In each of {_TRIES} tries, {outcome}.")
    if isinstance(outcome, Exception):
        raise outcome
    if outcome.finding:
        processes.require_room()
        if asked := processes.hosts.unsupported:
            raise KitError(
                f"Line {asked.place.line} asks what only a real server can answer: "
                f"{shorten(asked.message, 160)}\nTo be graded, do it in another way."
            )
    return outcome


def _stands(outcome: ScenarioOutcome | Exception, lab: Lab, tries: int) -> bool:
    """Whether to accept this outcome, of the last of so many tries."""
    if isinstance(outcome, Exception):
        # With UNKNOWN, the server answers a race within itself.
        raced = isinstance(outcome, RPCError) and outcome.status == RPCStatusCode.UNKNOWN
        return not (raced or isinstance(outcome, RetryScenario)) or tries >= _TRIES
    if not (finding := outcome.finding):
        return True
    doubtful = (
        lab.processes.skipper.ran_in_real_time
        or finding.code == "exited"  # The system may have killed it.
        # No line of the code waits. The server drops a task that cancels a timer as that fires.
        or (finding.code == "stalled" and not finding.line)
        or machine.tells_of_shortage(finding.message)
    )
    return not doubtful or tries >= _TRIES_IN_DOUBT


async def _run_once(
    lab: Lab,
    scenario: Callable[[], Awaitable[object]],
    setup: Setup,
    crash: Crash | None,
) -> ScenarioOutcome:
    processes, budget, passed = lab.processes, setup.budget, False
    try:
        async with asyncio.timeout(budget.deadline) as deadline:
            await processes.begin(budget, setup.dev_server)
            lab.worker = Worker(processes, setup.restarts, setup.races)
            if crash:
                crash.arrange(processes.skipper, lab.worker)
            failure = await _attempt(lab, scenario)
            output = processes.hosts.read_output().take()
            if failure:
                finding = await diagnose(lab, failure)
                return ScenarioOutcome(finding, output, lab.histories, failure.promise)
            await processes.end()
            passed = True
            return ScenarioOutcome(None, output, lab.histories)
    except TimeoutError:
        if deadline.expired():
            raise KitError(f"The scenario had not ended after {budget.deadline:g} s.") from None
        raise
    finally:
        if not passed:
            await processes.stop()


async def step_through(lab: Lab, outcome: ScenarioOutcome, budget: Budget) -> None:
    """Replay a scenario's runs with the breakpoints in workflow code turned on."""
    histories = [history for history in outcome.histories if history.workflow.name != RELAY]
    converter = lab.processes.converter

    async def replay() -> None:
        lab.environment[debug.STOP_IN_WORKFLOWS] = "1"
        lab.processes.converter = converter
        await lab.processes.replay(histories, lab.processes.answer)

    if histories:
        await run_scenario(lab, replay, Setup(budget))


async def _attempt(lab: Lab, scenario: Callable[[], Awaitable[object]]) -> Failed | None:
    try:
        await scenario()
        await lab.settle()
    except Failed as failure:
        return failure
    except AssertionError as error:
        asserted = traceback.extract_tb(error.__traceback__)[-1].line or ""
        finding = explain("assertion", str(error).partition("\n")[0] or asserted)
        return Failed(finding, lab.histories[-1].workflow if lab.histories else None, certain=False)
    except WorkflowUpdateFailedError as error:
        finding = explain_error(describe(error.cause), "update-failed", "An update failed:", None)
        return Failed(finding, lab.histories[-1].workflow if lab.histories else None, certain=False)
    return None
