"""Pinned by default, with conflict tokens, and waiting deposits carried into the next run."""

from datetime import timedelta
from typing import Any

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


@workflow.defn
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


@workflow.defn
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
    async def run(self, balance: int, carried: Any = ()) -> int:
        self.deposits[:0] = carried
        while self.deposits or not self.closing:
            await workflow.wait_condition(lambda: bool(self.deposits) or self.closing)
            if self.deposits:
                balance += self.deposits.pop(0)
                await workflow.execute_activity(
                    "tell", f"Your balance is {balance}", start_to_close_timeout=TIMEOUT
                )
            if workflow.info().is_target_worker_deployment_version_changed() and not self.closing:
                workflow.continue_as_new(
                    args=[balance, self.deposits],
                    initial_versioning_behavior=workflow.ContinueAsNewVersioningBehavior.AUTO_UPGRADE,
                )
        return balance


def make_worker(client: Client, build_id: str) -> Worker:
    version = WorkerDeploymentVersion(deployment_name=DEPLOYMENT, build_id=build_id)
    return Worker(
        client,
        task_queue=TASK_QUEUE,
        workflows=[CheckoutWorkflow, WarrantyWorkflow, AccountWorkflow],
        activities=[tell],
        deployment_config=WorkerDeploymentConfig(
            version=version,
            use_worker_versioning=True,
            default_versioning_behavior=VersioningBehavior.PINNED,
        ),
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
    names = {"namespace": client.namespace, "deployment_name": DEPLOYMENT}
    service = client.workflow_service
    described = await service.describe_worker_deployment(DescribeWorkerDeploymentRequest(**names))
    routing, token = described.worker_deployment_info.routing_config, described.conflict_token
    if routing.current_deployment_version.build_id != build_id:
        request = SetWorkerDeploymentCurrentVersionRequest(
            **names, build_id=build_id, conflict_token=token
        )
        token = (await service.set_worker_deployment_current_version(request)).conflict_token
    if routing.ramping_deployment_version.build_id:
        await service.set_worker_deployment_ramping_version(
            SetWorkerDeploymentRampingVersionRequest(**names, conflict_token=token)
        )


async def retirable(client: Client) -> list[str]:
    described = await client.workflow_service.describe_worker_deployment(
        DescribeWorkerDeploymentRequest(namespace=client.namespace, deployment_name=DEPLOYMENT)
    )
    return [
        version.deployment_version.build_id
        for version in described.worker_deployment_info.version_summaries
        if version.status == Status.WORKER_DEPLOYMENT_VERSION_STATUS_DRAINED
    ]
