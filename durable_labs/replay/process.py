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
from collections.abc import Sequence
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path

from temporalio.api.history.v1 import History as Events
from temporalio.worker import Plugin

from durable_labs.history.builds import pinned_build
from durable_labs.history.files import Saved, Unreadable, split
from durable_labs.history.steps import History, marker_detail
from durable_labs.history.validity import find_fault
from durable_labs.model import causes
from durable_labs.model.finding import Finding
from durable_labs.model.frames import is_project_file
from durable_labs.processes import untrusted
from durable_labs.processes.link import Link
from durable_labs.processes.start import parent_socket
from durable_labs.replay import project
from durable_labs.replay.examine import examine
from durable_labs.replay.inventory import take_inventory
from durable_labs.replay.lines import Lines
from durable_labs.replay.model import HistoryFile, Inventory, Reach, Report, Setup, Verdict
from durable_labs.replay.sources import OPEN_ERRORS, opened
from durable_labs.replay.state import State
from durable_labs.sdk.bridge import WorkflowActivation, WorkflowActivationCompletion
from durable_labs.text import shorten
from durable_labs.tracing import source
from durable_labs.tracing.observation import observe_draws_and_patches
from durable_labs.tracing.replayer import Replays
from durable_labs.tracing.runner import Activate, Tracer

_PROGRESS_SECONDS = 0.2


class Process:
    _replays: Replays
    _state: State

    def __init__(self, link: Link) -> None:
        self._link = link
        setup, known_causes = link.receive()
        causes.known.update(known_causes)
        self._setup = Setup(*setup)
        self._tracer = Tracer(activate=self._activate)
        observe_draws_and_patches()
        self._lines = Lines()
        self._is_spent = False
        self._reported = 0.0

    async def serve(self) -> None:
        os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # Until now it showed why the kit failed.
        async with AsyncExitStack() as stack:
            try:
                code = await self._load(stack)
            except (Exception, SystemExit) as error:
                why = project.explain_load(error)
                self._send(
                    Report("refused", why) if why else Report("failed", traceback.format_exc())
                )
                return
            gc.freeze()
            gc.set_threshold(10_000)
            gc.enable()
            self._send(Report("ready", code=code))
            while True:
                file, skip = self._link.receive()
                try:
                    await self._replay_file(HistoryFile(*file), skip)
                except Exception:  # The code's own errors are caught where it is run.
                    self._send(Report("failed", traceback.format_exc()))
                self._send(Report("done"))

    async def _load(self, stack: AsyncExitStack) -> Inventory:
        setup = self._setup
        sys.path[:] = [str(Path.cwd()), *sys.path, *setup.import_from]
        with self._lines.noting(cache(is_project_file)) if setup.notes_lines else nullcontext():
            workflows = project.load_workflows(setup.code)
        modules = project.own_modules()
        replays = Replays.of(
            workflows,
            self._tracer,
            project.load_converter(setup.data_converter, setup.codec),
            setup.namespace,
            setup.passthrough,
            [project.load_object(plugin, Plugin) for plugin in setup.plugins],
            [project.load_interceptor(interceptor) for interceptor in setup.interceptors],
            setup.sandboxed,
        )
        self._replays = await stack.enter_async_context(replays)
        self._state = State(modules)
        return replace(take_inventory(workflows, modules), lines_run=self._lines.take_new())

    async def _replay_file(self, file: HistoryFile, skip: int) -> None:
        try:
            runs = _read(file)
        except (Unreadable, *OPEN_ERRORS) as error:
            cause = getattr(error, "cause", None) or getattr(error, "strerror", None) or str(error)
            verdict = Verdict(file.name).unreadable(cause[:1].lower() + cause[1:])
            self._send(Report("verdict", verdict=verdict))
            return
        for index, saved in enumerate(runs[skip:], skip + 1):
            if self._is_spent:
                self._send(Report("spent"))
                os._exit(0)
            verdict = Verdict(file.name, index if len(runs) > 1 else None)
            reach = await self._replay(saved, verdict)
            self._send(Report("verdict", verdict=verdict, reach=reach))

    async def _replay(self, saved: Saved | History, verdict: Verdict) -> Reach | None:
        """Fill in the verdict."""
        try:
            history = saved if isinstance(saved, History) else saved.parse(self._setup.workflow_id)
        except Unreadable as error:
            verdict.unreadable(error.cause)
            return None
        finally:
            if isinstance(saved, Saved):
                saved.events = []
        verdict.workflow_id, verdict.workflow_type = history.workflow_id, history.workflow.name
        verdict.run_id, verdict.notes = next(reversed(history.run_ids), None), history.notes
        if fault := find_fault(history):
            verdict.unreadable(fault)
            return None
        if (build := pinned_build(history)) != self._setup.build_id:
            verdict.pinned_to = build

        self._send(Report("began", verdict=verdict, reach=Reach(history.open)))
        verdict.problems = await examine(self._replays, history)
        for problem in verdict.problems:
            problem.finding = self._with_advice(problem.finding, saved, history)
        self._is_spent = not self._state.restore()
        return self._reach(history)

    def _reach(self, history: History) -> Reach:
        seen = self._replays.observation
        patches = history.of("patch")
        return Reach(
            history.open,
            ran=seen.recorder is not None,
            handlers=sorted({f"{message.kind} {message.name}" for message in seen.messages}),
            old_branches=sorted(seen.old_branches),
            markers=sorted(
                {it.id for it in patches if not marker_detail(it.attributes, "deprecated")}
            ),
            lines=self._lines.take_new(),
        )

    def _with_advice(self, finding: Finding, saved: Saved | History, history: History) -> Finding:
        """Where the cause is likely to be an option of the command, and not the code."""
        if finding.code == "missing-workflow":
            happened = finding.message.partition("\n")[0]
            names = shorten(", ".join(sorted(map(str, self._replays.names))), 200)
            fix = "Add the file or module that defines it, with another --code."
            return replace(finding, message=f"{happened} It has: {names}.", fix=fix)
        own_id = history.workflow.attributes.workflow_id or saved.workflow_id
        if not (own_id or self._setup.workflow_id) and history.workflow_id[:12] in finding.message:
            fix = "The workflow ID was taken from the file's name. Give --workflow-id."
            return replace(finding, fix=fix)
        return finding

    def _activate(self, run: Activate, task: WorkflowActivation) -> WorkflowActivationCompletion:
        if time.monotonic() > self._reported + _PROGRESS_SECONDS:
            self._send(Report("progress"))
        # Evicting a run makes its `finally` blocks run, which no history did.
        if not self._setup.notes_lines or any(it.HasField("remove_from_cache") for it in task.jobs):
            return run(task)
        with self._lines.noting(source.own_files.__contains__):
            return run(task)

    def _send(self, report: Report) -> None:
        self._link.send(vars(report) | _plain(report))
        self._reported = time.monotonic()


def _plain(report: Report) -> dict[str, object]:
    """The parts that every history sends, as dicts: `dataclasses.asdict` is slow."""
    parts = {"verdict": report.verdict, "reach": report.reach}
    return {name: vars(part) for name, part in parts.items() if part}


def _read(file: HistoryFile) -> Sequence[Saved | History]:
    with opened(file) as stream:
        if file.fetched_id:
            return [History(file.fetched_id, Events.FromString(stream.read()).events)]
        return split(stream, file.name, file.size)


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("ignore")
    untrusted.run(Process(Link(parent_socket())).serve, int(sys.argv[1]))
