"""The `lab` fixture: all that a check can do to a learner's code."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from temporalio.api.failure.v1 import Failure
from temporalio.client import Client

from durable_labs.course.exam import replayed_by_default
from durable_labs.errors import KitError
from durable_labs.files import show_path
from durable_labs.history.files import read_history
from durable_labs.history.packing import pack
from durable_labs.history.steps import History
from durable_labs.history.values import show, show_failure
from durable_labs.judge.api.run import Run
from durable_labs.judge.api.worker import TASK_QUEUE, Worker
from durable_labs.judge.failure import Blame, Definition, Failed
from durable_labs.judge.faults import Call, Rule, Target, error_reply
from durable_labs.judge.running.lab_processes import LabProcesses
from durable_labs.model.causes import explain
from durable_labs.model.records import Invalid, from_json
from durable_labs.protocol import messages as m
from durable_labs.protocol.relay import RELAY
from durable_labs.services.operation import Unavailable

S = TypeVar("S")

_SERVER_LOOKS = 1000

When = Callable[[Call], object] | None


class Lab:
    worker: Worker

    def __init__(self, processes: LabProcesses, seed: int = 0) -> None:
        self.processes, self.seed = processes, seed

    # Runs

    async def start(self, workflow_type: str, *args: Any, id: str = "run", **options: Any) -> Run:
        """Start a workflow on the lab's worker. The options are those of `start_workflow`."""
        await self.worker.require(workflow_type)
        options.setdefault("task_queue", TASK_QUEUE)
        await self.client.start_workflow(workflow_type, args=args, id=id, **options)
        self.processes.skipper.task_expected = True
        return self.run(id)

    def run(self, workflow_id: str) -> Run:
        """A run that something else started, such as a child."""
        return Run(self.processes, workflow_id)

    @property
    def histories(self) -> list[History]:
        """Every run of this scenario, oldest first."""
        return list(self.processes.skipper.runs.values())

    @property
    def story(self) -> list[object]:
        """What has happened so far. A failure is told with it, in place of the inputs."""
        return self.processes.skipper.story

    @property
    def output(self) -> str:
        """What the learner's code has printed and logged in this scenario."""
        return self.processes.hosts.read_output().text

    @property
    def client(self) -> Client:
        return self.processes.skipper.client

    async def add_namespace(self) -> Client:
        """A client in another team's namespace, on the dev server. Its runs are followed too."""
        return await self.processes.add_namespace()

    async def activity(self, name: str, *args: Any) -> Any:
        """Run one attempt of an activity with no workflow of the learner's, and give its result."""
        run = await self.start(RELAY, name, args, id=f"{name}-{len(self.histories)}")
        try:
            return await run.result()
        except Failed as failure:
            failure.at = Definition(name)
            if failure.finding.code == "workflow-failed":
                error = show_failure(run.history.workflow.failure or Failure())
                failure.finding = explain("function-raised", f"`{name}` raised {error}")
            raise

    def shuffled(self, items: Iterable[S]) -> list[S]:
        """In an order that the answer cannot foresee, and that a second grading repeats."""
        order = list(items)
        Random(f"{self.seed} {order} {self.processes.answer.source}").shuffle(order)
        return order

    # Time

    @property
    def now(self) -> float:
        return self.processes.skipper.now()

    async def settle(self) -> None:
        """Wait until nothing more happens without time passing."""
        await self.processes.skipper.settle()

    async def sleep(self, length: float | timedelta) -> None:
        """Skip this much time, letting all that falls due happen in order."""
        await self.settle()
        seconds = length.total_seconds() if isinstance(length, timedelta) else length
        await self.sleep_until(self.now + seconds)

    async def sleep_until(self, time: float) -> None:
        await self.processes.skipper.until(lambda _: False, limit=time)

    async def until(self, condition: Callable[[], object], what: str, *, at: Blame = None) -> None:
        """Skip time until the condition holds. `what` completes "The grader waited for ..."."""
        if not await self.processes.skipper.until(lambda _: condition()):
            waiting = next((h.workflow for h in self.histories if h.open), None)
            last = self.histories[-1].workflow if self.histories else None
            if last and not waiting:
                self.run(last.id).require_no_failure()
            happened = f"The grader waited for {what}, which never came."
            finding = explain("stuck" if waiting else "ended-early", happened)
            raise Failed(finding, at or waiting or last, certain=False)

    async def server_reaches(self, probe: Callable[[], Awaitable[object]], what: str) -> None:
        """Wait for what the dev server does in the background, such as bringing a list up to date.

        `what` completes "The dev server never ...". That is an error, and no fault of the answer.
        """
        for _ in range(_SERVER_LOOKS):
            if await probe():
                return
            self.processes.hosts.progress()
            await self.processes.hosts.examine()
            await asyncio.sleep(0.03)
        raise KitError(f"The dev server never {what}.")

    @asynccontextmanager
    async def one_task(self) -> AsyncIterator[None]:
        """All that happens to a run inside this reaches its code in one workflow task.

        After a `release`, `await lab.settle()` lets the activity end before the next event.
        """
        await self.worker.pause_workflows()
        yield
        await self.settle()
        await self.worker.start()

    # The outside world

    def state(self, service: type[S]) -> S:
        """A service's records, such as `mail.Outbox`, to read or to prepare."""
        state: S = self.processes.skipper.world.states.setdefault(service, service())
        return state

    def calls(self, *targets: Target) -> list[Call]:
        """The calls to these targets so far, in order."""
        return [
            call for call in self.processes.skipper.world.calls if any(map(call.is_to, targets))
        ]

    @property
    def heartbeats(self) -> list[Call]:
        """Those from another line than the attempt's last, or that differ in `has_details`."""
        return self.processes.skipper.world.heartbeats

    def substitute(self, target: Target, result: Any, *, when: When = None) -> Rule:
        """Answer in the target's place, with this value or with `result(call)`."""

        def reply(call: Call) -> m.JudgeReply:
            return m.JudgeReply(True, result(call) if callable(result) else result)

        return self._add_rule(Rule(target, when, math.inf, "before", reply))

    def fail(
        self, target: Target, error: Exception | None = None, *, times: float = 1, when: When = None
    ) -> Rule:
        """Make calls raise, without taking effect."""
        reply = error_reply(error or Unavailable("the service is down"))
        return self._add_rule(Rule(target, when, times, "before", lambda _: reply))

    def lose_reply(self, target: Target, *, times: float = 1, when: When = None) -> Rule:
        """Make calls take effect, and then raise."""
        reply = error_reply(Unavailable("the connection dropped"))
        return self._add_rule(Rule(target, when, times, "after", lambda _: reply))

    def hold(
        self, target: Target, *, times: float = math.inf, when: When = None, after: bool = False
    ) -> Rule:
        """Keep calls open, before or after they take effect, until the rule releases them."""
        return self._add_rule(Rule(target, when, times, "after" if after else "before"))

    def fail_by(
        self,
        way: str,
        target: Target,
        *,
        times: float = math.inf,
        when: When = None,
        like: str = "timed out, cancelled",
    ) -> Rule:
        """Make calls fail in one of WAYS_TO_FAIL. A misleading error says it is `like` another."""
        if way == "timeout":
            return self.hold(target, times=times, when=when)
        if way == "lost reply":
            return self.lose_reply(target, times=times, when=when)
        message = {
            "plain": "the service is down",
            "chained": "the gateway gave up",
            "misleading": f"the proxy said: {like}",
        }[way]
        error = Unavailable(message)
        if way == "chained":
            error.__cause__ = ConnectionResetError("connection reset by peer")
        return self.fail(target, error, times=times, when=when)

    def _add_rule(self, rule: Rule) -> Rule:
        self.processes.skipper.world.rules.append(rule)
        return rule

    # Functions

    @property
    def folder(self) -> Path:
        """The hosts' working folder, new for each scenario."""
        return self.processes.folder

    @property
    def environment(self) -> dict[str, str | None]:
        """Environment variables for the code that is loaded from now on. None unsets one."""
        return self.processes.environment

    async def call(
        self, name: str, *args: Any, driver: str | None = None, returns: Any = Any
    ) -> Any:
        """Call one of the lab's functions in a host, and give its result as JSON.

        A History arrives as the SDK's WorkflowHistory, and `lab.client` as a Client. With `driver`,
        the function is in that file beside the grader, and gets the lab's module first. A result
        that does not fit the type `returns` fails the check.
        """
        processes = self.processes
        if any(isinstance(arg, Client) for arg in args):
            await self.worker.ensure()
        host, _ = await processes.load("caller", processes.answer)

        def argument(value: Any) -> m.Argument:
            if isinstance(value, Client):
                return m.Argument(connection=processes.connection(host, value))
            return (
                m.Argument(history=pack(value)) if isinstance(value, History) else m.Argument(value)
            )

        request = processes.function(name, list(map(argument, args)), driver)
        try:
            result = await processes.skipper.during(processes.hosts.ask(host, request))
            return from_json(result, returns)
        except Invalid as error:
            happened = f"`{name}` returned {show(result)}. {error}."
            raise Failed(explain("garbled", happened), Definition(name), certain=False) from None
        except Failed as failure:
            failure.at = failure.at or Definition(name)
            raise

    async def run_tests(self, workflows: str, first: int = 0) -> m.TestSession:
        """Run the lab's own pytest tests, from number `first` round, until one fails.

        Their workers and replays get the workflows in this source in place of the lab's own.
        """
        processes = self.processes
        host, _ = await processes.load("caller", processes.answer)
        request = m.RunTests(m.Code("under_test.py", workflows), first)
        return await processes.skipper.during(processes.hosts.ask(host, request))

    async def test_runs(self) -> list[History]:
        """What the servers of those tests have recorded since this was last called."""
        return await self.processes.test_servers.take_runs()

    async def abandon_call(self) -> None:
        """Kill the host of a call that failed, so that the check can go on with another."""
        await self.processes.dismiss("caller")
        self.processes.hosts.mistakes.clear()

    def use_converter(self, name: str, *args: Any, driver: str | None = None) -> None:
        """Give workers and replays, from now on, the DataConverter that this function returns."""
        self.processes.converter = self.processes.function(name, [*map(m.Argument, args)], driver)

    # Replay

    async def replay(self, *runs: Run) -> None:
        """Replay these runs, or all so far, under another hash seed. Values must repeat too."""
        await self.settle()
        histories = [h for run in runs for h in run.histories] if runs else self.histories
        await self._replay([("one of your own runs", history) for history in histories])

    async def replay_recorded(self, *names: str) -> None:
        """Replay these of the lab's recorded histories, or all of them."""
        folder = self.processes.spec.histories
        paths = [folder / f"{name}.json" for name in names] or replayed_by_default(
            self.processes.spec
        )
        # Activity IDs are the learner's choice, and these runs are not theirs.
        await self._replay([(show_path(path), read_history(path)) for path in paths], any_ids=True)

    async def _replay(self, labelled: list[tuple[str, History]], any_ids: bool = False) -> None:
        if not labelled:
            raise FileNotFoundError("There is no history to replay. Run `labs record`.")
        outcomes = await self.processes.replay(
            [history for _, history in labelled], self.processes.answer, any_ids
        )
        for (label, _), outcome in zip(labelled, outcomes, strict=True):
            if finding := outcome.finding:
                raise Failed(replace(finding, message=f"Replaying {label}:\n{finding.message}"))
