"""Record runs of flows.py with this interpreter's SDK: record.py ADDRESS FOLDER QUEUE."""

import asyncio
import os
import sys
from pathlib import Path

import flows
from secret import Salted
from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.worker import UnsandboxedWorkflowRunner, Worker


async def main(address, folder, queue):
    client = await Client.connect(address, data_converter=DataConverter(payload_codec=Salted()))

    async def save(name, workflow_id, run_id=None):
        history = await client.get_workflow_handle(workflow_id, run_id=run_id).fetch_history()
        Path(folder, f"{name}.json").write_text(history.to_json())
        return history

    async def until_waiting(handle):
        while True:
            events = (await handle.fetch_history()).events
            kinds = [event.WhichOneof("attributes") for event in events]
            if "completed" in kinds[-1] and any("external_workflow" in it for it in kinds):
                return
            await asyncio.sleep(0.05)

    async def start(name):
        handle = await client.start_workflow("Ballot", id=f"{queue}-{name}", task_queue=queue)
        await handle.signal("vote", 1)
        await handle.execute_update("rename", "spring")
        await until_waiting(handle)
        return handle

    async with Worker(
        client,
        task_queue=queue,
        workflows=[flows.Ballot, flows.Archive],
        activities=[flows.store],
        workflow_runner=UnsandboxedWorkflowRunner(),
        build_id="tests",
        debug_mode=True,
    ):
        waiting, closed = await asyncio.gather(start("open"), start("closed"))
        await save("open", waiting.id)
        await closed.signal("close")
        await closed.result()
        await save("closed", closed.id, closed.first_execution_run_id)
        archive = await save("next", closed.id)
        tasks = [
            it for it in archive.events if it.HasField("workflow_task_completed_event_attributes")
        ]
        await client.workflow_service.reset_workflow_execution(
            ResetWorkflowExecutionRequest(
                namespace="default",
                workflow_execution=WorkflowExecution(workflow_id=closed.id),
                workflow_task_finish_event_id=tasks[1].event_id,
                request_id=queue,
            )
        )
        await client.get_workflow_handle(closed.id).result()
        await save("reset", closed.id)


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 120))
os._exit(0)  # Older SDKs can abort while the interpreter shuts down.
