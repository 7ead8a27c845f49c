"""The hooks that tell a recorder what workflow code does: interceptors, and a few wrappers."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from temporalio import worker, workflow
from temporalio.exceptions import FailureError

from durable_labs.tracing.recorder import Recorder, active


class Inbound(worker.WorkflowInboundInterceptor):
    def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
        recorder = active.get()
        assert recorder
        self._recorder = recorder
        super().init(_Outbound(outbound, recorder))

    async def execute_workflow(self, input: worker.ExecuteWorkflowInput) -> Any:
        run = input.run_fn

        def run_and_note(*args: Any) -> Any:
            coroutine = run(*args)
            self._recorder.note_main(coroutine)
            return coroutine

        input.run_fn = run_and_note
        return await self._follow(super().execute_workflow(input))

    async def handle_signal(self, input: worker.HandleSignalInput) -> None:
        self._recorder.unhandled_signals[input.signal] -= 1
        await self._follow(super().handle_signal(input))

    async def handle_update_handler(self, input: worker.HandleUpdateInput) -> Any:
        return await self._follow(super().handle_update_handler(input))

    async def _follow(self, code: Awaitable[Any]) -> Any:
        if not self._recorder.loop:
            self._recorder.loop = asyncio.get_running_loop()
            _hook_loop(self._recorder.loop, self._recorder)
        try:
            self._recorder.returned = result = await code
        except Exception as error:
            if not isinstance(error, FailureError):  # That fails the run, and not its task.
                self._recorder.raised = error
            raise
        return result


class _Outbound(worker.WorkflowOutboundInterceptor):
    def __init__(self, next: worker.WorkflowOutboundInterceptor, recorder: Recorder) -> None:
        super().__init__(next)
        self._recorder = recorder

    def start_activity(self, input: worker.StartActivityInput) -> Any:
        self._note_activity("schedule_activity", input)
        return super().start_activity(input)

    def start_local_activity(self, input: worker.StartLocalActivityInput) -> Any:
        self._note_activity("schedule_local_activity", input)
        return super().start_local_activity(input)

    def _note_activity(self, command: str, input: Any) -> None:
        self._recorder.note(command, input.activity)
        if ids := self._recorder.activity_ids:
            input.activity_id = next(ids, input.activity_id)

    async def start_child_workflow(self, input: worker.StartChildWorkflowInput) -> Any:
        self._recorder.note("start_child_workflow_execution", input.workflow)
        return await super().start_child_workflow(input)

    async def start_nexus_operation(self, input: Any) -> Any:
        self._recorder.note("schedule_nexus_operation")
        return await super().start_nexus_operation(input)

    async def signal_child_workflow(self, input: worker.SignalChildWorkflowInput) -> None:
        self._recorder.note("signal_external_workflow_execution")
        await super().signal_child_workflow(input)

    async def signal_external_workflow(self, input: worker.SignalExternalWorkflowInput) -> None:
        self._recorder.note("signal_external_workflow_execution")
        await super().signal_external_workflow(input)

    def continue_as_new(self, input: worker.ContinueAsNewInput) -> NoReturn:
        self._recorder.note("continue_as_new_workflow_execution")
        super().continue_as_new(input)


def _hook_loop(loop: Any, recorder: Recorder) -> None:
    """asyncio's timers and tasks all come through these two methods of the run's own loop."""
    call_later, create_task = loop.call_later, loop.create_task

    def call_later_and_note(*args: Any, **options: Any) -> Any:
        recorder.note("start_timer")
        return call_later(*args, **options)

    def create_task_and_note(*args: Any, **options: Any) -> Any:
        task = create_task(*args, **options)
        recorder.note_task(task)
        return task

    loop.call_later, loop.create_task = call_later_and_note, create_task_and_note


@functools.cache
def wrap_workflow_functions() -> None:
    """These issue commands that no interceptor sees. Call it before the code imports them."""
    sleep = workflow.sleep

    @functools.wraps(sleep)
    async def sleep_and_note(*args: Any, **options: Any) -> None:
        _note("start_timer")
        await sleep(*args, **options)

    workflow.sleep = sleep_and_note
    for name in ("patched", "deprecate_patch"):
        _wrap(name, lambda id, *_, **__: f"patch {id}")
    _wrap("upsert_search_attributes", lambda *_, **__: "upsert_workflow_search_attributes")
    _wrap("upsert_memo", lambda *_, **__: "modify_workflow_properties")


def _wrap(name: str, command: Callable[..., str]) -> None:
    function = getattr(workflow, name)

    @functools.wraps(function)
    def note_and_call(*args: Any, **options: Any) -> Any:
        _note(command(*args, **options))
        return function(*args, **options)

    setattr(workflow, name, note_and_call)


def _note(command: str) -> None:
    if recorder := active.get():
        recorder.note(command)
