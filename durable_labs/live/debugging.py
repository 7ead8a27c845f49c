"""Let a run come through a stop at a breakpoint, however long.

The server allows a workflow task two minutes at most. After a longer stop it refuses the task's
outcome and has it done again, which would stop at the same `breakpoint()`, and so on for ever.
"""

import signal
import sys
import time
from dataclasses import dataclass
from typing import Any, cast

from temporalio.worker import WorkflowInstance, WorkflowInstanceDetails
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from durable_labs.history.values import show_duration
from durable_labs.live.terminal import note
from durable_labs.sdk.bridge import WorkflowActivation, WorkflowActivationCompletion


@dataclass
class _Redo:
    """A task that is being done again. All its attempts see a history of one length."""

    history_length: int | None = None

    def covers(self, activation: WorkflowActivation) -> bool:
        if activation.is_replaying or any(j.HasField("remove_from_cache") for j in activation.jobs):
            return True
        self.history_length = self.history_length or activation.history_length
        return activation.history_length == self.history_length


_redos: dict[str, _Redo] = {}


class PatientSandbox(SandboxedWorkflowRunner):
    def create_instance(self, det: WorkflowInstanceDetails) -> WorkflowInstance:
        return cast(WorkflowInstance, _Patient(super().create_instance(det), det))


class _Patient:
    def __init__(self, inner: WorkflowInstance, details: WorkflowInstanceDetails) -> None:
        self._inner, self._details = inner, details

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def activate(self, act: WorkflowActivation) -> WorkflowActivationCompletion:
        hook, on_interrupt = sys.breakpointhook, signal.getsignal(signal.SIGINT)
        if (redo := _redos.get(act.run_id)) and redo.covers(act):
            sys.breakpointhook = lambda *_, **__: None
        else:
            _redos.pop(act.run_id, None)
        began = time.time()
        try:
            return self._inner.activate(act)
        finally:
            sys.breakpointhook = hook
            signal.signal(signal.SIGINT, on_interrupt)  # pdb keeps Ctrl-C after `continue`.
            allowed = self._details.info.task_timeout.total_seconds()
            if time.time() - began > allowed:
                _redos[act.run_id] = _Redo()
                note(
                    f"That stop outlasted the workflow task's {show_duration(allowed)}. "
                    "Nothing is lost: Temporal has the task done again."
                )
