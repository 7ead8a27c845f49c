"""Sets the variable without resetting it, since each task has a context of its own."""

from collections.abc import Mapping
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


def with_context(headers: Headers) -> Headers:
    return {**headers, HEADER: PayloadConverter.default.to_payload(current.get())}


def enter(headers: Headers) -> None:
    if HEADER in headers:
        current.set(Context(**PayloadConverter.default.from_payload(headers[HEADER])))
    else:
        current.set(NOBODY)


def count(outcome: str) -> None:
    counter = workflow.metric_meter().create_counter("outcomes")
    counter.add(1, {"tenant": current.get().tenant, "outcome": outcome})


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
        input.headers = with_context(input.headers)
        return await super().start_workflow(input)

    async def signal_workflow(self, input: client.SignalWorkflowInput) -> None:
        input.headers = with_context(input.headers)
        await super().signal_workflow(input)


class ActivityInbound(worker.ActivityInboundInterceptor):
    async def execute_activity(self, input: worker.ExecuteActivityInput) -> Any:
        enter(input.headers)
        return await self.next.execute_activity(input)


class WorkflowInbound(worker.WorkflowInboundInterceptor):
    def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
        self.next.init(WorkflowOutbound(outbound))

    async def execute_workflow(self, input: worker.ExecuteWorkflowInput) -> Any:
        enter(input.headers)
        try:
            result = await self.next.execute_workflow(input)
        except FailureError:
            count("failed")
            raise
        else:
            count("completed")
        return result

    async def handle_signal(self, input: worker.HandleSignalInput) -> None:
        enter(input.headers)
        await self.next.handle_signal(input)


class WorkflowOutbound(worker.WorkflowOutboundInterceptor):
    """Adds the header to what a workflow sends."""

    def start_activity(self, input: worker.StartActivityInput) -> workflow.ActivityHandle[Any]:
        input.headers = with_context(input.headers)
        return super().start_activity(input)

    async def start_child_workflow(
        self, input: worker.StartChildWorkflowInput
    ) -> workflow.ChildWorkflowHandle[Any, Any]:
        input.headers = with_context(input.headers)
        return await super().start_child_workflow(input)
