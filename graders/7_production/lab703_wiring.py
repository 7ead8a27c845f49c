"""The clients and the worker that lab 703's interceptors are installed in."""

from collections import Counter
from datetime import timedelta
from types import ModuleType
from typing import Any

from temporalio import activity, workflow
from temporalio.client import (
    Client,
    Interceptor,
    OutboundInterceptor,
    SignalWorkflowInput,
    StartWorkflowInput,
)
from temporalio.converter import PayloadConverter
from temporalio.runtime import MetricBuffer, Runtime, TelemetryConfig
from temporalio.worker import Worker

OTHER = {"other": PayloadConverter.default.to_payload("kept")}


class OtherHeader(Interceptor):
    """Another team's interceptor, which runs first."""

    def intercept_client(self, next: OutboundInterceptor) -> OutboundInterceptor:
        return AddsOtherHeader(next)


class AddsOtherHeader(OutboundInterceptor):
    async def start_workflow(self, input: StartWorkflowInput) -> Any:
        input.headers = dict(OTHER)
        return await super().start_workflow(input)

    async def signal_workflow(self, input: SignalWorkflowInput) -> None:
        input.headers = dict(OTHER)
        await super().signal_workflow(input)


async def send(lab: ModuleType, client: Client, requests: list[list[Any]]) -> None:
    """Each request is an ID, a tenant, a trace ID, and a review or else None for a start."""
    traced = Client(**client.config() | {"interceptors": [OtherHeader(), lab.Tracing()]})
    for id, tenant, trace_id, review in requests:
        token = lab.current.set(lab.Context(tenant, trace_id))
        if review is None:
            await traced.start_workflow("OrderWorkflow", id=id, task_queue="labs")
        else:
            await traced.get_workflow_handle(id).signal("review", review)
        lab.current.reset(token)


@workflow.defn(sandboxed=False)
class Outcomes:
    @workflow.run
    async def run(self) -> Any:
        timeout = timedelta(days=1)
        return await workflow.execute_activity("read_outcomes", start_to_close_timeout=timeout)


async def make_worker(lab: ModuleType, client: Client) -> Worker:
    """One whose workflow `Outcomes` gives the counter's totals."""
    buffer, totals = MetricBuffer(100_000), Counter[str]()
    runtime = Runtime(telemetry=TelemetryConfig(metrics=buffer), worker_heartbeat_interval=None)
    Runtime.set_default(runtime, error_if_already_set=False)

    @activity.defn
    async def read_outcomes() -> dict[str, int]:
        for update in buffer.retrieve_updates():
            if update.metric.name == "outcomes":
                labels = update.attributes
                totals[f"{labels.get('tenant')} {labels.get('outcome')}"] += int(update.value)
        return dict(totals)

    address = client.service_client.config.target_host
    return Worker(
        await Client.connect(address, namespace=client.namespace, identity=client.identity),
        task_queue="labs",
        workflows=[lab.OrderWorkflow, lab.ParcelWorkflow, Outcomes],
        activities=[lab.record, read_outcomes],
        interceptors=[lab.Tracing()],
    )
