"""Operations by name, through handles, and an outage raised as a retryable handler error."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

import nexusrpc
from nexusrpc.handler import StartOperationContext, service_handler, sync_operation
from temporalio import activity, exceptions, nexus, workflow
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import Unavailable, notices, printing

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
        if job.pages < 1:
            raise nexusrpc.HandlerError("No pages", type=nexusrpc.HandlerErrorType.BAD_REQUEST)
        try:
            return await printing.price(job.pages)
        except printing.TooLong as error:
            failed = nexusrpc.OperationErrorState.FAILED
            raise nexusrpc.OperationError(str(error), state=failed) from error
        except Unavailable as error:
            down = nexusrpc.HandlerErrorType.UNAVAILABLE
            raise nexusrpc.HandlerError("Try later", type=down) from error

    @nexus.workflow_run_operation
    async def print_job(
        self, ctx: nexus.WorkflowRunOperationContext, job: Job
    ) -> nexus.WorkflowHandle[str]:
        return await ctx.start_workflow(
            PrintWorkflow.run,
            job,
            id=f"print-{job.id}",
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
        )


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
        shop = workflow.create_nexus_client(service="PrintShop", endpoint=ENDPOINT)
        job = {"id": order.job.id, "pages": order.job.pages}
        try:
            quote = await shop.start_operation(
                "quote", job, schedule_to_close_timeout=timedelta(seconds=order.patience)
            )
            cents = await quote
        except exceptions.NexusOperationError as error:
            if exceptions.is_cancelled_exception(error):
                raise
            if isinstance(error.cause, exceptions.TimeoutError):
                return "unavailable"
            return "invalid" if isinstance(error.cause, nexusrpc.HandlerError) else "refused"
        printed = await shop.start_operation(
            "print_job", job, schedule_to_close_timeout=timedelta(days=30)
        )
        return f"{await printed} for {cents}"
