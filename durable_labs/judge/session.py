"""One pytest session on one answer, untouched by the user's own pytest set-up.

It is opened in the warm parent, and each forked judge runs its own copy.
"""

import os
from collections.abc import Sequence
from itertools import zip_longest

import pytest
from pytest_asyncio import plugin as asyncio_plugin

from durable_labs.course import CheckSpec, LabSpec
from durable_labs.course.own_services import allow_import
from durable_labs.errors import KitError
from durable_labs.judge import plugin

_UNUSED = (
    "cacheprovider capture debugging doctest faulthandler junitxml legacypath logging "
    "pastebin recwarn setuponly setupplan stepwise subtests terminal terminalprogress "
    "threadexception tmpdir unittest unraisableexception warnings"
)


class _Faults:
    """Lets no fault outside a check pass unseen."""

    def __init__(self) -> None:
        self.seen: list[str] = []

    def pytest_exception_interact(self, call: pytest.CallInfo[object]) -> None:
        if call.when != "call" and call.excinfo:
            self.seen.append(call.excinfo.exconly())


def open_session() -> pytest.Session:
    """It imports no grader, so it never goes stale."""
    os.environ.pop("PYTEST_PLUGINS", None)
    arguments = ["-c", os.devnull, "--rootdir=/", "--noconftest", "--disable-plugin-autoload"]
    arguments += [f"-pno:{name}" for name in _UNUSED.split()]
    config = pytest.Config.fromdictargs({}, arguments)
    for module in (asyncio_plugin, plugin):
        config.pluginmanager.register(module)
    session = pytest.Session.from_config(config)
    config.hook.pytest_configure.call_historic(kwargs={"config": config})
    config.hook.pytest_sessionstart(session=session)
    return session


def run_session(
    session: pytest.Session, lab: LabSpec, checks: Sequence[CheckSpec], options: plugin.GradeOptions
) -> None:
    """Call it once in a process: a second run would find stale modules."""
    allow_import(lab.root)
    config, faults = session.config, _Faults()
    config.stash[plugin.OPTIONS] = options
    config.pluginmanager.register(faults)
    names = {f"test_{check.name.replace(' ', '_')}" for check in checks}
    grader = pytest.Module.from_parent(session, path=lab.grader.absolute())
    items = [item for item in session.genitems(grader) if item.name in names]
    for item, following in zip_longest(items, items[1:]):
        config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    if faults.seen:
        raise KitError(faults.seen[0])
