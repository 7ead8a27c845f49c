"""Keeps a timer for the earliest lease at all times, and looks again after every signal."""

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
        if request.id not in self.pool.leases and request not in self.pool.waiting:
            self.pool.waiting.append(request)

    @workflow.signal
    def release(self, id: str) -> None:
        self.pool.leases.pop(id, None)
        self.pool.waiting = [it for it in self.pool.waiting if it.id != id]

    @workflow.run
    async def run(self, pool: Pool) -> None:
        for _ in range(PER_RUN):
            await self.until_one_can_be_lent()
            await self.lend(min(pool.waiting, key=self.last_turn))
        workflow.continue_as_new(pool)

    def last_turn(self, request: Request) -> int:
        served = self.pool.served
        return served.index(request.tenant) if request.tenant in served else -1

    async def until_one_can_be_lent(self) -> None:
        pool = self.pool
        while True:
            for id in [id for id, ends in pool.leases.items() if ends <= workflow.time()]:
                del pool.leases[id]
            if self.can_lend():
                return
            first = min(pool.leases.values(), default=None)
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    self.can_lend, timeout=first - workflow.time() if first else None
                )

    def can_lend(self) -> bool:
        return bool(self.pool.waiting) and len(self.pool.leases) < self.pool.size

    async def lend(self, request: Request) -> None:
        pool = self.pool
        lease = Lease(request.id, workflow.time() + pool.lease_seconds)
        pool.waiting.remove(request)
        pool.leases[lease.id] = lease.ends
        pool.served = [it for it in pool.served if it != request.tenant] + [request.tenant]
        try:
            await workflow.get_external_workflow_handle(request.reply_to).signal("granted", lease)
        except FailureError:  # The borrower has gone.
            self.release(lease.id)


@workflow.defn
class RenderJob:
    def __init__(self) -> None:
        self.lease: Lease | None = None

    @workflow.signal
    def granted(self, lease: Lease) -> None:
        self.lease = lease

    @workflow.run
    async def run(self, job: Job) -> None:
        info, lender = workflow.info(), workflow.get_external_workflow_handle(job.pool)
        try:
            await lender.signal("acquire", Request(info.run_id, job.tenant, info.workflow_id))
            await workflow.wait_condition(lambda: self.lease is not None)
            assert self.lease
            remaining = self.lease.ends - workflow.time()
            if remaining <= 0:
                raise ApplicationError("The lease ended before the work began.")
            await workflow.execute_activity(
                render,
                job,
                schedule_to_close_timeout=timedelta(seconds=remaining),
                retry_policy=RetryPolicy(maximum_attempts=3),
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        finally:
            await lender.signal("release", info.run_id)
