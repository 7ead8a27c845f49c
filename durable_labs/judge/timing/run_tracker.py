"""Every run of one scenario, as the server had it at the last look."""

import asyncio
from collections.abc import Callable, Iterable, Sequence

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.workflow.v1 import PendingActivityInfo, WorkflowExecutionInfo
from temporalio.api.workflowservice.v1 import (
    DescribeWorkflowExecutionRequest,
    GetWorkflowExecutionHistoryRequest,
    ListClosedWorkflowExecutionsRequest,
    ListOpenWorkflowExecutionsRequest,
)
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.history.steps import History, event_kind
from durable_labs.history.values import seconds

_LISTINGS = 50
_NO_PROGRESS = ("workflow_task_scheduled", "workflow_task_started", "workflow_task_timed_out")
"""On a busy machine, a task that spins times out and starts again before its budget is spent."""


class RunTracker:
    def __init__(
        self,
        client: Client,
        earlier: set[str],
        progress: Callable[[], None],
        fired: Callable[[float], None],
    ) -> None:
        """`fired` hears of each timer and timeout, with its time."""
        self.runs: dict[str, History] = {}
        """By run ID, oldest first."""
        self.activities: dict[str, list[PendingActivityInfo]] = {}
        self._service, self._namespace = client.workflow_service, client.namespace
        self._earlier, self._progress, self._fired = earlier, progress, fired

    def expect(self, workflow_id: str) -> None:
        """Hear of a workflow that may have started. This server lists each one at once."""

    async def refresh(self) -> object:
        """Look again. What it gives differs from the last time if any run has moved."""
        await self._read_runs()
        self.runs = dict(sorted(self.runs.items(), key=lambda item: self._age(item[1])))
        events = sum(len(history.events) for history in self.runs.values())
        return events, [(a.attempt, a.state) for infos in self.activities.values() for a in infos]

    async def _read_runs(self) -> None:
        await asyncio.gather(*map(self._follow, await self._list()))

    async def _list(self, tries: int = _LISTINGS) -> Iterable[WorkflowExecutionInfo]:
        try:
            # In this order, a run that closes between the two is still in one of them.
            opened = await self._service.list_open_workflow_executions(
                ListOpenWorkflowExecutionsRequest(namespace=self._namespace)
            )
            closed = await self._service.list_closed_workflow_executions(
                ListClosedWorkflowExecutionsRequest(namespace=self._namespace)
            )
        except RPCError as error:
            if error.status != RPCStatusCode.UNKNOWN or not tries:
                raise
            return await self._list(tries - 1)  # It trips over a run that starts while it lists.
        # The server lists every namespace's runs.
        listed = {info.execution.run_id: info for info in (*opened.executions, *closed.executions)}
        return [info for run_id, info in listed.items() if run_id not in self._earlier]

    async def _follow(self, info: WorkflowExecutionInfo) -> None:
        service, namespace = self._service, self._namespace
        run_id, workflow_id = info.execution.run_id, info.execution.workflow_id
        execution = WorkflowExecution(workflow_id=workflow_id, run_id=run_id)
        history = self.runs.get(run_id) or History(workflow_id, (), run_id)
        if len(history.events) < info.history_length:
            request = GetWorkflowExecutionHistoryRequest(namespace=namespace, execution=execution)
            events = (await service.get_workflow_execution_history(request)).history.events
            self._extend(history, events)

        activities: list[PendingActivityInfo] = []
        if history.events and history.open and any(s.kind == "activity" for s in history.pending):
            describe = DescribeWorkflowExecutionRequest(namespace=namespace, execution=execution)
            activities += (await service.describe_workflow_execution(describe)).pending_activities
        for activity in activities:
            if activity.last_failure.HasField("timeout_failure_info"):
                self._fired(seconds(activity.last_attempt_complete_time))
        if history.events:
            self.runs[run_id], self.activities[run_id] = history, activities

    def _extend(self, history: History, events: Sequence[HistoryEvent]) -> None:
        news = events[len(history.events) :]
        history.extend(news)
        for event in news:
            if event_kind(event) not in _NO_PROGRESS:
                self._progress()
            if event_kind(event).endswith(("timer_fired", "timed_out")):
                self._fired(seconds(event.event_time))

    def _age(self, history: History) -> tuple[float, bool]:
        """Runs that follow each other can start in the same millisecond."""
        return history.workflow.began, not history.next_run_id
