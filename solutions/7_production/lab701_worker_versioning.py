"""Lab 701: Worker Versioning."""

import asyncio
import os
import sys
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.api.enums.v1 import WorkerDeploymentVersionStatus as Status
from temporalio.api.workflowservice.v1 import (
    DescribeWorkerDeploymentRequest,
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

    def __init__(self) -> None:
        self.deposits: list[int] = []
        self.closing = False

    @workflow.signal
    def deposit(self, cents: int) -> None:
        self.deposits.append(cents)

    @workflow.signal
    def close(self) -> None:
        self.closing = True

    @workflow.run
    async def run(self, balance: int) -> int:
        while True:
            await workflow.wait_condition(lambda: bool(self.deposits) or self.closing)
            while self.deposits:
                balance += self.deposits.pop(0)
                text = f"Your balance is {balance}"
                await workflow.execute_activity(tell, text, start_to_close_timeout=TIMEOUT)
            if self.closing:
                return balance
            if workflow.info().is_target_worker_deployment_version_changed():
                upgrade = workflow.ContinueAsNewVersioningBehavior.AUTO_UPGRADE
                workflow.continue_as_new(balance, initial_versioning_behavior=upgrade)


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
    return [
        version.deployment_version.build_id
        for version in described.worker_deployment_info.version_summaries
        if version.status == Status.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINED
    ]


async def main(*words: str) -> None:
    client = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "localhost:7233"))
    match words:
        case ("worker", build_id):
            await make_worker(client, build_id).run()
        case ("ramp", build_id, percent):
            await ramp(client, build_id, float(percent))
        case ("promote", build_id):
            await promote(client, build_id)
        case ("roll-back", build_id):
            await roll_back(client, build_id)
        case ("retirable",):
            print(await retirable(client))
        case _:
            print("Give one of: worker ID, ramp ID PERCENT, promote ID, roll-back ID, retirable")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
