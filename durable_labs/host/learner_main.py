"""The learner's own main function, and the workers that it makes. A host runs one at most."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from temporalio.api.workflowservice.v1 import GetSystemInfoRequest
from temporalio.client import Client
from temporalio.worker import Worker, WorkerConfig

from durable_labs.host.judge_calls import JudgeCalls
from durable_labs.host.workers import judged_options, with_options
from durable_labs.protocol.messages import WorkerInfo
from durable_labs.sdk import workers
from durable_labs.sdk.definitions import activity_name, workflow_definition
from durable_labs.tracing import source
from durable_labs.tracing.runner import Tracer

_TICK = 0.002
_TURNS = 50
"""Turns of the event loop, enough for a timer that is due, or an event, to have its effect."""


class LearnerMain:
    task: asyncio.Task[Any]

    def __init__(self, judge: JudgeCalls, tracer: Tracer, cached: bool) -> None:
        self._workers: dict[Worker, WorkerInfo] = {}
        self._draining: set[Worker] = set()
        self._one_more_draining = asyncio.Event()

        def options(given: dict[str, Any]) -> WorkerConfig:
            interceptors = WorkerConfig(interceptors=[*given.get("interceptors", ()), judge])
            judged = judged_options(judge, tracer, cached) | interceptors
            if given.get("build_id") or given.get("deployment_config"):
                del judged["build_id"]
            return judged

        Worker.__init__ = with_options(Worker.__init__, options, self._add)  # type: ignore[method-assign]

    def _add(self, worker: Worker) -> None:
        config = worker.config(active_config=True)
        self._workers[worker] = info = WorkerInfo(
            config["task_queue"],
            [workflow_definition(cls).name for cls in config["workflows"]],
            [activity_name(function) for function in config["activities"]],
            workers.activity_slots(config),
            config["graceful_shutdown_timeout"].total_seconds(),
            source.here(),
            serves_nexus=bool(config["nexus_service_handlers"]),
        )
        if (deployment := config["deployment_config"]) and deployment.use_worker_versioning:
            info.version = deployment.version.deployment_name, deployment.version.build_id
        workers.on_polling_stopped(worker, lambda: self._note_draining(worker))

    def _note_draining(self, worker: Worker) -> None:
        self._draining.add(worker)
        self._one_more_draining.set()

    def info_of(self, worker: Worker) -> WorkerInfo:
        return self._workers[worker]

    async def start(self, main: Coroutine[Any, Any, Any], client: Client) -> list[WorkerInfo]:
        """Run it until it starts no more workers."""
        self.task = asyncio.create_task(main)
        while not (self.task.done() or self._started()):
            await asyncio.sleep(_TICK)
        seen = None
        while seen != self._started():
            seen = self._started()
            # Paced by the server, as the workers are, and so by the machine's load.
            for _ in range(3):
                await client.workflow_service.get_system_info(GetSystemInfoRequest())
        # An error in `main` comes out only once the workers that it had entered have stopped.
        while not self.task.done() and any(
            workers.was_told_to_stop(worker) and not worker.is_shutdown
            for worker in self._started()
        ):
            await self._settle()
        if self.task.done():
            self.task.result()
        else:
            for worker in self._started():
                self._workers[worker].polling = not workers.was_told_to_stop(worker)
        return list(self._workers.values())

    async def skip_shutdown(self, queue: str, seconds: float) -> None:
        """Once no worker takes activities from this queue, move the event loop's clock on."""
        takers = {worker for worker, it in self._workers.items() if it.queue == queue and it.slots}
        while takers.intersection(self._started()) - self._draining:
            # Polling would keep the process from looking idle, and so from failing as stalled.
            self._one_more_draining.clear()
            await self._one_more_draining.wait()
        await self._settle()
        loop = asyncio.get_running_loop()
        time = loop.time
        loop.time = lambda: time() + seconds  # type: ignore[method-assign]
        await self._settle()

    async def _settle(self) -> None:
        """Let the shutdown go as far as it can while the running activities do not end.

        An idle worker stops in the SDK's own threads, at their pace, and `main` may end with it.
        """
        stopped = None
        while stopped != self._stopped() or self._is_stopping():
            stopped = self._stopped()
            await asyncio.sleep(_TICK)
            for _ in range(_TURNS):
                await asyncio.sleep(0)

    def _stopped(self) -> set[Worker]:
        return {worker for worker in self._draining if worker.is_shutdown}

    def _is_stopping(self) -> bool:
        return not all(map(workers.runs_activities, self._draining - self._stopped()))

    def _started(self) -> list[Worker]:
        return [worker for worker in self._workers if worker.is_running or worker.is_shutdown]
