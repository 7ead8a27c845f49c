"""A process that loads the code, then replays the files that it is sent.

The kernel ends it when it overspends its CPU time, which also stops a loop in C. However it
ends, it first writes its stack, from which the command names the line.
"""

import asyncio
import faulthandler
import gc
import json
import logging
import os
import signal
import socket
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from typing import Any, NoReturn

from temporalio.converter import DataConverter
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import Plugin

from durable_labs.errors import UsageError
from durable_labs.finding import Finding, causes, shorten
from durable_labs.history.files import Saved, Unreadable, split
from durable_labs.history.steps import History
from durable_labs.history.validity import find_fault
from durable_labs.host import sandbox, source, tracing
from durable_labs.host.replay import Replays
from durable_labs.host.stacks import dump_on_exit, stack_of
from durable_labs.replay import project
from durable_labs.replay.model import Setup, Source, Verdict
from durable_labs.replay.ownership import is_projects
from durable_labs.replay.sources import OPEN_ERRORS, opened
from durable_labs.report.text import show_path

ACTIVATION_SECONDS = 3
"""CPU time for one workflow task. A real worker calls it a deadlock after 2 s."""
OTHER_SECONDS = 60
"""CPU time for anything else at a stretch: imports, reading a file, a codec."""


class Process:
    def __init__(self, connection: socket.socket) -> None:
        self._requests = connection.makefile("rb")
        self._connection = connection
        self._setup = Setup(*self._receive())

    async def serve(self) -> None:
        self._send("loading", None)
        async with AsyncExitStack() as stack:
            try:
                replays = await stack.enter_async_context(self._load())
            except (Exception, SystemExit) as error:
                self._send("refused", _explain_load(error))
                return
            gc.freeze()
            gc.set_threshold(10_000)
            self._send("ready", sorted(source.own_files))
            while True:
                file, skip = self._receive()
                await self._replay_file(replays, Source(*file), skip)
                self._send("done", None)

    def _load(self) -> Any:
        setup, converter = self._setup, DataConverter.default
        workflows = project.load_workflows(setup.code)
        if setup.data_converter:
            converter = project.load_object(setup.data_converter, DataConverter)
        plugins = [project.load_object(plugin, Plugin) for plugin in setup.plugins]
        return Replays.of(workflows, converter, setup.namespace, setup.passthrough, plugins)

    async def _replay_file(self, replays: Replays, file: Source, skip: int) -> None:
        _allow(OTHER_SECONDS)
        try:
            with opened(file) as stream:
                runs = split(stream, file.name, file.size)
        except (Unreadable, *OPEN_ERRORS) as error:
            cause = getattr(error, "cause", None) or getattr(error, "strerror", None) or str(error)
            self._send("verdict", Verdict(file.name).unreadable(cause[:1].lower() + cause[1:]))
            return
        for index, saved in enumerate(runs[skip:], skip + 1):
            verdict = Verdict(file.name, index if len(runs) > 1 else None)
            self._send("verdict", await self._replay(replays, saved, verdict))

    async def _replay(self, replays: Replays, saved: Saved, verdict: Verdict) -> Verdict:
        try:
            history = saved.parse(self._setup.workflow_id)
        except Unreadable as error:
            return verdict.unreadable(error.cause)
        finally:
            saved.events = []
        verdict.workflow_id, verdict.workflow_type = history.workflow_id, history.workflow.name
        verdict.notes = history.notes
        if fault := find_fault(history):
            return verdict.unreadable(fault)

        self._send("began", verdict)
        outcome = await replays.replay(history)
        verdict.verdict, verdict.event_id = outcome.verdict, outcome.event_id
        if finding := outcome.finding:
            verdict.finding = replace(finding, **self._advice(finding, replays, saved, history))
        return verdict

    def _advice(
        self, finding: Finding, replays: Replays, saved: Saved, history: History
    ) -> dict[str, Any]:
        """Where the cause is likely to be an option of the command, and not the code."""
        happened = finding.message.partition("\n")[0]
        if finding.code == "missing-workflow":
            names = shorten(", ".join(sorted(map(str, replays.names))), 200)
            fix = "Add the file or module that defines it, with another --code."
            return {"message": f"{happened} It has: {names}.", "fix": fix}
        if "Unknown payload encoding" in finding.message:
            return {"fix": "Name the workers' data converter: --data-converter module:name."}
        is_guessed = not history.workflow.attributes.workflow_id and not saved.workflow_id
        if is_guessed and not self._setup.workflow_id and saved.default_id[:12] in finding.message:
            return {"fix": "The workflow ID was taken from the file's name. Give --workflow-id."}
        return {}

    def _send(self, kind: str, body: object) -> None:
        self._connection.sendall(json.dumps([kind, body], default=vars).encode() + b"\n")

    def _receive(self) -> Any:
        return json.loads(self._requests.readline())


def _explain_load(error: BaseException) -> str:
    if isinstance(error, UsageError):
        return str(error)
    root = error
    while root.__cause__:
        root = root.__cause__
    frames = [(f.filename, f.lineno) for f in traceback.extract_tb(root.__traceback__)]
    if isinstance(root, SyntaxError):
        frames.append((root.filename or "", root.lineno))
    places = [f"{show_path(file)}:{line}: " for file, line in frames if is_projects(file)]
    advice = ""
    if isinstance(root, ModuleNotFoundError):
        advice = "\nRun `labs` in the project's own environment, or add its folder to PYTHONPATH."
    elif root is not error:
        advice = "\nIf your workers pass a module through the sandbox, name it with --passthrough."
    said = shorten(source.describe(error), 400)
    return f"{''.join(places[-1:])}The code cannot be loaded: {said}{advice}"


def _allow(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)


@contextmanager
def _timed_activation() -> Iterator[None]:
    _allow(ACTIVATION_SECONDS)
    try:
        yield
    finally:
        _allow(OTHER_SECONDS)


def main() -> NoReturn:
    connection, stacks = map(int, sys.argv[1:])
    os.set_inheritable(connection, False)
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)))
    leave = dump_on_exit(stacks)
    faulthandler.register(signal.SIGPROF, stacks, chain=True)
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # Until now it showed why the kit failed.
    _allow(OTHER_SECONDS)
    tracing.activation = _timed_activation
    sandbox.compile_dataclasses_once()
    causes()
    logging.disable()
    warnings.simplefilter("ignore")
    try:
        # Not asyncio.run: it would wait for the code's tasks to agree to stop.
        asyncio.new_event_loop().run_until_complete(
            Process(socket.socket(fileno=connection)).serve()
        )
    except BaseException as error:
        os.write(stacks, f"{stack_of(error)}\nRaised {shorten(source.describe(error))}".encode())
    leave(1)


if __name__ == "__main__":
    main()
