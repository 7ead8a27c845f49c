"""Breakpoints in a host.

The server gives a workflow task two minutes at most, and its clock cannot be stopped. So workflow
code stops only in a replay that the judge makes for the purpose, where nothing can time out.
"""

import builtins
import os
import sys
from pathlib import Path

from temporalio import workflow

from durable_labs import debug
from durable_labs.sdk.bridge import WorkflowActivation, WorkflowActivationCompletion
from durable_labs.tracing.runner import Activate

_NOT_THE_LEARNERS = ["durable_labs.*", "temporalio.*", "asyncio.*", "contextlib"]


class Breakpoints:
    def __init__(self) -> None:
        self._stop_in_workflows = False

    def install(self) -> None:
        if not (path := debug.terminal()):
            builtins.breakpoint = _explain_debug
            return
        from durable_labs.sdk.testing import workflow_debugger

        keys, screen = Path(path).open(), Path(path).open("w", buffering=1)  # noqa: SIM115
        debugger = workflow_debugger()

        def stop(*args: object, **kwargs: object) -> None:
            if self._stop_in_workflows or not workflow.in_workflow():
                with workflow.unsafe.sandbox_unrestricted():
                    pdb = debugger(stdin=keys, stdout=screen, nosigint=True, skip=_NOT_THE_LEARNERS)
                    pdb.set_trace(sys._getframe(1))

        builtins.breakpoint = stop

    def activate(
        self, run: Activate, activation: WorkflowActivation
    ) -> WorkflowActivationCompletion:
        """Make an activation, with an editor's breakpoints held to the same rule."""
        self._stop_in_workflows = debug.STOP_IN_WORKFLOWS in os.environ
        if not (debugpy := sys.modules.get("debugpy")):
            return run(activation)
        debugpy.trace_this_thread(self._stop_in_workflows)
        try:
            return run(activation)
        finally:
            debugpy.trace_this_thread(True)


def _explain_debug(*args: object, **kwargs: object) -> None:
    print("breakpoint() does nothing here. To stop at it, add --debug to `labs grade`.")
