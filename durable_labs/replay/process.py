"""A process that loads the code, then replays the files that it is sent.

It imports only the standard library, temporalio and those of the kit's modules that do likewise,
so it can run in a project's own interpreter.
"""

import gc
import logging
import os
import sys
import time
import traceback
import warnings
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

from temporalio.converter import DataConverter
from temporalio.worker import Plugin

from durable_labs.errors import UsageError
from durable_labs.files import show_path
from durable_labs.history.files import Saved, Unreadable, split
from durable_labs.history.steps import History
from durable_labs.history.validity import find_fault
from durable_labs.model.causes import causes
from durable_labs.model.finding import Finding
from durable_labs.model.frames import is_project_file
from durable_labs.processes import untrusted
from durable_labs.processes.link import Link
from durable_labs.processes.start import parent_socket
from durable_labs.replay import project
from durable_labs.replay.model import HistoryFile, Report, Setup, Verdict
from durable_labs.replay.sources import OPEN_ERRORS, opened
from durable_labs.sdk.bridge import WorkflowActivation, WorkflowActivationCompletion
from durable_labs.text import describe, shorten
from durable_labs.tracing import source
from durable_labs.tracing.replayer import Replays
from durable_labs.tracing.runner import Activate, Tracer

_PROGRESS_SECONDS = 0.2


class Process:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._setup = Setup(*link.receive())
        self._tracer = Tracer(activate=self._activate)
        self._reported = 0.0

    async def serve(self) -> None:
        self._send(Report("loading"))
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # Until now it showed why the kit failed.
        async with AsyncExitStack() as stack:
            try:
                replays = await stack.enter_async_context(self._load())
            except (Exception, SystemExit) as error:
                self._send(Report("refused", _explain_load(error)))
                return
            gc.freeze()
            gc.set_threshold(10_000)
            self._send(Report("ready", files=sorted(source.own_files)))
            while True:
                file, skip = self._link.receive()
                try:
                    await self._replay_file(replays, HistoryFile(*file), skip)
                except Exception:  # The code's own errors are caught where it is run.
                    self._send(Report("failed", traceback.format_exc()))
                self._send(Report("done"))

    def _load(self) -> Any:
        setup, converter = self._setup, DataConverter.default
        sys.path += setup.import_from
        workflows = project.load_workflows(setup.code)
        if setup.data_converter:
            converter = project.load_object(setup.data_converter, DataConverter)
        plugins = [project.load_object(plugin, Plugin) for plugin in setup.plugins]
        return Replays.of(
            workflows, self._tracer, converter, setup.namespace, setup.passthrough, plugins
        )

    async def _replay_file(self, replays: Replays, file: HistoryFile, skip: int) -> None:
        try:
            with opened(file) as stream:
                runs = split(stream, file.name, file.size)
        except (Unreadable, *OPEN_ERRORS) as error:
            cause = getattr(error, "cause", None) or getattr(error, "strerror", None) or str(error)
            verdict = Verdict(file.name).unreadable(cause[:1].lower() + cause[1:])
            self._send(Report("verdict", verdict=verdict))
            return
        for index, saved in enumerate(runs[skip:], skip + 1):
            verdict = Verdict(file.name, index if len(runs) > 1 else None)
            self._send(Report("verdict", verdict=await self._replay(replays, saved, verdict)))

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

        self._send(Report("began", verdict=verdict))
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

    def _activate(self, run: Activate, task: WorkflowActivation) -> WorkflowActivationCompletion:
        if time.monotonic() > self._reported + _PROGRESS_SECONDS:
            self._send(Report("progress"))
        return run(task)

    def _send(self, report: Report) -> None:
        self._link.send(report)
        self._reported = time.monotonic()


def _explain_load(error: BaseException) -> str:
    if isinstance(error, UsageError):
        return str(error)
    root = error
    while root.__cause__:
        root = root.__cause__
    frames = [(f.filename, f.lineno) for f in traceback.extract_tb(root.__traceback__)]
    if isinstance(root, SyntaxError):
        frames.append((root.filename or "", root.lineno))
    places = [f"{show_path(file)}:{line}: " for file, line in frames if is_project_file(file)]
    advice = ""
    if isinstance(root, ModuleNotFoundError):
        advice = "\nRun `labs` in the project's own environment, or add its folder to PYTHONPATH."
    elif root is not error:
        advice = "\nIf your workers pass a module through the sandbox, name it with --passthrough."
    said = shorten(describe(error), 400)
    return f"{''.join(places[-1:])}The code cannot be loaded: {said}{advice}"


if __name__ == "__main__":
    causes()
    logging.disable()
    warnings.simplefilter("ignore")
    untrusted.run(Process(Link(parent_socket())).serve, int(sys.argv[1]))
