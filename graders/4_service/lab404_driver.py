"""Runs in a host: one pytest session of the learner's tests, against a workflow given as text.

The workflow is swapped inside the SDK's worker, where tests cannot see it: the class and the file
that they can read are always their own, so only running a workflow can tell one from another.
"""

import ast
import asyncio
import importlib.util
import inspect
import os
import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from _pytest.assertion.rewrite import rewrite_asserts
from pytest_asyncio import plugin as asyncio_plugin
from temporalio.bridge.worker import Worker as CoreWorker
from temporalio.client import Client
from temporalio.testing import WorkflowEnvironment
from temporalio.testing._workflow import _V1WorkflowEnvironment
from temporalio.worker._activity import _ActivityWorker
from temporalio.worker._workflow import _WorkflowWorker

from durable_labs.finding import Finding, shorten
from durable_labs.host import calls, source, tracing
from durable_labs.host.definitions import workflow_definition

MAX_TESTS, MAX_ATTEMPTS, MAX_SLEEP = 30, 20, 5
UNUSED = "cacheprovider capture debugging faulthandler logging threadexception unraisableexception"


async def run_tests(lab, text, first):
    """Run the tests from number `first` round, until one fails."""
    subject = source.import_source("lab404_trial.py", text).TrialWorkflow
    session = Session(lab, first)
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
            patch.delenv(name, raising=False)
        swap_workflow(patch, subject)
        use_own_servers(patch)
        session.notice_hangs(patch)
        # On a thread, so that this loop can still talk to the judge.
        await asyncio.to_thread(session.run)
    return {"passed": session.passed, "todo": session.todo, "failed": session.failed}


def swap_workflow(patch, subject):
    make = _WorkflowWorker.__init__

    def swapping(worker, *, workflows, **options):
        swapped = [
            subject if workflow_definition(w).name == "TrialWorkflow" else w for w in workflows
        ]
        # A busy machine must not trip the deadlock detector.
        options |= {"workflow_runner": tracing.traced_runner(), "debug_mode": True}
        make(worker, workflows=swapped, **options)

    patch.setattr(_WorkflowWorker, "__init__", swapping)
    # The SDK's default is a hash of every loaded module.
    patch.setattr("temporalio.worker._worker.load_default_build_id", lambda: "lab404")
    patch.setattr("temporalio.worker._replayer.load_default_build_id", lambda: "lab404")


def use_own_servers(patch):
    """The judge's servers start sooner than the SDK's, and show it what the tests really ran."""

    async def start(**options):
        server = AsyncExitStack()
        address = await server.enter_async_context(calls.test_server())
        kept = {k: options[k] for k in ("data_converter", "interceptors") if k in options}
        client = await Client.connect(address, **kept)
        owner = SimpleNamespace(shutdown=server.aclose)
        return _V1WorkflowEnvironment(client, owner)

    async def refuse(**_):
        raise RuntimeError("Grading has only the time-skipping server. Use the `env` fixture.")

    patch.setattr(WorkflowEnvironment, "start_time_skipping", start)
    for name in ("start_local", "start_time_skipping_v2"):
        patch.setattr(WorkflowEnvironment, name, refuse)


