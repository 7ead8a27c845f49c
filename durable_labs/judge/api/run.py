"""One workflow execution, as a check drives it."""

import asyncio
import uuid
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any

from temporalio.api.workflowservice.v1 import PollWorkflowExecutionUpdateRequest
from temporalio.client import (
    WithStartWorkflowOperation,
    WorkflowHandle,
    WorkflowQueryFailedError,
    WorkflowUpdateFailedError,
    WorkflowUpdateHandle,
    WorkflowUpdateStage,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.history.steps import History, Step
from durable_labs.history.values import show, show_failure
from durable_labs.judge.api.worker import TASK_QUEUE
from durable_labs.judge.diagnosis.hangs import Raised
from durable_labs.judge.failure import Definition, Failed, expect
from durable_labs.judge.running.lab_processes import LabProcesses
from durable_labs.model.causes import explain, explain_error
from durable_labs.text import describe

_LAST_STEPS = 4


class Run:
    """A workflow ID, followed through continue-as-new. Its history is as of the last `await`."""

    def __init__(self, processes: LabProcesses, id: str) -> None:
        self.id = id
        self._skipper, self._hosts = processes.skipper, processes.hosts
        self._skipper.tracker.expect(id)
        self._update_names: dict[str, str] = {}
        self.handle: WorkflowHandle[Any, Any] = processes.skipper.client.get_workflow_handle(id)

    @property
    def histories(self) -> list[History]:
        return [
            history for history in self._skipper.runs.values() if history.workflow_id == self.id
        ]

    @property
    def history(self) -> History:
        return self.histories[-1]

    @property
    def place(self) -> Step:
        return self.history.workflow

    @property
    def last_steps(self) -> str:
        """Its last few steps, as rows for a message."""
        steps = self.history.steps
        skipped = ["  …"] if len(steps) > _LAST_STEPS else []
        return "\n".join(skipped + [f"  {step}" for step in steps[-_LAST_STEPS:]])

    async def quiet(self) -> None:
        """Let it go on until it ends, or needs a timer, a message or a held call to go further."""
        await self._skipper.until(lambda readiness: not readiness.needs_time)

    async def parked(self) -> None:
        """Wait until it is quiet, and require that it is still open."""
        await self.quiet()
        self._require_open("wait")

    async def closed(self) -> Step:
        """Skip time until it ends, in whatever way. The step has its status, result and failure."""
        if not await self._skipper.until(lambda _: not self.history.open):
            happened = f"The workflow waits here, and never ends.\n{self.last_steps}"
            raise Failed(explain("stuck", happened), self, certain=False)
        return self.history.workflow

    async def ends(self, code: str, happened: str, fix: str | None = None) -> None:
        """Require that it ends with no timer firing and no more messages. Otherwise fail so."""
        await self.quiet()
        expect(not self.history.open, code, happened, fix, at=self)

    async def result(self) -> Any:
        """Skip time until it ends, and require that it completes."""
        run = await self.closed()
        self.require_no_failure()
        return run.result

    async def returns(self, expected: object) -> None:
        """Require this result."""
        result = await self.result()
        happened = f"The workflow returned {show(result)}, not {show(expected)}.\n{self.last_steps}"
        same = result == expected and isinstance(result, bool) == isinstance(expected, bool)
        expect(same, "wrong-result", happened, at=self)

    async def signal(self, name: str, *args: Any) -> None:
        """Send a signal, and return at once, so that several can arrive together."""
        try:
            await self.handle.signal(name, args=args)
            self._skipper.task_expected = True
        except RPCError as error:
            await self._refused(error, f"the signal `{name}`")

    async def cancel(self) -> None:
        try:
            await self.handle.cancel()
        except RPCError as error:
            await self._refused(error, "its cancellation")

    async def query(self, name: str, *args: Any) -> Any:
        await self._skipper.settle()
        try:
            return await self._hosts.watch(self.handle.query(name, args=args))
        except (WorkflowQueryFailedError, RPCError) as error:
            finding = explain_error(str(error), "query-failed", f"The query `{name}` failed:", None)
            raise Failed(finding, Definition(name)) from None

    async def start_update(self, name: str, *args: Any) -> WorkflowUpdateHandle[Any]:
        """Send an update, and return once it is accepted or rejected."""
        accepted = WorkflowUpdateStage.ACCEPTED
        sending = self.handle.start_update(name, args=args, wait_for_stage=accepted)
        update = await self._taken(sending, name)
        self._update_names[update.id] = name
        return update

    async def send_update(self, name: str, *args: Any) -> Awaitable[WorkflowUpdateHandle[Any]]:
        """Send an update that no worker can take yet. Await what this gives once one can."""
        id, client = uuid.uuid4().hex, self._skipper.client
        self._update_names[id] = name
        accepted = WorkflowUpdateStage.ACCEPTED
        sending = asyncio.ensure_future(
            self.handle.start_update(name, args=args, id=id, wait_for_stage=accepted)
        )
        sending.add_done_callback(lambda _: sending.cancelled() or sending.exception())
        request = PollWorkflowExecutionUpdateRequest(namespace=client.namespace)
        request.update_ref.workflow_execution.workflow_id = self.id
        request.update_ref.update_id = id
        while not sending.done():
            with suppress(RPCError):
                await client.workflow_service.poll_workflow_execution_update(request)
                break
            await asyncio.sleep(0.002)
        return self._taken(sending, name)

    async def _taken(
        self, sending: Awaitable[WorkflowUpdateHandle[Any]], name: str
    ) -> WorkflowUpdateHandle[Any]:
        try:
            return await self._skipper.during(sending)
        except RPCError as error:
            await self._refused(error, f"the update `{name}`")
            raise

    async def update_with_start(
        self, workflow_type: str, inputs: list[Any], name: str, *args: Any
    ) -> WorkflowUpdateHandle[Any]:
        """Start this ID on a worker that is up, with an update in its first workflow task."""
        start: WithStartWorkflowOperation[Any, Any] = WithStartWorkflowOperation(
            workflow_type,
            args=inputs,
            id=self.id,
            task_queue=TASK_QUEUE,
            id_conflict_policy=WorkflowIDConflictPolicy.FAIL,
        )
        request = self._skipper.client.start_update_with_start_workflow(
            name,
            args=args,
            start_workflow_operation=start,
            wait_for_stage=WorkflowUpdateStage.ACCEPTED,
        )
        update = await self._skipper.during(request)
        self._update_names[update.id] = name
        return update

    async def update(self, name: str, *args: Any) -> Any:
        """Send an update and wait for its result. Raises WorkflowUpdateFailedError if it fails."""
        return await self.update_result(await self.start_update(name, *args))

    async def update_result(self, update: WorkflowUpdateHandle[Any]) -> Any:
        def pending() -> list[Step]:
            return [
                s for h in self.histories for s in h.of("update") if s.id == update.id and s.pending
            ]

        await self._skipper.until(lambda _: not pending() or not self.history.open)
        if pending():
            happened = f"The update `{pending()[0].name}` was accepted, and never finished."
            raise Failed(explain("stuck", happened), Definition(pending()[0].name), certain=False)
        return await self._hosts.watch(update.result())

    async def answer(self, update: WorkflowUpdateHandle[Any]) -> Any:
        """Wait for an update's result, and require that it succeeds."""
        try:
            return await self.update_result(update)
        except WorkflowUpdateFailedError as error:
            name = self._update_names[update.id]
            subject = f"The update `{name}` failed:"
            finding = explain_error(describe(error.cause), "update-failed", subject, None)
            raise Failed(finding, Definition(name), certain=False) from None

    async def wedged(self) -> str:
        """Require that its workflow task fails under code deployed as broken. Gives the error."""
        await self._skipper.until(lambda _: self.history.task_failure or not self.history.open)
        assert self.history.task_failure, "The workflow task did not fail."
        return show_failure(self.history.task_failure)

    async def _refused(self, error: RPCError, what: str) -> None:
        await self._skipper.settle()
        if error.status == RPCStatusCode.NOT_FOUND or not self.history.open:
            self._require_open(f"wait for {what}")
        raise error

    def _require_open(self, purpose: str) -> None:
        if not self.history.open:
            self.require_no_failure()
            result = show(self.history.workflow.result)
            happened = (
                f"The workflow returned {result} when it should {purpose}.\n{self.last_steps}"
            )
            raise Failed(explain("ended-early", happened), self, certain=False)

    def require_no_failure(self) -> None:
        run = self.history.workflow
        if run.failure:
            error = show_failure(run.failure)
            finding = explain_error(error, "workflow-failed", "The workflow failed:", None)
            raise Raised(finding, run, run.failure, certain=finding.code != "workflow-failed")
        happened = f"The workflow ended as {run.status}.\n{self.last_steps}"
        expect(run.status == "completed", "workflow-failed", happened, at=self)
