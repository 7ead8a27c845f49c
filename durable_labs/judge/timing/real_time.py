"""Watch one scenario on the dev server, whose time passes only by waiting."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.operatorservice.v1 import ListNexusEndpointsRequest
from temporalio.api.workflowservice.v1 import (
    DescribeWorkflowExecutionRequest,
    GetWorkflowExecutionHistoryRequest,
    ListWorkflowExecutionsRequest,
)
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.history.steps import History
from durable_labs.history.values import seconds
from durable_labs.judge.running.hosts import Hosts
from durable_labs.judge.timing import operations
from durable_labs.judge.timing.clock import Clock
from durable_labs.judge.timing.readiness import Readiness
from durable_labs.judge.timing.run_tracker import RunTracker
from durable_labs.judge.timing.time_skipper import TimeSkipper

_LONGEST_WAIT = 5.0
"""A deadline that is further off than this counts as never."""
_LONGEST_SLEEP = 0.25
_BETWEEN_LISTINGS = 0.5
_SHORTEST_PAUSE = 0.02
"""A look costs this server far more than it costs the other."""


class RealClock(Clock):
    async def now(self) -> float:
        return time.time()

    async def skip_to(self, target: float, idle_locks: int) -> None:
        """Go part of the way, so that the hosts are watched meanwhile."""
        await asyncio.sleep(min(target - time.time(), _LONGEST_SLEEP))


class DevRunTracker(RunTracker):
    """This server's lists lag, so each workflow that is known of is asked for by its ID."""

    def __init__(self, client: Client, progress: Callable[[], None]) -> None:
        super().__init__(client, set(), progress, lambda _: None)
        self.operations: dict[str, list[operations.Pending]] = {}
        """The pending Nexus operations, by run ID."""
        self.namespaces = [client.namespace]
        self._listed = 0.0
        self._known: dict[tuple[str, str], set[str]] = {}
        """The run IDs of each namespace and workflow ID."""

    def expect(self, workflow_id: str) -> None:
        self._known.setdefault((self._namespace, workflow_id), set())

    def _age(self, history: History) -> tuple[float, bool]:
        """A run that a reset made begins with a copy of an older run's events."""
        resets = [
            seconds(event.event_time)
            for event in history.events
            if event.workflow_task_failed_event_attributes.new_run_id
        ]
        return max([history.workflow.began, *resets]), not history.next_run_id

    async def _read_runs(self) -> None:
        if time.monotonic() > self._listed + _BETWEEN_LISTINGS:
            await asyncio.gather(*map(self._discover, self.namespaces))
            self._listed = time.monotonic()
        await asyncio.gather(*(self._read_workflow(*key) for key in list(self._known)))

    async def _discover(self, namespace: str) -> None:
        request = ListWorkflowExecutionsRequest(namespace=namespace)
        for info in (await self._service.list_workflow_executions(request)).executions:
            run = info.execution
            self._known.setdefault((namespace, run.workflow_id), set()).add(run.run_id)

    async def _read_workflow(self, namespace: str, workflow_id: str) -> None:
        latest = await self._read_run(namespace, workflow_id, "")
        for run_id in self._known[namespace, workflow_id] - {latest}:
            if run_id not in self.runs or self.runs[run_id].open:
                await self._read_run(namespace, workflow_id, run_id)

    async def _read_run(self, namespace: str, workflow_id: str, run_id: str) -> str | None:
        """With no run ID, the latest. Gives the run's ID, if there is one."""
        execution = WorkflowExecution(workflow_id=workflow_id, run_id=run_id)
        request = DescribeWorkflowExecutionRequest(namespace=namespace, execution=execution)
        try:
            described = await self._service.describe_workflow_execution(request)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return None
        info = described.workflow_execution_info
        run_id = info.execution.run_id
        history = self.runs.get(run_id) or History(workflow_id, (), run_id)
        if len(history.events) < info.history_length:
            await self._read_events(namespace, history)
        self.runs[run_id], self.activities[run_id] = history, list(described.pending_activities)
        self.operations[run_id] = list(described.pending_nexus_operations)
        self._known[namespace, workflow_id] |= {run_id, history.next_run_id} - {""}
        for child in history.children:
            self._known.setdefault((namespace, child.id), set())
        for link in filter(None, map(operations.handler_of, history.of("nexus"))):
            self._known.setdefault((link.namespace, link.workflow_id), set()).add(link.run_id)
        return run_id

    async def _read_events(self, namespace: str, history: History) -> None:
        execution = WorkflowExecution(workflow_id=history.workflow_id, run_id=history.run_id)
        request = GetWorkflowExecutionHistoryRequest(namespace=namespace, execution=execution)
        events: list[HistoryEvent] = []
        while True:
            page = await self._service.get_workflow_execution_history(request)
            events += page.history.events
            if not page.next_page_token:
                break
            request.next_page_token = page.next_page_token
        self._extend(history, events)


class RealTime(TimeSkipper):
    tracker: DevRunTracker

    def __init__(self, client: Client, hosts: Hosts) -> None:
        super().__init__(client, hosts, set())
        self.clock = RealClock(client)
        self.tracker = DevRunTracker(client, hosts.progress)

    def now(self) -> float:
        return time.time()

    async def end_parked_runs(self) -> bool:
        """False if there is a Nexus endpoint, for its name belongs to no one namespace."""
        request = ListNexusEndpointsRequest()
        if (await self.client.operator_service.list_nexus_endpoints(request)).endpoints:
            return False
        if len(self.tracker.namespaces) > 1 or self.world.running:
            return False
        for history in self.runs.values():
            if history.open:  # Or the server would keep asking whether its build has drained.
                with suppress(RPCError):
                    await self.client.get_workflow_handle(history.workflow_id).terminate()
        return True

    async def _pause(self, length: float) -> None:
        await super()._pause(max(length, _SHORTEST_PAUSE))

    async def _look(self) -> tuple[Readiness, object]:
        readiness, stamp = await super()._look()
        for run_id, history in self.runs.items():
            operations.add_to(readiness, history, self.tracker.operations[run_id])
        if readiness.deadline > self.now() + _LONGEST_WAIT:
            readiness.deadline = math.inf
        return readiness, stamp
