"""A lab file as an ordinary worker."""

from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from pathlib import Path

from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from durable_labs.course import LabSpec, find_workspace
from durable_labs.course.answers import Answer, find_answers
from durable_labs.course.own_services import allow_import
from durable_labs.errors import UsageError
from durable_labs.files import show_path
from durable_labs.live.debugging import PatientSandbox
from durable_labs.sdk.definitions import activities_in, workflows_in
from durable_labs.text import describe, printable
from durable_labs.tracing import source

GRACE = timedelta(seconds=5)
"""How long a stopping worker lets its activities go on before it cancels them."""
_THREADS = 100


def answer_for(lab: LabSpec, folder: Path | None) -> Answer:
    allow_import(lab.root)
    [answer] = find_answers([lab], find_workspace(), folder)
    if not answer.path.is_file():
        raise UsageError(f"There is no {show_path(answer.path)}. Give its folder with --from.")
    return answer


def worker_for(answer: Answer, client: Client, queue: str, debug: bool = False) -> Worker:
    """It keeps the text that was read, though the sandbox imports the file again for every run."""
    if answer.problem:
        raise UsageError(answer.problem.message)
    source.own_files.add(str(answer.path))
    try:
        module = source.import_source(str(answer.path), answer.source)
        return Worker(
            client,
            task_queue=queue,
            workflows=workflows_in(module),
            activities=activities_in(module),
            activity_executor=ThreadPoolExecutor(_THREADS),
            workflow_runner=PatientSandbox() if debug else SandboxedWorkflowRunner(),
            debug_mode=debug,
            graceful_shutdown_timeout=GRACE,
            # How long the server keeps a run's tasks for a worker that has been killed.
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            build_id="labs",
        )
    except (Exception, SystemExit) as error:
        place = source.raised_at(error)
        where = show_path(answer.path) + (f":{place.line}" if place else "")
        raise UsageError(printable(f"{where} does not load: {describe(error)}")) from None


@asynccontextmanager
async def side_by_side(
    labs: Sequence[LabSpec], folder: Path | None, client: Client, prefix: str
) -> AsyncIterator[dict[LabSpec, Worker]]:
    """A running worker for each lab. They share activity names, so each has its own queue."""
    async with AsyncExitStack() as stack:
        yield {
            lab: await stack.enter_async_context(
                worker_for(answer_for(lab, folder), client, f"{prefix}-{lab.id}")
            )
            for lab in labs
        }