class Session:
    """A pytest plugin."""

    def __init__(self, lab, first):
        self.lab, self.first = lab, first
        self.passed, self.todo, self.failed = 0, None, None
        self.items, self.item, self.slept = [], None, 0

    def run(self):
        sys.set_coroutine_origin_tracking_depth(2)
        stand_in = Path("test_lab.py").absolute()
        stand_in.touch()
        arguments = [str(stand_in), "-c", os.devnull, f"--rootdir={stand_in.parent}"]
        arguments += [f"--confcutdir={stand_in.parent}"]  # Or it lists every folder above.
        arguments += ["--noconftest", "--disable-plugin-autoload", "--assert=plain"]
        arguments += ["--asyncio-mode=auto", "-pno:terminal"]
        arguments += [f"-pno:{name}" for name in UNUSED.split()]
        pytest.main(arguments, plugins=[asyncio_plugin, self])

    def pytest_configure(self, config):
        config.option.tbstyle = "no"  # Nobody reads them, and they are slow to write.

    def pytest_pycollect_makemodule(self, module_path, parent):
        collector = pytest.Module.from_parent(parent, path=module_path)
        collector._getobj = lambda: with_telling_asserts(self.lab)
        return collector

    def pytest_collection_modifyitems(self, items):
        self.items = items[:]
        if len(items) > MAX_TESTS:
            self.fail(f"There are {len(items)} tests, and the limit is {MAX_TESTS}.", None)
            items.clear()
        first = self.first % len(items) if items else 0
        items[:] = items[first:] + items[:first]

    def pytest_runtest_protocol(self, item):
        self.item, self.slept = item, 0
        calls.progress()
        return True if self.failed else None

    def pytest_runtest_logreport(self, report):
        self.passed += report.when == "call" and report.passed

    def pytest_exception_interact(self, call):
        error = call.excinfo.value
        if isinstance(error, NotImplementedError) and source.raised_at(error):
            self.todo = self.todo or {"error": str(error), "place": source.raised_at(error)}
        elif isinstance(error, pytest.FixtureLookupError):
            self.fail(f"There is no fixture `{error.argname}`.", None)
        else:
            self.fail(source.describe(error), source.raised_at(error))

    def fail(self, error, place):
        self.failed = self.failed or {
            "test": self.item and self.item.name,
            "number": self.items.index(self.item) if self.item else 0,
            "error": shorten(error.partition("\n +  ")[0], 240),
            "place": place or self.place(),
        }

    def place(self):
        return source.defined_at(inspect.unwrap(self.item.function)) if self.item else None

    def hang(self, why, fix, place=None):
        """The judge then kills this process, for a worker in such a state may never shut down."""
        happened = f"`{self.item.name if self.item else 'pytest'}` would hang. {why}"
        tracing.alarm(Finding("test-hangs", happened, fix).at(place or self.place()))

    def notice_hangs(self, patch):
        """By counting, not by the clock. The judge notices code that spins or stalls."""
        complete, execute = (
            CoreWorker.complete_workflow_activation,
            _ActivityWorker._execute_activity,
        )

        async def completing(worker, completion):
            if completion.HasField("failed"):
                said = shorten(completion.failed.failure.message, 200)
                self.hang(
                    f"A workflow task failed, and would be retried for ever: {said}",
                    "Check the worker's workflows, the input, and what the mocks return.",
                )
            await complete(worker, completion)

        async def executing(worker, start, *args):
            try:
                return await execute(worker, start, *args)
            except Exception as error:
                if start.attempt >= MAX_ATTEMPTS:
                    said = shorten(source.describe(error), 200)
                    self.hang(
                        f"`{start.activity_type}` failed {MAX_ATTEMPTS} times: {said}",
                        "Register a mock under each activity's name, with the same parameters.",
                        source.raised_at(error),
                    )
                raise

        def counted(sleep):
            def sleeping(seconds, *args, **named):
                if source.is_own(sys._getframe(1).f_code.co_filename):
                    self.slept += seconds
                    if self.slept > MAX_SLEEP:
                        self.hang(
                            f"It sleeps for over {MAX_SLEEP} s of real time.",
                            "Only `env.sleep` and waiting for a result skip time.",
                            source.here(),
                        )
                return sleep(seconds, *args, **named)

            return sleeping

        patch.setattr(CoreWorker, "complete_workflow_activation", completing)
        patch.setattr(_ActivityWorker, "_execute_activity", executing)
        patch.setattr(asyncio, "sleep", counted(asyncio.sleep))
        patch.setattr(time, "sleep", counted(time.sleep))


def with_telling_asserts(lab):
    """The learner's module again, compiled as pytest would, so that an assert shows its values."""
    text = lab.__loader__.get_source(lab.__name__)
    tree = ast.parse(text)
    rewrite_asserts(tree, text.encode(), lab.__file__)
    module = sys.modules[lab.__name__] = importlib.util.module_from_spec(lab.__spec__)
    exec(compile(tree, lab.__file__, "exec", dont_inherit=True), vars(module))
    return module
