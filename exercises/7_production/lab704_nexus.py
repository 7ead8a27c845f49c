"""Lab 704: Nexus. The lesson is lab704_nexus.md, beside this file."""

import asyncio
import os
from dataclasses import dataclass
from datetime import timedelta

import nexusrpc
from nexusrpc.handler import StartOperationContext, service_handler, sync_operation
from temporalio import activity, exceptions, nexus, workflow
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import notices, printing

ENDPOINT = "print-shop"
TIMEOUT = timedelta(minutes=1)

# What the two teams share


@dataclass
class Job:
    id: str
    pages: int


@nexusrpc.service
class PrintShop:
    quote: nexusrpc.Operation[Job, int]
    print_job: nexusrpc.Operation[Job, str]


# The print shop's side


@activity.defn
async def press(job: Job) -> None:
    await printing.press(job.id)


@activity.defn
async def discard_proof(job: Job) -> None:
    await notices.post("shop", f"Discard the proof of {job.id}")


@workflow.defn
class PrintWorkflow:
    def __init__(self) -> None:
        self.approved = False

    @workflow.signal
    def approve(self) -> None:
        self.approved = True

    @workflow.run
    async def run(self, job: Job) -> str:
        try:
            await workflow.wait_condition(lambda: self.approved)
        except asyncio.CancelledError:
            await workflow.execute_activity(discard_proof, job, start_to_close_timeout=TIMEOUT)
            raise
        await workflow.execute_activity(press, job, start_to_close_timeout=TIMEOUT)
        return f"printed {job.id}"


@service_handler(service=PrintShop)
class PrintShopHandler:
    @sync_operation
    async def quote(self, ctx: StartOperationContext, job: Job) -> int:
        # TODO Task 1: give the price, or the right kind of error.
        raise NotImplementedError("Task 1: give the price, or the right kind of error.")

    @nexus.workflow_run_operation
    async def print_job(
        self, ctx: nexus.WorkflowRunOperationContext, job: Job
    ) -> nexus.WorkflowHandle[str]:
        # TODO Task 2: back the operation with a PrintWorkflow.
        raise NotImplementedError("Task 2: back the operation with a PrintWorkflow.")


def shop_worker(client: Client) -> Worker:
    return Worker(
        client,
        task_queue="printing",
        workflows=[PrintWorkflow],
        activities=[press, discard_proof],
        nexus_service_handlers=[PrintShopHandler()],
    )


# The bookshop's side


@dataclass
class Order:
    job: Job
    patience: float
    """Seconds to wait for a quote."""


@workflow.defn
class BookWorkflow:
    @workflow.run
    async def run(self, order: Order) -> str:
        # TODO Task 3: get a quote, and have the book printed.
        raise NotImplementedError("Task 3: get a quote, and have the book printed.")


async def main() -> None:
    address = os.environ.get("TEMPORAL_ADDRESS", "localhost:7233")
    await shop_worker(await Client.connect(address, namespace="printers")).run()


if __name__ == "__main__":
    asyncio.run(main())
