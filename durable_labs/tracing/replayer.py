"""Replay histories with the SDK's Replayer, and explain what it finds."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.plugin import SimplePlugin
from temporalio.worker import (
    Interceptor,
    Plugin,
    Replayer,
    ReplayerConfig,
    UnsandboxedWorkflowRunner,
    WorkflowReplayResult,
)
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner
from temporalio.workflow import NondeterminismError

from durable_labs.history.codec import decode_values
from durable_labs.history.commands import Command, issued_commands, recorded_commands
from durable_labs.history.compare import (
    Outcome,
    explain_nondeterminism,
)
from durable_labs.history.next_task import has_next_task, with_next_task
from durable_labs.history.steps import History
from durable_labs.model.causes import explain, explain_error
from durable_labs.sdk.definitions import workflow_definition
from durable_labs.sdk.executor import InlineExecutor
from durable_labs.sdk.payloads import encodes_payloads
from durable_labs.text import describe, shorten
from durable_labs.tracing import observation, source
from durable_labs.tracing.recorder import Trace
from durable_labs.tracing.runner import ReplaySettings, Tracer


class _Tracing(SimplePlugin):
    """The last plugin, so that it traces whichever runners the others chose."""

    def __init__(self, tracer: Tracer, passthrough: Sequence[str]) -> None:
        super().__init__("durable-labs")
        self._tracer, self._passthrough = tracer, passthrough

    def configure_replayer(self, config: ReplayerConfig) -> ReplayerConfig:
        wrap = self._tracer.wrap
        config["workflow_runner"] = wrap(config["workflow_runner"], *self._passthrough)
        config["unsandboxed_workflow_runner"] = wrap(config["unsandboxed_workflow_runner"])
        self.replayer_config = config
        return config


class Replays:
    """One Replayer, fed one history at a time."""

    def __init__(
        self,
        config: ReplayerConfig,
        tracer: Tracer,
        inbox: asyncio.Queue[WorkflowHistory],
        results: AsyncIterator[WorkflowReplayResult],
    ) -> None:
        self.workflows = config["workflows"]
        self.observation = observation.Observation()
        """That of the latest run."""
        self.names = {workflow_definition(cls).name for cls in config["workflows"]}
        self._converter, self._namespace = config["data_converter"], config["namespace"]
        self._tracer, self._inbox, self._results = tracer, inbox, results

    @classmethod
    @asynccontextmanager
    async def of(
        cls,
        workflows: Sequence[type],
        tracer: Tracer,
        converter: DataConverter = DataConverter.default,
        namespace: str = "default",
        passthrough: Sequence[str] = (),
        plugins: Sequence[Plugin] = (),
        interceptors: Sequence[Interceptor] = (),
        sandboxed: bool = True,
    ) -> AsyncIterator["Replays"]:
        inbox: asyncio.Queue[WorkflowHistory] = asyncio.Queue()

        async def histories() -> AsyncIterator[WorkflowHistory]:
            while True:
                yield await inbox.get()

        tracing = _Tracing(tracer, passthrough)
        replayer = Replayer(
            workflows=workflows,
            workflow_runner=SandboxedWorkflowRunner() if sandboxed else UnsandboxedWorkflowRunner(),
            workflow_task_executor=InlineExecutor(),
            interceptors=interceptors,
            data_converter=converter,
            namespace=namespace,
            plugins=[*plugins, tracing],
            build_id="labs",
            debug_mode=True,
        )
        async with replayer.workflow_replay_iterator(histories()) as results:
            yield cls(tracing.replayer_config, tracer, inbox, results)

    async def decode(self, commands: list[Command], history: History) -> Outcome | None:
        """Undo any codec on their values, which it may write in many ways. Or say why not."""
        try:
            if encodes_payloads(self._converter):
                await decode_values(commands, history, self._converter, self._namespace)
        except Exception as error:
            happened = f"Decoding a payload raised {shorten(describe(error), 240)}"
            finding = explain("replay-crash", happened, source.raised_at(error))
            return Outcome("crashed", None, finding)
        return None

    async def run(
        self, history: History, look_ahead: bool = False, any_ids: bool = False
    ) -> tuple[Outcome | None, list[Command]]:
        """Why the Replayer failed, if it did, and what the code asked for.

        With `any_ids`, the code may give its activities other IDs than the history has.
        """
        self.observation = observation.latest[0] = observation.Observation()
        if not self.names & {history.workflow.name, None}:
            happened = f"The code has no workflow of type `{history.workflow.name}`."
            return Outcome("unknown_workflow", None, explain("missing-workflow", happened)), []

        events, live_from = history.events, math.inf
        if look_ahead and has_next_task(history):
            events = with_next_task(history)
            live_from = events[-1].workflow_task_completed_event_attributes.started_event_id
        elif not history.completed_tasks:
            return None, []  # No code has run yet, and the Replayer would wait for ever.

        self._tracer.traces.clear()
        ids = (step.id for step in history.steps if step.kind.endswith("activity"))
        queue = history.workflow.attributes.task_queue.name
        run_id = history.run_ids[-1] if len(history.run_ids) > 1 else None
        self._tracer.replaying = ReplaySettings(
            queue, self.observation, run_id, live_from, ids if any_ids else None
        )
        try:
            self._inbox.put_nowait(WorkflowHistory(history.workflow_id, events))
            failure = (await anext(self._results)).replay_failure
        finally:
            self._tracer.replaying = None
        trace = next(iter(self._tracer.traces.values()), Trace())
        issued = issued_commands(command for command in trace.issued if command.task < live_from)

        if isinstance(failure, NondeterminismError) and not trace.error:
            recorded = recorded_commands(history)
            return explain_nondeterminism(recorded, issued, str(failure), trace.place), issued
        if failure:
            return _explain_crash(failure, trace, is_next=trace.task >= live_from), issued
        return None, issued


def _explain_crash(failure: Exception, trace: Trace, is_next: bool) -> Outcome:
    if finding := trace.error:
        if finding.code == "task-failure":
            happened = finding.message.partition("\n")[0]
            finding = explain("replay-crash", happened).at(finding.place)
    else:
        said = ", caused by ".join(filter(None, _messages(str(failure)))) or str(failure)
        finding = explain_error(said, "replay-crash", "Replay failed:", trace.place)
    if is_next:
        preface = "The history replays, but the run is open, and its next task would fail."
        return Outcome("crashed", None, replace(finding, message=f"{preface}\n{finding.message}"))
    return Outcome("crashed", trace.task or None, finding)


def _messages(dump: str) -> list[str]:
    """The messages in the SDK's dump of a failure."""
    return [part.partition('", source')[0] for part in dump.split('message: "')[1:]]
