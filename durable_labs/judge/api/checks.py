"""The decorators that make a grader out of plain async functions."""

import asyncio
import functools
import inspect
import itertools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from durable_labs.course import CheckSpec
from durable_labs.course.spec import sentence
from durable_labs.history.values import show
from durable_labs.judge.api.lab import Lab
from durable_labs.judge.api.run import Run
from durable_labs.judge.budget import Budget
from durable_labs.judge.crashes import Crash
from durable_labs.judge.scenario import ScenarioOutcome, Setup, run_scenario
from durable_labs.model.finding import Promise

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Scenario = Callable[..., Awaitable[None]]

# Each of these costs seconds, or does not depend on the input.
_NOT_SHRUNK = ("spin", "stalled", "memory", "exited", "endless-", "todo", "missing-")


@dataclass(frozen=True)
class Check:
    scenario: Scenario
    task: int
    points: int
    needs: Sequence[object]
    replays: bool
    examples: Sequence[Mapping[str, Any]]
    given: Mapping[str, "SearchStrategy[Any]"]
    draws: int
    shrinks: int
    budget: Budget
    restarts: bool
    crashes: bool
    races: bool
    promises: tuple[int, ...]
    hidden: bool
    dev_server: bool

    async def run(self, lab: Lab, seed: int) -> ScenarioOutcome:
        """The first example that fails, shrunk; or else the first example."""
        outcomes: dict[str, ScenarioOutcome] = {}

        async def failure_of(values: Mapping[str, Any]) -> str | None:
            if repr(values) not in outcomes:
                outcomes[repr(values)] = await self._run_example(lab, values, seed)
            finding = outcomes[repr(values)].finding
            return finding.code if finding else None

        for example in self.examples or ([] if self.given else [{}]):
            if await failure_of(example):
                return outcomes[repr(example)]
        if self.given:
            from durable_labs.judge.examples import search

            # Hypothesis cannot await, so it calls back into this loop from a thread.
            loop = asyncio.get_running_loop()
            smallest = await asyncio.to_thread(
                search,
                self.given,
                self.draws,
                seed,
                lambda values: asyncio.run_coroutine_threadsafe(failure_of(values), loop).result(),
                lambda code: not code.startswith(_NOT_SHRUNK),
                self.shrinks,
            )
            if smallest is not None:
                return outcomes[repr(smallest)]
        return next(iter(outcomes.values()))

    async def _run_example(self, lab: Lab, values: Mapping[str, Any], seed: int) -> ScenarioOutcome:
        scenario = partial(self.scenario, lab, **values)
        tried = [f"{name}={show(value, 120)}" for name, value in values.items()]
        restarts = self.restarts or self.crashes or self.races
        setup = Setup(self.budget, restarts, self.races, self.dev_server)
        if not self.crashes:
            outcome = await run_scenario(lab, scenario, setup)
        else:
            for crash in map(Crash, itertools.count()):
                outcome = await run_scenario(lab, scenario, setup, crash)
                if outcome.finding or not crash.moment:
                    break
            if crash.moment:
                tried.append(f"the worker killed {crash.moment}")
        finding = outcome.finding
        if not finding or finding.code == "todo" or lab.processes.unloadable:
            return outcome
        finding = replace(finding, promise=self._broken_promise(lab, outcome))
        if not tried:
            return replace(outcome, finding=finding)
        message = f"With {', '.join(tried)}:\n{finding.message}"
        if story := lab.processes.skipper.story:
            name = sentence(self.scenario.__name__)
            rerun = f"labs grade {lab.processes.spec.id} --check '{name}' --seed {seed}"
            message = f"{'; '.join(map(str, story))}.\n{finding.message}\n  Rerun: {rerun}"
        return replace(outcome, finding=replace(finding, message=message))

    def _broken_promise(self, lab: Lab, outcome: ScenarioOutcome) -> Promise | None:
        """The one that the failure names, or else the check's only one."""
        number = outcome.promise or (self.promises[0] if len(self.promises) == 1 else 0)
        text = lab.processes.spec.promises.get(number)
        return Promise(number, text) if text else None


_checks: dict[object, Check] = {}
"""By the test function that runs each."""


