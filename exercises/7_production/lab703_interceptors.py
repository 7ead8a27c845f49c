"""Lab 703: carry a tenant and a trace ID everywhere, and count outcomes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import activity, client, worker, workflow
from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadConverter
from temporalio.exceptions import ApplicationError, FailureError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import notices

HEADER = "context"
TIMEOUT = timedelta(seconds=10)

Headers = Mapping[str, Payload]


@dataclass(frozen=True)
class Context:
    tenant: str
    trace_id: str


NOBODY = Context("nobody", "none")
current: ContextVar[Context] = ContextVar("current", default=NOBODY)


# The business code is given. It passes no context on, and needs no change.


@activity.defn
async def record(event: str) -> None:
    context = current.get()
    await notices.post(context.tenant, f"{context.trace_id}: {event}")


@workflow.defn
class ParcelWorkflow:
    @workflow.run
    async def run(self) -> None:
        await workflow.execute_activity(record, "packed", start_to_close_timeout=TIMEOUT)


@workflow.defn
class OrderWorkflow:
    def __init__(self) -> None:
        self.approved: bool | None = None

    @workflow.signal
    async def review(self, approved: bool) -> None:
        await workflow.execute_activity(record, "reviewed", start_to_close_timeout=TIMEOUT)
        self.approved = approved

    @workflow.query
    def is_approved(self) -> bool | None:
        return self.approved

    @workflow.run
    async def run(self) -> str:
        await workflow.execute_activity(record, "ordered", start_to_close_timeout=TIMEOUT)
        await workflow.wait_condition(lambda: self.approved is not None)
        if not self.approved:
            raise ApplicationError("The order was refused.")
        parcel_id = f"{workflow.info().workflow_id}-parcel"
        await workflow.execute_child_workflow(ParcelWorkflow.run, id=parcel_id)
        return "shipped"


# The interceptors are yours.


class Tracing(client.Interceptor, worker.Interceptor):
    def intercept_client(self, next: client.OutboundInterceptor) -> client.OutboundInterceptor:
        return ClientOutbound(next)

    def intercept_activity(
        self, next: worker.ActivityInboundInterceptor
    ) -> worker.ActivityInboundInterceptor:
        return ActivityInbound(next)

    def workflow_interceptor_class(
        self, input: worker.WorkflowInterceptorClassInput
    ) -> type[worker.WorkflowInboundInterceptor]:
        return WorkflowInbound


class ClientOutbound(client.OutboundInterceptor):
    async def start_workflow(
        self, input: client.StartWorkflowInput
    ) -> client.WorkflowHandle[Any, Any]:
        # TODO Task 1: add the header.
        raise NotImplementedError("Task 1: add the header.")

    async def signal_workflow(self, input: client.SignalWorkflowInput) -> None:
        # TODO Task 1: add the header to signals too.
        raise NotImplementedError("Task 1: add the header to signals too.")


class ActivityInbound(worker.ActivityInboundInterceptor):
    async def execute_activity(self, input: worker.ExecuteActivityInput) -> Any:
        # TODO Task 2: set `current` from the header.
        raise NotImplementedError("Task 2: set `current` from the header.")


class WorkflowInbound(worker.WorkflowInboundInterceptor):
    def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
        super().init(WorkflowOutbound(outbound))

    async def execute_workflow(self, input: worker.ExecuteWorkflowInput) -> Any:
        # TODO Task 3: count the run's outcome.
        # TODO Task 2: set `current` for the run.
        raise NotImplementedError("Task 2: set `current` for the run.")

    # TODO Task 2: set `current` for each signal's handler.


class WorkflowOutbound(worker.WorkflowOutboundInterceptor):
    """Adds the header to what a workflow sends."""

    # TODO Task 2: override a method for activities, and one for children.
