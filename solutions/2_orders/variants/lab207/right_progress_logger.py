"""The lesson's answer plus a background task that only logs the page every 2 seconds (it never
heartbeats).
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
    page, total = activity.info().heartbeat_details or (0, 0)

    async def report() -> None:
        while True:
            await asyncio.sleep(2)
            activity.logger.info("At page %d", page)

    reporter = asyncio.create_task(report())
    try:
        while rows := await catalog.fetch(job.supplier, page):
            await catalog.save(job.supplier, page, rows)
            page, total = page + 1, total + len(rows)
            activity.heartbeat(page, total)
            await asyncio.sleep(PAUSE_SECONDS)
    finally:
        reporter.cancel()
    return total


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
