"""The cron expressions carry CRON_TZ=UTC, as Temporal's docs show."""

import asyncio
import json
import os
import sys
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleSpec,
)
from temporalio.common import RetryPolicy

TIMEOUT = timedelta(seconds=30)
FIRING_LIMIT = timedelta(minutes=5)


@dataclass
class Newsletter:
    url: str


@dataclass
class Issue:
    url: str
    number: int


@activity.defn
def trigger_mailing(issue: Issue) -> None:
    request = urllib.request.Request(
        issue.url,
        json.dumps({"issue": issue.number}).encode(),
        {"Content-Type": "application/json"},
    )
    urllib.request.urlopen(request, timeout=20).close()


@workflow.defn
class NewsletterWorkflow:
    @workflow.run
    async def run(self, newsletter: Newsletter) -> int:
        number = (workflow.get_last_completion_result(int) or 0) + 1
        await workflow.execute_activity(
            trigger_mailing,
            Issue(newsletter.url, number),
            start_to_close_timeout=TIMEOUT,
            retry_policy=RetryPolicy(maximum_attempts=3),
        )
        return number


async def start_cron(client: Client, task_queue: str, url: str) -> None:
    await client.start_workflow(
        NewsletterWorkflow.run,
        Newsletter(url),
        id="newsletter-cron",
        task_queue=task_queue,
        cron_schedule="CRON_TZ=UTC * * * * *",
        run_timeout=FIRING_LIMIT,
    )


async def create_schedule(client: Client, task_queue: str, url: str) -> None:
    action = ScheduleActionStartWorkflow(
        NewsletterWorkflow.run,
        Newsletter(url),
        id="newsletter",
        task_queue=task_queue,
        execution_timeout=FIRING_LIMIT,
    )
    spec = ScheduleSpec(cron_expressions=["CRON_TZ=UTC * * * * *"])
    with suppress(ScheduleAlreadyRunningError):
        await client.create_schedule("newsletter-schedule", Schedule(action, spec))


async def main(how: str, url: str) -> None:
    start = {"cron": start_cron, "schedule": create_schedule}[how]
    address = os.environ.get("TEMPORAL_ADDRESS", "localhost:7233")
    await start(await Client.connect(address), "labs", url)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("cron", "schedule"):
        sys.exit(f"Usage: python {sys.argv[0]} cron|schedule URL")
    asyncio.run(main(*sys.argv[1:]))
