"""Catch workflow code that reads the clock, chance or the machine where the sandbox does not look.

The sandbox guards the names that a workflow's file imports. These watches are on the functions
themselves, so they also see calls made through a library or a passed-through module. What has no
function to watch (set order, `hash`, `id`, a library's `datetime.now`) is left to replay.
"""

import asyncio
import functools
import inspect
import os
import random
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any

from temporalio import workflow

from durable_labs.host.judge_calls import JudgeCalls
from durable_labs.model.causes import explain
from durable_labs.model.finding import Place
from durable_labs.tracing import source

_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time")
_TIME_ARGUMENT = {"gmtime": 0, "localtime": 0, "ctime": 0, "asctime": 0, "strftime": 1}
"""These read the clock unless they are given a time, at this position."""
_AUDITED = {
    "open": "opens a file",
    "os.listdir": "lists a folder",
    "os.scandir": "lists a folder",
    "os.mkdir": "makes a folder",
    "os.remove": "deletes a file",
    "os.rename": "renames a file",
    "os.system": "starts a program",
    "socket.__new__": "opens a connection",
    "socket.connect": "opens a connection",
    "socket.getaddrinfo": "looks up a host",
    "sqlite3.connect": "opens a database",
    "subprocess.Popen": "starts a program",
}
# A workflow's event loop answers these with a bare NotImplementedError, which reads like a TODO.
_LOOP_METHODS = {
    "run_in_executor": "hands work to a thread",
    "create_connection": "opens a connection",
    "getaddrinfo": "looks up a host",
    "subprocess_exec": "starts a program",
    "subprocess_shell": "starts a program",
}
# Importing, logging, debugging and reporting use the machine on any code's behalf.
_ON_ANY_BEHALF = (
    "<frozen importlib",
    "/linecache.py",
    "/traceback.py",
    "/logging/__init__.py",
    "/zoneinfo/",
    "/pdb.py",
    "/bdb.py",
    "pydevd",
    "/durable_labs/processes/channel.py",
)


def install() -> None:
    sys.addaudithook(_audit)
    _watch_the_clock()
    _watch_chance()
    for name in ("__getitem__", "__iter__", "__len__"):
        _watch(type(os.environ), name, "workflow-io", "reads the worker's environment")
    for name in ("stat", "lstat", "getcwd"):
        _watch(os, name, "workflow-io", "looks at the worker's files")
    for name, does in _LOOP_METHODS.items():
        _watch(asyncio.AbstractEventLoop, name, "workflow-io", does)


def _watch_the_clock() -> None:
    for name in (*_CLOCKS, *(f"{clock}_ns" for clock in _CLOCKS)):
        _watch(time, name, "workflow-clock", "reads the machine's clock")
    for name, index in _TIME_ARGUMENT.items():
        does = f"reads the machine's clock, by giving `time.{name}` no time"
        _watch(time, name, "workflow-clock", does, functools.partial(_omits, index))


def _omits(index: int, *args: object) -> bool:
    return len(args) <= index or args[index] is None


def _watch_chance() -> None:
    # `uuid` calls the first, and `secrets` and SystemRandom the second.
    for module, name in ((os, "urandom"), (random, "_urandom")):
        _watch(module, name, "workflow-random", "draws on the machine's own randomness")
    unseeded = "draws from an unseeded random generator"
    _watch(random, "random", "workflow-random", unseeded)
    _watch(random, "getrandbits", "workflow-random", unseeded)
    # A generator may be seeded after it is made, so only drawing from it is a mistake.
    _before(random.Random, "seed", _note_seed)
    _before(random.Random, "setstate", _note_seed)
    for name in ("random", "getrandbits"):
        _watch(random.Random, name, "workflow-random", unseeded, _has_no_seed)


def _note_seed(generator: Any, a: object = None, *_: object, **named: object) -> None:
    generator._labs_seeded = a is not None or "state" in named


def _has_no_seed(generator: object, *_: object) -> bool:
    return not getattr(generator, "_labs_seeded", False)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    caught = (
        event in _AUDITED and workflow.in_workflow() and _report("workflow-io", _AUDITED[event])
    )
    if caught and event.startswith("socket."):
        # The verdict is in, and waiting for a peer could only hang the worker.
        raise PermissionError("Cannot access the network from inside a workflow.")


def _watch(
    owner: object, name: str, code: str, does: str, when: Callable[..., bool] = lambda *_: True
) -> None:
    def look(*args: object, **_: object) -> None:
        if workflow.in_workflow() and when(*args):
            _report(code, does)

    _before(owner, name, look)


def _before(owner: object, name: str, hook: Callable[..., None]) -> None:
    """Call the hook with the arguments of each call to `owner.name`."""
    function = getattr(owner, name)

    @functools.wraps(function)
    def hooked(*args: Any, **kwargs: Any) -> Any:
        hook(*args, **kwargs)
        return function(*args, **kwargs)

    # Like the built-in that it replaces, it must not become a method when a class keeps it.
    setattr(owner, name, staticmethod(hooked) if inspect.isbuiltin(function) else hooked)


def _report(code: str, does: str) -> bool:
    """Report it, if this is the learner's doing."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if source.is_own(file):
            JudgeCalls.installed.report(
                explain(code, f"The workflow {does} here.", Place(file, line))
            )
            return True
        if any(name in file for name in _ON_ANY_BEHALF):
            break
    return False
