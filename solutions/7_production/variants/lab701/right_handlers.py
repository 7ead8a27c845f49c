"""Deposits are told in their handler, under a lock, and each version is described by itself."""

import asyncio
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.enums.v1 import WorkerDeploymentVersionStatus as Status
from temporalio.api.workflowservice.v1 import (
    DescribeWorkerDeploymentRequest,
    DescribeWorkerDeploymentVersionRequest,
    SetWorkerDeploymentCurrentVersionRequest,
    SetWorkerDeploymentRampingVersionRequest,
)
from temporalio.client import Client
from temporalio.common import VersioningBehavior, WorkerDeploymentVersion
from temporalio.worker import Worker, WorkerDeploymentConfig

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import notices

DEPLOYMENT = "shop"
TASK_QUEUE = "labs"
TIMEOUT = timedelta(minutes=1)


@activity.defn
async def tell(text: str) -> None:
    await notices.post("customer", text)


@workflow.defn(versioning_behavior=VersioningBehavior.PINNED)
class CheckoutWorkflow:
    """Lasts minutes. Its code changes freely from build to build."""

    def __init__(self) -> None:
        self.paid = False

    @workflow.signal
    def pay(self) -> None:
        self.paid = True

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: self.paid)
        await workflow.execute_activity(tell, "Thank you", start_to_close_timeout=TIMEOUT)


@workflow.defn(versioning_behavior=VersioningBehavior.AUTO_UPGRADE)
class WarrantyWorkflow:
    """Lasts years in one run. Its code changes only behind patches."""

    def __init__(self) -> None:
        self.claimed = False

    @workflow.signal
    def claim(self) -> None:
        self.claimed = True

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: self.claimed)
        await workflow.execute_activity(tell, "Send it in", start_to_close_timeout=TIMEOUT)


@workflow.defn(versioning_behavior=VersioningBehavior.PINNED)
class AccountWorkflow:
    """Lasts years, and its code changes freely. All that it must remember is its balance."""

    @workflow.init
    def __init__(self, balance: int) -> None:
        self.balance = balance
        self.turn = asyncio.Lock()
        self.closing = False

    @workflow.signal
    async def deposit(self, cents: int) -> None:
        async with self.turn:
            self.balance += cents
            text = f"Your balance is {self.balance}"
            await workflow.execute_activity(tell, text, start_to_close_timeout=TIMEOUT)

    @workflow.signal
    def close(self) -> None:
        self.closing = True

    @workflow.run
    async def run(self, balance: int) -> int:
        is_outdated = workflow.info().is_target_worker_deployment_version_changed
        await workflow.wait_condition(
            lambda: (self.closing or is_outdated()) and workflow.all_handlers_finished()
        )
        if not self.closing:
            workflow.continue_as_new(
                self.balance,
                initial_versioning_behavior=workflow.ContinueAsNewVersioningBehavior.AUTO_UPGRADE,
            )
        return self.balance


def make_worker(client: Client, build_id: str) -> Worker:
    version = WorkerDeploymentVersion(deployment_name=DEPLOYMENT, build_id=build_id)
    return Worker(
        client,
        task_queue=TASK_QUEUE,
        workflows=[CheckoutWorkflow, WarrantyWorkflow, AccountWorkflow],
        activities=[tell],
        deployment_config=WorkerDeploymentConfig(version=version, use_worker_versioning=True),
    )


async def ramp(client: Client, build_id: str, percent: float) -> None:
    await client.workflow_service.set_worker_deployment_ramping_version(
        SetWorkerDeploymentRampingVersionRequest(
            namespace=client.namespace,
            deployment_name=DEPLOYMENT,
            build_id=build_id,
            percentage=percent,
        )
    )


async def promote(client: Client, build_id: str) -> None:
    await client.workflow_service.set_worker_deployment_current_version(
        SetWorkerDeploymentCurrentVersionRequest(
            namespace=client.namespace, deployment_name=DEPLOYMENT, build_id=build_id
        )
    )


async def roll_back(client: Client, build_id: str) -> None:
    # A ramp outlives a change of the current version. No build, at 0%, removes it.
    await ramp(client, "", 0)
    await promote(client, build_id)


async def retirable(client: Client) -> list[str]:
    described = await client.workflow_service.describe_worker_deployment(
        DescribeWorkerDeploymentRequest(namespace=client.namespace, deployment_name=DEPLOYMENT)
    )
    drained = []
    for summary in described.worker_deployment_info.version_summaries:
        version = await client.workflow_service.describe_worker_deployment_version(
            DescribeWorkerDeploymentVersionRequest(
                namespace=client.namespace, deployment_version=summary.deployment_version
            )
        )
        if Status.Name(version.worker_deployment_version_info.status).endswith("DRAINED"):
            drained.append(summary.deployment_version.build_id)
    return sorted(drained, reverse=True)