def checks_in(grader: Mapping[str, object]) -> list[CheckSpec]:
    """The checks among the names of a grader that has been imported."""
    specs: dict[object, CheckSpec] = {}
    for name, test in grader.items():
        if not (inspect.isfunction(test) and (it := _checks.get(test))):
            continue
        if not name.startswith("test_"):
            raise ValueError(f"the name of the check `{name}` must begin with test_")
        if not all(need in specs for need in it.needs):
            raise ValueError(f"`{name}` needs something that is not a check above it")
        if not it.hidden and any(specs[need].hidden for need in it.needs):
            raise ValueError(f"`{name}` needs a hidden check, so it must be hidden too")
        needs = [specs[need].name for need in it.needs]
        if it.replays:
            live = [spec for other, spec in specs.items() if not _checks[other].replays]
            needs += [spec.name for spec in live if it.hidden or not spec.hidden]
        specs[test] = CheckSpec(
            sentence(name), it.task, it.points, tuple(needs), it.promises, it.hidden
        )
    if not specs:
        raise ValueError("it has no function under @check")
    return list(specs.values())


def check(
    *,
    task: int,
    points: int,
    examples: Sequence[Mapping[str, Any]] = (),
    given: Mapping[str, "SearchStrategy[Any]"] | None = None,
    draws: int = 5,
    shrinks: int = 15,
    needs: Sequence[object] = (),
    replays: bool = False,
    restarts: bool = False,
    crashes: bool = False,
    races: bool = False,
    promises: Sequence[int] = (),
    hidden: bool = False,
    dev_server: bool = False,
    budget: Budget = Budget(),  # noqa: B008
) -> Callable[[Scenario], Scenario]:
    """Make `async def test_x(lab, **inputs)` a check, run in a clean lab for each example.

    `examples` are run first, then `draws` inputs from the strategies in `given`. It is blocked
    unless the checks in `needs` pass or, with `replays=True`, all the live checks above it.
    `restarts` lets it stop the worker, and `crashes` repeats it with the worker killed at each
    waiting point in turn. `races` lets it use `lab.one_task()`. `promises` are the entries of the
    lesson's contract that it holds the answer to. `dev_server` runs it on a real server, in real
    time.
    """
    for name, value in {"task": task, "points": points}.items():
        if type(value) is not int or value < 0:
            raise TypeError(f"`{name}` must be a whole number, not {value!r}")
    needed = list(needs)

    def decorate(scenario: Scenario) -> Scenario:
        if not inspect.iscoroutinefunction(scenario):
            raise TypeError(f"{scenario.__name__} must be an `async def`")
        it = Check(
            scenario,
            task,
            points,
            needed,
            replays,
            examples,
            given or {},
            draws,
            shrinks,
            budget,
            restarts,
            crashes,
            races,
            tuple(promises),
            hidden,
            dev_server,
        )

        async def test(lab: Lab, grade: Callable[[Check, Lab], Awaitable[None]]) -> None:
            await grade(it, lab)

        test.__name__, test.__doc__ = scenario.__name__, inspect.getdoc(scenario)
        marked: Scenario = pytest.mark.asyncio(loop_scope="module")(test)
        _checks[marked] = it
        return marked

    return decorate


def replay_check(
    *,
    task: int,
    points: int,
    promises: Sequence[int] = (),
    hidden: bool = False,
    dev_server: bool = False,
    budget: Budget = Budget(),  # noqa: B008
) -> Callable[[Callable[[Lab], Awaitable[object]]], Scenario]:
    """Make a check that replays the recorded histories, and then the runs that this scenario makes.

    It needs all the live checks above it.
    """

    def decorate(make_runs: Callable[[Lab], Awaitable[object]]) -> Scenario:
        @functools.wraps(make_runs)
        async def scenario(lab: Lab) -> None:
            await lab.replay_recorded()
            await make_runs(lab)
            await lab.replay()

        return check(
            task=task,
            points=points,
            replays=True,
            promises=promises,
            hidden=hidden,
            dev_server=dev_server,
            budget=budget,
        )(scenario)

    return decorate


@dataclass(frozen=True)
class Recording:
    name: str
    scenario: Callable[[Lab], Awaitable[Run]]
    budget: Budget
    dev_server: bool


def recording(
    name: str,
    budget: Budget = Budget(),  # noqa: B008
    *,
    dev_server: bool = False,
) -> Callable[[Callable[[Lab], Awaitable[Run]]], Recording]:
    """`labs record` runs this on the solution, and saves the returned run as `<name>.json`."""
    return lambda scenario: Recording(name, scenario, budget, dev_server)
