"""Run a learner's own pytest tests, with other workflows in place of those in their file.

Workflows are swapped as each Worker or Replayer is made. The classes and the file that the tests
can read are always their own, so only running a workflow can tell one from another.
"""

import asyncio
import sys
import time
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, NoReturn

import pytest
from temporalio.client import Client
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import Replayer, Worker

from durable_labs.host.judge_calls import JudgeCalls
from durable_labs.host.test_collector import TestCollector
from durable_labs.host.workers import traced_options, with_options
from durable_labs.model.finding import Finding, Place
from durable_labs.protocol.messages import RunTests, StartServer, StopServer, TestSession
from durable_labs.sdk import testing, workers
from durable_labs.sdk.definitions import workflow_definition, workflows_in
from durable_labs.text import describe, shorten
from durable_labs.tracing import source
from durable_labs.tracing.runner import Tracer

_MAX_ATTEMPTS, _MAX_SLEEP = 20, 5


async def run_tests(module: ModuleType, request: RunTests, judge: JudgeCalls) -> TestSession:
    subjects = workflows_in(source.import_source(*request.workflows))
    collector = TestCollector(module, request.first, judge.progress)
    hangs = _Hangs(collector, judge)
    with pytest.MonkeyPatch.context() as patch:
        _swap_workflows(patch, subjects, judge, hangs)
        _use_the_judges_servers(patch, judge)
        patch.setattr(asyncio, "sleep", hangs.counting(asyncio.sleep))
        patch.setattr(time, "sleep", hangs.counting(time.sleep))
        # On a thread, so that this loop can still talk to the judge.
        await asyncio.to_thread(collector.run)
    return collector.session


class _Hangs:
    """Notices a test that would hang, by counting. The judge notices one that spins or stalls."""

    def __init__(self, collector: TestCollector, judge: JudgeCalls) -> None:
        self._collector, self._judge = collector, judge
        self._slept: dict[object, float] = {}

    def task_failed(self, run_id: str, message: str) -> None:
        why = f"A workflow task failed, and would be retried for ever: {shorten(message, 200)}"
        self._report(why, "Check the worker's workflows, the input, and what the mocks return.")

    def activity_failed(self, name: str, attempt: int, error: Exception) -> None:
        if attempt >= _MAX_ATTEMPTS:
            why = f"`{name}` failed {_MAX_ATTEMPTS} times: {shorten(describe(error), 200)}"
            fix = "Register a mock under each activity's name, with the same parameters."
            self._report(why, fix, source.raised_at(error))

    def counting(self, sleep: Callable[..., Any]) -> Callable[..., Any]:
        def count_and_sleep(seconds: float, *args: Any, **options: Any) -> Any:
            if source.is_own(sys._getframe(1).f_code.co_filename):
                test = self._collector.test
                self._slept[test] = self._slept.get(test, 0) + seconds
                if self._slept[test] > _MAX_SLEEP:
                    why = f"It sleeps for over {_MAX_SLEEP} s of real time."
                    fix = "Only `env.sleep` and waiting for a result skip time."
                    self._report(why, fix, source.here())
            return sleep(seconds, *args, **options)

        return count_and_sleep

    def _report(self, why: str, fix: str, place: Place | None = None) -> None:
        """The judge then kills this process, for a worker in such a state may never shut down."""
        test = self._collector.test
        finding = Finding(
            "test-hangs", f"`{test.name if test else 'pytest'}` would hang. {why}", fix
        )
        self._judge.report(finding.at(place or self._collector.place))


def _swap_workflows(
    patch: pytest.MonkeyPatch, subjects: list[type], judge: JudgeCalls, hangs: _Hangs
) -> None:
    by_name = {workflow_definition(cls).name: cls for cls in subjects}

    def options(tracer: Tracer, given: dict[str, Any]) -> dict[str, Any]:
        theirs = given.get("workflows", ())
        swapped = [by_name.get(workflow_definition(cls).name, cls) for cls in theirs]
        return {**traced_options(tracer), "workflows": swapped}

    def watch(worker: Worker) -> None:
        workers.on_activity_error(worker, hangs.activity_failed)

    for_workers = partial(options, Tracer(judge.report, hangs.task_failed))
    patch.setattr(Worker, "__init__", with_options(Worker.__init__, for_workers, watch))
    for_replayers = partial(options, Tracer(judge.report))
    patch.setattr(Replayer, "__init__", with_options(Replayer.__init__, for_replayers))


def _use_the_judges_servers(patch: pytest.MonkeyPatch, judge: JudgeCalls) -> None:
    """They start sooner than the SDK's, and show the judge what the tests really ran."""

    async def start(**options: Any) -> WorkflowEnvironment:
        address = (await judge.ask(StartServer())).result
        kept = {name: options[name] for name in options.keys() & {"data_converter", "interceptors"}}

        async def stop() -> None:
            await judge.ask(StopServer(address))

        return testing.time_skipping_environment(await Client.connect(address, **kept), stop)

    async def refuse(**_: object) -> NoReturn:
        raise RuntimeError("Grading has only the time-skipping server. Use `start_time_skipping`.")

    patch.setattr(WorkflowEnvironment, "start_time_skipping", start)
    for name in ("start_local", "start_time_skipping_v2"):
        patch.setattr(WorkflowEnvironment, name, refuse)
