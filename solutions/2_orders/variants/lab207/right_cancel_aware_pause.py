"""The pause is a wait for cancellation with a one-second timeout, and the heartbeat follows the
pause.
"""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import catalog

PAUSE_SECONDS = 1


@dataclass
class Import:
    supplier: str


@activity.defn
async def import_catalog(job: Import) -> int:
    details = activity.info().heartbeat_details
    state = details[0] if details else {"page": 0, "total": 0}
    while rows := await catalog.fetch(job.supplier, state["page"]):
        await catalog.save(job.supplier, state["page"], rows)
        state = {"page": state["page"] + 1, "total": state["total"] + len(rows)}
        try:
            await asyncio.wait_for(activity.wait_for_cancelled(), PAUSE_SECONDS)
        except TimeoutError:
            activity.heartbeat(state)
        else:
            raise asyncio.CancelledError
    return state["total"]


@workflow.defn
class ImportWorkflow:
    @workflow.run
    async def run(self, job: Import) -> int:
        return await workflow.execute_activity(
            import_catalog,
            job,
            start_to_close_timeout=timedelta(hours=1),
            heartbeat_timeout=timedelta(seconds=5),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
