"""Lab 707: lend a few licences among many workflows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.common import RawValue, RetryPolicy
from temporalio.exceptions import ApplicationError, FailureError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import notices

PER_RUN = 5


@dataclass
class Request:
    id: str
    tenant: str
    reply_to: str  # The ID of the workflow that asks.


@dataclass
class Lease:
    id: str  # That of the request.
    ends: float  # On the clock of `workflow.time()`.


@dataclass
class Pool:
    """All that one run hands to the next."""

    size: int
    lease_seconds: float
    waiting: list[Request] = field(default_factory=list)
    leases: dict[str, float] = field(default_factory=dict)  # When each ends, by ID.
    served: list[str] = field(default_factory=list)  # Tenants, the latest to be served last.


@dataclass
class Job:
    pool: str  # The pool's workflow ID.
    tenant: str
    scene: str


@activity.defn
async def render(job: Job) -> None:
    """The work that needs a licence."""
    await notices.post(job.tenant, f"Rendered {job.scene}", key=activity.info().workflow_run_id)


@workflow.defn
class Hoarder:
    """Given: takes every signal, and so every lease, and never gives one back."""

    @workflow.signal(dynamic=True)
    def take(self, name: str, args: Sequence[RawValue]) -> None:
        workflow.logger.info("Got the signal %s", name)

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: False)


@workflow.defn
class LicencePool:
    @workflow.init
    def __init__(self, pool: Pool) -> None:
        self.pool = pool

    @workflow.signal
    def acquire(self, request: Request) -> None:
        # TODO Task 1: queue the request, unless it is known.
        raise NotImplementedError("Task 1: queue the request, unless it is known.")

    @workflow.signal
    def release(self, id: str) -> None:
        # TODO Task 1: end the lease, or withdraw the request.
        raise NotImplementedError("Task 1: end the lease, or withdraw the request.")

    @workflow.run
    async def run(self, pool: Pool) -> None:
        # TODO Task 2: end leases on time, and continue as new after PER_RUN grants.
        # TODO Task 1: lend the licences, in fair turns.
        raise NotImplementedError("Task 1: lend the licences, in fair turns.")


@workflow.defn
class RenderJob:
    def __init__(self) -> None:
        self.lease: Lease | None = None

    @workflow.signal
    def granted(self, lease: Lease) -> None:
        self.lease = lease

    @workflow.run
    async def run(self, job: Job) -> None:
        # TODO Task 3: borrow a licence, render, and give it back.
        raise NotImplementedError("Task 3: borrow a licence, render, and give it back.")
