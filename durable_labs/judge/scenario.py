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
from durable_labs.finding import Finding, explain, explain_error
from durable_labs.history.steps import History
from durable_labs.host.relay import RELAY
from durable_labs.host.source import describe
from durable_labs.judge.budget import Budget
from durable_labs.judge.crashes import Crash
from durable_labs.judge.diagnosis import diagnose
from durable_labs.judge.failure import Failed, Slipped
from durable_labs.judge.lab import Lab
from durable_labs.judge.worker import Worker

_DEBUG_DEADLINE = 7 * 86400
_TRIES = 6
_TRIES_IN_DOUBT = 3
_PAUSES = 20


@dataclass(frozen=True)
class Played:
    finding: Finding | None
    output: str
    histories: list[History]


async def play(
    lab: Lab,
    scenario: Callable[[], Awaitable[object]],
    budget: Budget,
    restarts: bool,
    crash: Crash | None = None,
) -> Played:
    """An outcome counts only if the machine had no part in it. Otherwise it is run again."""
    bench = lab.bench
    if debug.terminal():
        budget = replace(budget, idle=math.inf, deadline=_DEBUG_DEADLINE)
    tries = pauses = 0
    while True:
        unloadable, paused = bench.unloadable, bench.pauses.count()
        try:
            outcome: Played | Exception = await _play_once(lab, scenario, budget, restarts, crash)
        except Exception as error:
            outcome = error
        if bench.pauses.count() != paused and not debug.terminal():
            pauses += 1
            if pauses > _PAUSES:
                raise KitError(f"The machine stood still {pauses} times during one scenario.")
        elif _stands(outcome, lab, tries := tries + 1):
            break
        bench.unloadable = unloadable

    if isinstance(outcome, Slipped):
        raise KitError(f"In each of {_TRIES} tries, {outcome}.")
    if isinstance(outcome, Exception):
        raise outcome
    if outcome.finding:
        bench.require_room()
        if bench.hosts.unsupported:
            raise KitError(f"{bench.hosts.unsupported}\nTo be graded, do it in another way.")
    return outcome


def _stands(outcome: Played | Exception, lab: Lab, tries: int) -> bool:
    """Whether to accept this outcome, of the last of so many tries."""
    if isinstance(outcome, Exception):
        # With UNKNOWN, the server answers a race within itself.
        raced = isinstance(outcome, RPCError) and outcome.status == RPCStatusCode.UNKNOWN
        return not (raced or isinstance(outcome, Slipped)) or tries >= _TRIES
    if not (finding := outcome.finding):
        return True
    # A process that ends without a stack was killed, perhaps by the system.
    was_killed = finding.code == "exited" and not finding.line
    doubtful = lab.bench.scene.slipped or was_killed or machine.tells_of_shortage(finding.message)
    return not doubtful or tries >= _TRIES_IN_DOUBT


async def _play_once(
    lab: Lab,
    scenario: Callable[[], Awaitable[object]],
    budget: Budget,
    restarts: bool,
    crash: Crash | None,
) -> Played:
    bench, passed = lab.bench, False
    try:
        async with asyncio.timeout(budget.deadline) as deadline:
            await bench.begin(budget)
            lab.worker = Worker(bench, restarts)
            if crash:
                crash.plant(bench.scene, lab.worker)
            failure = await _attempt(lab, scenario)
            output = bench.hosts.read_output().take()
            if failure:
                return Played(await diagnose(lab, failure), output, lab.histories)
            await bench.end()
            passed = True
            return Played(None, output, lab.histories)
    except TimeoutError:
        if deadline.expired():
            raise KitError(f"The scenario had not ended after {budget.deadline:g} s.") from None
        raise
    finally:
        if not passed:
            await bench.stop()


async def step_through(lab: Lab, played: Played, budget: Budget) -> None:
    """Replay a scenario's runs with the breakpoints in workflow code turned on."""
    histories = [history for history in played.histories if history.workflow.name != RELAY]
    converter = lab.bench.converter

    async def replay() -> None:
        lab.environment[debug.STOP_IN_WORKFLOWS] = "1"
        lab.bench.converter = converter
        await lab.bench.replay(histories, lab.bench.answer)

    if histories:
        await play(lab, replay, budget, restarts=False)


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
