"""Lab 701's deployment, as an operator would drive it."""

from typing import Any

from temporalio.api.deployment.v1 import WorkerDeploymentInfo, WorkerDeploymentVersion
from temporalio.api.enums.v1 import TaskQueueType, WorkerDeploymentVersionStatus
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice import v1 as api
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.judge import TASK_QUEUE, Definition, History, Lab, expect, promise, show

NAME = "shop"
_WORKFLOWS = ("CheckoutWorkflow", "WarrantyWorkflow", "AccountWorkflow")
_TASKS = (TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW, TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY)


def builds_of(history: History) -> list[str]:
    """The builds that completed its workflow tasks, in order, each once."""
    tasks = (event.workflow_task_completed_event_attributes for event in history.events)
    return list(dict.fromkeys(filter(None, (it.deployment_version.build_id for it in tasks))))


class Deployment:
    def __init__(self, lab: Lab) -> None:
        self._lab, self._service = lab, lab.client.workflow_service
        self._names: dict[str, Any] = {"namespace": lab.client.namespace, "deployment_name": NAME}

    async def start(self, *builds: str) -> None:
        """Start a worker of each build, and make the first current."""
        with promise(1):
            for build in builds:
                await self._start_worker(build)
        await self._lab.server_reaches(lambda: self._knows(builds), "registered the builds")
        await self.make_current(builds[0])

    async def _start_worker(self, build: str) -> None:
        worker = await self._lab.worker.add(build, "make_worker", build)
        found = (
            f"build {show(worker.version[1])} of {show(worker.version[0])}"
            if worker.version
            else ""
        )
        expect(
            worker.version == (NAME, build),
            "wrong-deployment",
            f"For build {show(build)} of {show(NAME)}, `make_worker` made a worker "
            + (f"for {found}." if found else "that does not use Worker Versioning."),
            "Give it a `deployment_config` with that name and build, and turn versioning on.",
            at=worker.place,
        )
        served = {*worker.workflows, *worker.activities} if worker.queue == TASK_QUEUE else set()
        missing = [name for name in (*_WORKFLOWS, "tell") if name not in served]
        expect(
            not missing,
            "not-registered",
            f"On task queue {show(TASK_QUEUE)}, the worker does not serve {', '.join(missing)}.",
            "Register the three workflows and `tell`, on `TASK_QUEUE`.",
            at=worker.place or Definition("make_worker"),
        )

    async def _knows(self, builds: tuple[str, ...]) -> bool:
        """Whether each build has been seen to poll for workflow tasks and for activities."""
        try:
            versions = [await self._describe_version(build) for build in builds]
            listed = await self.statuses()
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return False
        return listed.keys() >= {*builds} and all(len(it.task_queue_infos) > 1 for it in versions)

    async def _describe_version(self, build: str) -> Any:
        request = api.DescribeWorkerDeploymentVersionRequest(
            namespace=self._lab.client.namespace,
            deployment_version=WorkerDeploymentVersion(deployment_name=NAME, build_id=build),
        )
        described = await self._service.describe_worker_deployment_version(request)
        return described.worker_deployment_version_info

    async def make_current(self, build: str) -> None:
        request = api.SetWorkerDeploymentCurrentVersionRequest(**self._names, build_id=build)
        await self._service.set_worker_deployment_current_version(request)
        await self.routing()

    async def ramp(self, build: str, percent: float) -> None:
        request = api.SetWorkerDeploymentRampingVersionRequest(
            **self._names, build_id=build, percentage=percent
        )
        await self._service.set_worker_deployment_ramping_version(request)
        await self.routing()

    async def routing(self) -> tuple[str, str, float]:
        """The current build, the ramping one and its percentage, once they are in force."""

        routing = _routing((await self._describe()).routing_config)

        async def is_in_force() -> bool:
            # The deployment's own word on this can stay "in progress" for good.
            for kind in _TASKS:
                request = api.DescribeTaskQueueRequest(
                    namespace=self._lab.client.namespace,
                    task_queue=TaskQueue(name=TASK_QUEUE),
                    task_queue_type=kind,
                )
                queue = await self._service.describe_task_queue(request)
                if _routing(queue.versioning_info) != routing:
                    return False
            return True

        await self._lab.server_reaches(is_in_force, f"told the task queue of the routing {routing}")
        return routing

    async def statuses(self) -> dict[str, str]:
        """Such as `draining`, by build."""
        return {
            it.deployment_version.build_id: _word(it.status)
            for it in (await self._describe()).version_summaries
        }

    async def reaches(self, statuses: dict[str, str]) -> None:
        async def has_them() -> bool:
            for build, status in statuses.items():
                if _word((await self._describe_version(build)).status) != status:
                    return False
            return await self.statuses() == statuses

        await self._lab.server_reaches(has_them, f"gave the builds the statuses {statuses}")

    async def lists_a_run_on(self, build: str) -> None:
        """The server tells a drained build by its lists, so they must not lag when it looks."""

        async def count() -> int:
            query = f"TemporalWorkerDeploymentVersion = '{NAME}:{build}'"
            return (await self._lab.client.count_workflows(query)).count

        await self._lab.server_reaches(count, "listed a pinned run")

    async def _describe(self) -> WorkerDeploymentInfo:
        request = api.DescribeWorkerDeploymentRequest(**self._names)
        return (await self._service.describe_worker_deployment(request)).worker_deployment_info


def _word(status: WorkerDeploymentVersionStatus.ValueType) -> str:
    return WorkerDeploymentVersionStatus.Name(status).rpartition("_")[2].lower()


def _routing(config: Any) -> tuple[str, str, float]:
    return (
        config.current_deployment_version.build_id,
        config.ramping_deployment_version.build_id,
        config.ramping_version_percentage,
    )
