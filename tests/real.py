"""Run a lab's solution on an ordinary worker, against a real dev server."""

import importlib
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from types import SimpleNamespace

from kit import COURSE
from temporalio.client import Client
from temporalio.worker import Worker

from durable_labs.sdk.definitions import activities_in, workflows_in


def import_solution(lab):
    path = COURSE.one(lab).solution
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    return importlib.import_module(path.stem)


@asynccontextmanager
async def running(lab, address, **client_options):
    """Gives the solution's `module`, a `client`, its `queue`, and `start(type, *args)`."""
    module, queue = import_solution(lab), f"lab{lab}-{uuid.uuid4()}"
    client = await Client.connect(address, **client_options)

    async def start(workflow_type, *args, **options):
        options = {"id": f"lab{lab}-{uuid.uuid4()}", "task_queue": queue} | options
        return await client.start_workflow(workflow_type, args=args, **options)

    with ThreadPoolExecutor(100) as threads:
        async with Worker(
            client,
            task_queue=queue,
            workflows=workflows_in(module),
            activities=activities_in(module),
            activity_executor=threads,
            build_id="tests",
            debug_mode=True,  # A busy machine must not trip the deadlock detector.
        ):
            yield SimpleNamespace(module=module, client=client, queue=queue, start=start)
