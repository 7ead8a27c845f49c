"""Workers whose workflows are traced, and whose activities ask the judge."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from typing import Any

from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker, WorkerConfig

from durable_labs.host.judge_calls import JudgeCalls
from durable_labs.protocol.messages import StartWorker
from durable_labs.protocol.relay import Relay, keep_polling
from durable_labs.sdk.definitions import activities_in, workflows_in
from durable_labs.tracing.runner import Tracer

_SLOTS = 200


def traced_options(tracer: Tracer) -> WorkerConfig:
    return WorkerConfig(
        workflow_runner=tracer.sandbox("services"),
        build_id="labs",  # The default is a hash of every loaded module.
        # Runs workflow code on this thread, and turns off the deadlock detector, which a busy
        # machine can trip. The judge counts CPU time instead.
        debug_mode=True,
    )


def judged_options(judge: JudgeCalls, tracer: Tracer, cached: bool) -> WorkerConfig:
    return traced_options(tracer) | WorkerConfig(
        interceptors=[judge],
        max_cached_workflows=1000 if cached else 0,
        identity=None,  # The judge knows a host by its client's identity.
        disable_eager_activity_execution=True,
    )


def worker_for(
    module: ModuleType, client: Client, request: StartWorker, judge: JudgeCalls, tracer: Tracer
) -> Worker:
    """A worker for everything that the module defines."""
    config = WorkerConfig(
        client=client,
        task_queue=request.queue,
        workflows=[] if request.tasks == "activities" else [*workflows_in(module), Relay],
        no_remote_activities=request.tasks == "workflows",
        activities=activities_in(module) or [keep_polling],
        activity_executor=ThreadPoolExecutor(_SLOTS),
        max_concurrent_activities=_SLOTS,
        # Each poller costs a request when the worker starts, and few are ever needed.
        workflow_task_poller_behavior=PollerBehaviorSimpleMaximum(2),
        activity_task_poller_behavior=PollerBehaviorSimpleMaximum(1),
    )
    return Worker(**config | judged_options(judge, tracer, request.cached))


def with_options(
    init: Callable[..., None],
    options: Callable[[dict[str, Any]], Any],
    then: Callable[[Any], None] = lambda made: None,
) -> Callable[..., None]:
    """A constructor that adds to the options that the learner's code gives it."""

    @functools.wraps(init)
    def init_with_options(self: object, *args: Any, **given: Any) -> None:
        init(self, *args, **given | options(given))
        then(self)

    return init_with_options
