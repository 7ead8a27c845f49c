"""A workflow runner that wraps another, such as the SDK's sandbox, and traces each run."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, cast

from temporalio.worker import WorkflowInstance, WorkflowInstanceDetails, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from durable_labs.model.causes import explain
from durable_labs.model.finding import Finding
from durable_labs.sdk.bridge import WorkflowActivation, WorkflowActivationCompletion
from durable_labs.tracing import hooks, source
from durable_labs.tracing.observation import Observation
from durable_labs.tracing.recorder import Recorder, Trace, active

Activate = Callable[[WorkflowActivation], WorkflowActivationCompletion]


class ReplaySettings(NamedTuple):
    """What the Replayer gets wrong about the run that it is given."""

    task_queue: str
    observation: Observation
    run_id: str | None = None
    """The ID that a reset gave it."""
    live_from: float = math.inf
    """Tasks from this event on never ran, so they are run as new, and take patched paths."""
    activity_ids: Iterator[str] | None = None


@dataclass
class Tracer:
    """The traces of one process's runs, and who is told of what. Make it before loading code."""

    report: Callable[[Finding], None] = lambda finding: None
    """Hears of mistakes that Temporal itself lets pass."""
    on_task_failed: Callable[[str, str], None] = lambda run_id, message: None
    activate: Callable[[Activate, WorkflowActivation], WorkflowActivationCompletion] = (
        lambda activate, activation: activate(activation)
    )
    """Makes each activation, so it can do something around it."""
    replaying: ReplaySettings | None = None
    traces: dict[str, Trace] = field(default_factory=dict)
    """By run ID."""
    checked: dict[tuple[str | None, int], object] = field(default_factory=dict)
    """The workflows that a sandbox has tried, which need no second trial until recompiled."""

    def __post_init__(self) -> None:
        hooks.wrap_workflow_functions()

    def sandbox(self, *passthrough: str) -> WorkflowRunner:
        return self.wrap(SandboxedWorkflowRunner(), *passthrough)

    def wrap(self, runner: WorkflowRunner, *passthrough: str) -> WorkflowRunner:
        if isinstance(runner, SandboxedWorkflowRunner):
            rules = runner.restrictions.with_passthrough_modules("durable_labs", *passthrough)
            # In debug mode the SDK allows this itself, but not through a wrapper.
            members = rules.invalid_module_members
            members = members.with_child_unrestricted("__builtins__", "breakpoint")
            runner = replace(runner, restrictions=replace(rules, invalid_module_members=members))
        return TracedRunner(runner, self)


class TracedRunner(WorkflowRunner):
    def __init__(self, inner: WorkflowRunner, tracer: Tracer) -> None:
        self._inner, self._tracer = inner, tracer

    def prepare_workflow(self, defn: Any) -> None:
        code = defn.run_fn.__code__
        if (key := (defn.name, id(code))) in self._tracer.checked:
            return
        try:
            self._inner.prepare_workflow(defn)
        except Exception as error:
            # The error itself names whatever the library happened to call, which misleads.
            if failed := source.failed_import(error):
                happened = f"`{failed[0]}` cannot be imported inside the sandbox."
                self._tracer.report(explain("sandbox-import", happened, failed[1]))
            raise
        self._tracer.checked[key] = code

    def set_worker_level_failure_exception_types(self, types: Any) -> None:
        self._inner.set_worker_level_failure_exception_types(types)

    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        return cast(WorkflowInstance, _TracedInstance(self._inner, det, self._tracer))


class _TracedInstance:
    def __init__(self, runner: WorkflowRunner, det: WorkflowInstanceDetails, tracer: Tracer):
        self._tracer, settings = tracer, tracer.replaying
        place = source.defined_at(det.defn.run_fn)
        self._recorder = Recorder(place, settings.activity_ids if settings else None)
        tracer.traces.setdefault(det.info.run_id, self._recorder.trace)
        info = det.info
        if settings:
            info = replace(
                info, task_queue=settings.task_queue, run_id=settings.run_id or info.run_id
            )
            settings.observation.recorder = self._recorder
            settings.observation.seed = det.randomness_seed
        interceptors = [*det.interceptor_classes, hooks.Inbound]
        with self._recording():
            self._inner = runner.create_instance(
                replace(det, info=info, interceptor_classes=interceptors)
            )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def activate(self, activation: WorkflowActivation) -> WorkflowActivationCompletion:
        tracer, recorder = self._tracer, self._recorder
        if tracer.replaying and activation.history_length >= tracer.replaying.live_from:
            activation.is_replaying = False
        recorder.begin(activation)
        with self._recording():
            completion = tracer.activate(self._inner.activate, activation)
        if any(job.HasField("remove_from_cache") for job in activation.jobs):
            return completion
        try:
            self._record(activation, completion)
        except Exception as error:
            if tracer.replaying:
                tracer.replaying.observation.fault = error
            raise
        return completion

    def _record(
        self, activation: WorkflowActivation, completion: WorkflowActivationCompletion
    ) -> None:
        tracer, recorder = self._tracer, self._recorder
        if tracer.replaying:
            tracer.replaying.observation.note_messages(activation)
        commands = completion.successful.commands
        recorder.end(activation, commands)
        if completion.HasField("failed"):
            recorder.explain_failure(completion.failed.failure)
            tracer.on_task_failed(activation.run_id, completion.failed.failure.message)
        # An earlier trace of the run stands until this one has caught up with it.
        if not activation.is_replaying or recorder.trace.error:
            tracer.traces[activation.run_id] = recorder.trace
        ended = any(command.HasField("complete_workflow_execution") for command in commands)
        recorder.look_for_mistakes(ended, tracer.report)

    @contextmanager
    def _recording(self) -> Iterator[None]:
        token = active.set(self._recorder)
        try:
            yield
        finally:
            active.reset(token)
