"""A pytest plugin that runs the tests in a lab's module, and notes the first that fails."""

import ast
import importlib.util
import inspect
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from _pytest.assertion.rewrite import rewrite_asserts
from pytest_asyncio import plugin as asyncio_plugin

from durable_labs.model.finding import Place
from durable_labs.protocol.messages import FailedTest, TestSession
from durable_labs.text import describe, shorten
from durable_labs.tracing import source

_MAX_TESTS = 30
_UNUSED = "cacheprovider capture debugging faulthandler logging terminal threadexception"


class TestCollector:
    def __init__(self, module: ModuleType, first: int, progress: Callable[[], None]) -> None:
        self._module, self._first, self._progress = module, first, progress
        self._tests: list[pytest.Item] = []
        self.session = TestSession()
        self.test: Any = None
        """The one that is running."""

    @property
    def place(self) -> Place | None:
        return source.defined_at(inspect.unwrap(self.test.function)) if self.test else None

    def run(self) -> None:
        sys.set_coroutine_origin_tracking_depth(2)
        stand_in = Path("test_lab.py").absolute()
        stand_in.touch()
        arguments = [str(stand_in), "-c", os.devnull, f"--rootdir={stand_in.parent}"]
        arguments += [f"--confcutdir={stand_in.parent}"]  # Or it lists every folder above.
        arguments += ["--noconftest", "--disable-plugin-autoload", "--assert=plain"]
        arguments += ["--asyncio-mode=auto", "-pno:unraisableexception"]
        arguments += [f"-pno:{name}" for name in _UNUSED.split()]
        pytest.main(arguments, plugins=[asyncio_plugin, self])

    def pytest_configure(self, config: pytest.Config) -> None:
        config.option.tbstyle = "no"  # Nobody reads them, and they are slow to write.

    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> Any:
        collector: Any = pytest.Module.from_parent(parent, path=module_path)
        collector._getobj = lambda: _with_rewritten_asserts(self._module)
        return collector

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self._tests = items[:]
        if len(items) > _MAX_TESTS:
            self._fail(f"There are {len(items)} tests, and the limit is {_MAX_TESTS}.", None)
            items.clear()
        first = self._first % len(items) if items else 0
        items[:] = items[first:] + items[:first]

    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        self.test = item
        self._progress()
        return True if self.session.failed else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self.session.passed += 1

    def pytest_exception_interact(self, call: pytest.CallInfo[object]) -> None:
        assert call.excinfo
        error = call.excinfo.value
        place = source.raised_at(error)
        if isinstance(error, NotImplementedError) and place:
            self.session.unwritten = self.session.unwritten or self._failure(str(error), place)
        elif isinstance(error, pytest.FixtureLookupError):
            self._fail(f"There is no fixture `{error.argname}`.", None)
        else:
            self._fail(describe(error), place)

    def _fail(self, error: str, place: Place | None) -> None:
        self.session.failed = self.session.failed or self._failure(error, place)

    def _failure(self, error: str, place: Place | None) -> FailedTest:
        name, number = (self.test.name, self._tests.index(self.test)) if self.test else (None, 0)
        said = shorten(error.partition("\n +  ")[0], 240)
        return FailedTest(name, number, said, place or self.place)


def _with_rewritten_asserts(lab: Any) -> ModuleType:
    """The learner's module again, compiled as pytest would, so that an assert shows its values."""
    text = lab.__loader__.get_source(lab.__name__)
    tree = ast.parse(text)
    rewrite_asserts(tree, text.encode(), lab.__file__)
    module = sys.modules[lab.__name__] = importlib.util.module_from_spec(lab.__spec__)
    exec(compile(tree, lab.__file__, "exec", dont_inherit=True), vars(module))
    return module
