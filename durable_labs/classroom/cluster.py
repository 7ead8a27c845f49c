"""Grade on many machines: a workflow for each submission, and the workers that serve them."""

import asyncio
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from temporalio import activity
from temporalio.api.enums.v1 import PendingActivityState, TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError
from temporalio.worker import Worker

from durable_labs.classroom import payloads
from durable_labs.classroom.console import log_line
from durable_labs.classroom.workflow import ACTIVITY, HEARTBEAT, GradeSubmission
from durable_labs.confinement.client import grade_submissions
from durable_labs.course import Course, fingerprint
from durable_labs.course.answers import Answer
from durable_labs.errors import KitError, UsageError
from durable_labs.grading.job import Job
from durable_labs.model.finding import Finding
from durable_labs.model.result import LabResult
from durable_labs.processes import cores
from durable_labs.sdk.connection import connect
from durable_labs.text import shorten

_PATIENCE = 5
_STARTED = PendingActivityState.PENDING_ACTIVITY_STATE_STARTED


class Cluster:
    def __init__(self, course: Course, address: str, namespace: str, confined: bool) -> None:
        self._course, self._confined = course, confined
        self._address, self._namespace = address, namespace
        self._queue = self._name_queue()
        self._outdated = asyncio.Event()
        self._said_waiting = False

    def _name_queue(self) -> str:
        """Named after what decides a grade, so that a worker that differs is offered nothing."""
        graders = [fingerprint.of_grader(lab) for lab in Course(self._course.root).labs]
        version = fingerprint.combine(fingerprint.of_kit(), graders)[:16]
        return f"labs-class-{version}" if self._confined else f"labs-class-{version}-unconfined"

    def grade(self, submissions: Iterable[Sequence[Job]]) -> Iterator[list[LabResult]]:
        """Start them all, so that the work goes on without us, then give the results in order."""
        with asyncio.Runner() as runner:
            client = runner.run(connect(self._address, self._namespace))
            try:
                runner.run(self._announce(client))
                started = [
                    (runner.run(self._start(client, jobs)), [_bare(job) for job in jobs])
                    for jobs in submissions
                ]
                for id, jobs in started:
                    yield runner.run(self._result(client, id, jobs))
            except RPCError as error:
                said = shorten(error.message, 300)
                raise KitError(f"{self._address}: {said}\nRun it again to resume.") from None

    async def _has_workers(self, client: Client) -> bool:
        request = DescribeTaskQueueRequest(
            namespace=self._namespace,
            task_queue=TaskQueue(name=self._queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        try:
            return bool((await client.workflow_service.describe_task_queue(request)).pollers)
        except RPCError as error:
            raise UsageError(f"{self._address} answered: {shorten(error.message, 300)}") from None

    async def _announce(self, client: Client) -> None:
        log_line(f"Task queue: {self._queue}")
        if not await self._has_workers(client):
            self._say_waiting()

    def _say_waiting(self) -> None:
        command = f"labs class worker --address {self._address}"
        if self._namespace != "default":
            command += f" --namespace {self._namespace}"
        if not self._confined:
            command += " --unconfined"
        log_line(f"Waiting for a worker with the same kit and course. Start one with: {command}")
        self._said_waiting = True

    async def _result(self, client: Client, id: str | None, jobs: Sequence[Job]) -> list[LabResult]:
        """The server lists a dead worker for minutes, so look at whether the work is under way."""
        result = asyncio.create_task(_collect(client, id, jobs))
        while id and not (await asyncio.wait([result], timeout=_PATIENCE))[0]:
            run = await client.get_workflow_handle(id).describe()
            states = [it.state for it in run.raw_description.pending_activities]
            if _STARTED in states or run.close_time:
                self._said_waiting = False
            elif not self._said_waiting:
                self._say_waiting()
        return await result

    async def _start(self, client: Client, jobs: Sequence[Job]) -> str | None:
        """The same work has the same ID, so a rerun finds it. Only a failure is run again."""
        payload = payloads.pack_jobs(jobs)
        if len(payload) > payloads.MAX_BYTES:
            return None
        id = f"grade-{fingerprint.combine(self._queue, payload)[:32]}"
        with contextlib.suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                GradeSubmission.run,
                payload,
                id=id,
                task_queue=self._queue,
                id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
            )
        return id

    async def work(self) -> None:
        """Take a submission for each core, until the kit or the course changes on disk."""
        client = await connect(self._address, self._namespace)
        await self._has_workers(client)  # A wrong namespace gets a plain message.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(cores.usable())))
        async with Worker(
            client,
            task_queue=self._queue,
            workflows=[GradeSubmission],
            activities=[self._grade_submission],
            max_concurrent_activities=len(cores.usable()),
            max_cached_workflows=0,  # No workflow then waits for a worker that has died.
            max_heartbeat_throttle_interval=HEARTBEAT / 5,
        ):
            log_line(f"Task queue: {self._queue}")
            await self._outdated.wait()
        raise UsageError("The kit or the course has changed on disk. Start the worker again.")

    @activity.defn(name=ACTIVITY)
    async def _grade_submission(self, payload: bytes) -> bytes:
        if self._name_queue() != self._queue:
            self._outdated.set()
            raise ApplicationError("The worker's kit or course changed.")
        log_line(f"Grading {activity.info().workflow_id}")
        graded = grade_submissions(
            [payloads.unpack_jobs(payload, self._course)], confined=self._confined
        )
        grading = asyncio.create_task(asyncio.to_thread(list, graded))
        while not grading.done():
            activity.heartbeat()
            await asyncio.wait([grading], timeout=1)
        [results] = grading.result()
        payload = payloads.pack_results(results)
        if any(lab.status == "error" for lab in results):
            raise ApplicationError("The kit failed.", payload, non_retryable=True)
        return payload


def _bare(job: Job) -> Job:
    """Without its code, which the server now holds."""
    return replace(job, answer=Answer(job.answer.path))


async def _collect(client: Client, id: str | None, jobs: Sequence[Job]) -> list[LabResult]:
    reason = "The lab files are too large to send through the server."
    if id:
        try:
            handle = client.get_workflow_handle_for(GradeSubmission.run, id)
            return payloads.unpack_results(await handle.result())
        except WorkflowFailureError as failure:
            cause = failure.cause.__cause__ or failure.cause
            if isinstance(cause, ApplicationError) and cause.details:
                return payloads.unpack_results(cause.details[0])
            reason = f"No worker finished it: {shorten(str(cause), 300)}"
    fault = Finding("kit-error", reason, "Grade again, without --address if it repeats.")
    return [job.result([], fault) for job in jobs]
