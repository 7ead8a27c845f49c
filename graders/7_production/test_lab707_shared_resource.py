from typing import Any

from temporalio.exceptions import ApplicationError

from durable_labs.judge import (
    ACTIVITIES,
    Budget,
    Definition,
    Lab,
    Option,
    Run,
    Step,
    activity,
    check,
    expect,
    expect_steps,
    fail,
    promise,
    recording,
    show,
)
from durable_labs.services import notices

PER_RUN = 5
LEASE = 600
RELEASE = Definition("release"), "Releases are handled here."


class Pool:
    """The learner's pool. A request's tenant is the first letter of its ID."""

    def __init__(self, lab: Lab, run: Run) -> None:
        self.lab, self.run = lab, run

    @classmethod
    async def start(cls, lab: Lab, size: int) -> "Pool":
        await lab.start("Hoarder", id="hoarder")
        run = await lab.start("LicencePool", {"size": size, "lease_seconds": LEASE}, id="pool")
        await run.parked()
        return cls(lab, run)

    @property
    def grants(self) -> list[Step]:
        return [step for it in self.run.histories for step in it.of("signal to", "granted")]

    async def acquire(self, *ids: str, reply_to: str = "hoarder") -> None:
        for id in ids:
            await self.run.signal("acquire", {"id": id, "tenant": id[0], "reply_to": reply_to})
            await self.lab.settle()

    async def release(self, *ids: str) -> None:
        for id in ids:
            await self.run.signal("release", id)
            await self.lab.settle()

    def expect_lent(self, due: str, when: str, fix: str) -> None:
        if not self.run.history.open:
            self.run.require_no_failure()
        grants, wanted = self.grants, due.split()
        lent = [lease_in(step)["id"] for step in grants]
        happened = f"{when}, the grants so far should be {wanted}, but they are {show(lent, 120)}."
        if len(lent) > len(wanted):
            fail("over-lent", happened, fix, at=grants[len(wanted)], also=[RELEASE])
        for step, id in zip(grants, wanted, strict=False):
            expect(lease_in(step)["id"] == id, "unfair-turn", happened, fix, at=step)
        expect(len(lent) == len(wanted), "not-lent", happened, fix, at=self.run, also=[RELEASE])


def lease_in(grant: Step) -> dict[str, Any]:
    lease: dict[str, Any] = grant.args[0] if grant.args else {}
    is_lease = isinstance(lease, dict) and "id" in lease and type(lease.get("ends")) in (int, float)
    happened = f"`granted` carried {show(grant.args)}."
    expect(is_lease, "wrong-lease", happened, "Send one `Lease`.", at=grant)
    return lease


@check(task=1, points=2, promises=[1, 3])
async def test_never_lends_more_than_it_has(lab: Lab) -> None:
    pool = await Pool.start(lab, size=2)
    with promise(1):
        await pool.acquire("a1", "a1", "a2", "a3", "a3", "a4", "a5")
        fix = "Lend each request once, and only while fewer than `size` leases stand."
        pool.expect_lent("a1 a2", "With two licences, and a1 and a3 sent twice", fix)
    with promise(3):
        await pool.release("a1", "a1", "unknown")
        fix = "A release frees only the lease with its ID, if that still stands."
        pool.expect_lent("a1 a2 a3", "After a1 was released twice, and an unknown ID once", fix)
        await pool.release("a4", "a3")
        fix = "A release also withdraws a waiting request, and a repeated request is queued once."
        pool.expect_lent("a1 a2 a3 a5", "After a4 was withdrawn and a3 released", fix)


@check(task=1, points=1, promises=[2])
async def test_tenants_take_turns(lab: Lab) -> None:
    pool = await Pool.start(lab, size=1)
    await pool.acquire("m1", "m2", "z1", "z2", "b1")
    await pool.release("m1", "z1", "b1", "m2")
    fix = "Serve new tenants first, and then the one whose last grant is longest ago."
    pool.expect_lent(
        "m1 z1 b1 m2 z2", "Tenants m, z and b asked for m1, m2, z1, z2 and b1. So", fix
    )


@check(task=2, points=2, needs=[test_never_lends_more_than_it_has], promises=[3, 4])
async def test_gets_licences_back_from_borrowers_that_died(lab: Lab) -> None:
    pool = await Pool.start(lab, size=1)
    doomed = await lab.start("Hoarder", id="doomed")
    await doomed.parked()
    with promise(4):
        await pool.acquire("a1", "a2", reply_to="doomed")
        await doomed.handle.terminate()
        pool.expect_lent("a1", "With one licence", "Lend only while fewer than `size` stand.")
        [first] = pool.grants
        await lab.sleep(LEASE / 2)
        await pool.acquire("a3", "a4")
        await lab.sleep_until(first.began + LEASE - 30)
        pool.expect_lent("a1", "Shortly before a1's lease ends", "Let a lease run its full time.")
        await lab.sleep(60)
        pool.expect_lent(
            "a1 a2 a3",
            "The borrower of a1 and a2 was terminated. After a1's lease has ended",
            "Wake when the earliest lease ends, and end a lease whose grant cannot be delivered.",
        )
        for grant in pool.grants:
            length = lease_in(grant)["ends"] - grant.began
            happened = f"A lease of {LEASE} s says that it ends {length:.0f} s after its grant."
            fix = "Add `lease_seconds` to `workflow.time()` at the grant."
            expect(abs(length - LEASE) < 30, "wrong-lease", happened, fix, at=grant)
    with promise(3):
        await pool.release("a1")
        pool.expect_lent("a1 a2 a3", "After a late release of a1", "Ignore a lease that has ended.")


@check(
    task=2,
    points=2,
    needs=[test_tenants_take_turns, test_gets_licences_back_from_borrowers_that_died],
    promises=[5],
)
async def test_loses_nothing_across_continue_as_new(lab: Lab) -> None:
    pool = await Pool.start(lab, size=2)
    await pool.acquire("k1")
    await lab.sleep(LEASE / 2)
    await pool.acquire("a1", "b1", "a2", "b2", "b3", "a3")
    await pool.release("a1", "b1", "a2")
    for history in pool.run.histories:
        count = len(history.of("signal to", "granted"))
        expect(
            count < PER_RUN or (count == PER_RUN and history.next_run_id),
            "wrong-run-length",
            f"One run sent {count} grants, and did not continue as new after the fifth.",
            "Count this run's grants, and continue as new even if requests are waiting.",
            at=history.workflow,
        )
    fix = "Hand on the waiting requests, the time at which each lease ends, and the turns."
    pool.expect_lent("k1 a1 b1 a2 b2", "Just after continue-as-new", fix)
    await lab.sleep_until(pool.grants[0].began + LEASE + 30)
    pool.expect_lent("k1 a1 b1 a2 b2 a3", "After k1's lease, from the run before, has ended", fix)
    await pool.release("b2")
    pool.expect_lent("k1 a1 b1 a2 b2 a3 b3", "After b2, from the run before, was released", fix)


async def start_job(lab: Lab) -> tuple[Run, str]:
    """A job, and its request's ID. The grader plays the pool, whose signals reach a hoarder."""
    await lab.start("Hoarder", id="pool")
    job = await lab.start("RenderJob", {"pool": "pool", "tenant": "acme", "scene": "intro"})
    await job.parked()
    for step in job.history.activities:
        happened = "`render` began before the job had a lease."
        fail("outlives-lease", happened, "Wait for `granted` first.", at=step, promise=6)
    sent = [(step.id, step.name, *step.args) for step in job.history.of("signal to")]
    id = job.history.run_id
    due = [("pool", "acquire", {"id": id, "tenant": "acme", "reply_to": job.id})]
    expect(
        sent == due,
        "wrong-request",
        f"The job should ask its pool once.\n  sent: {show(sent, 200)}\n  due:  {show(due, 200)}",
        "Signal `acquire` with the run's ID, the tenant and the workflow's ID.",
        at=next(iter(job.history.of("signal to")), job),
        promise=6,
    )
    return job, id


def releases(job: Run) -> list[Step]:
    return job.history.of("signal to", "release")


@check(
    task=3,
    points=2,
    examples=[{"it": it} for it in ("succeeds", "fails", "is cancelled", "is late", "gives up")],
    promises=[6, 7],
    budget=Budget(runs=4),
)
async def test_a_job_works_only_within_its_lease(lab: Lab, it: str) -> None:
    job, id = await start_job(lab)
    if it == "gives up":
        await job.cancel()
    elif it == "is late":
        await job.signal("granted", {"id": id, "ends": lab.now - 60})
        ending = await job.closed()
        expect(
            ending.status == "failed" and not job.history.activities,
            "outlives-lease",
            "The lease had ended when the job heard of it, but the job went on.",
            "Fail with an `ApplicationError` if nothing is left of the lease.",
            at=job,
            promise=6,
        )
    else:
        await work(lab, job, id, it)
    await job.closed()
    expect(
        [(step.id, step.args) for step in releases(job)][:1] == [("pool", [id])],
        "lease-kept",
        "The job ended without releasing its request, so others wait for a whole lease.",
        "Release in a `finally` that covers the wait for the lease too.",
        at=job,
        promise=7,
    )


async def work(lab: Lab, job: Run, id: str, it: str) -> None:
    slow = lab.hold("render")
    if it == "fails":
        lab.fail(notices.post, ApplicationError("no such scene", non_retryable=True))
    ends = lab.now + 200
    await job.signal("granted", {"id": id, "ends": ends})
    await lab.settle()
    with promise(6):
        [step] = expect_steps(job, activity("render", awaited=False), among=ACTIVITIES)
    expect(
        0 < step.timeouts.schedule_to_close <= 205,
        "outlives-lease",
        "The lease had 200 s left, but `render` and its retries may go on for longer.",
        "Set the schedule-to-close timeout to what is left of the lease.",
        at=Option(step, r"\w+_timeout"),
        promise=6,
    )
    if it == "is cancelled":
        await job.cancel()
        await lab.settle()
    expect(
        not releases(job),
        "outlives-lease",
        "The job released its licence while `render` was still running.",
        "Wait for the activity to end, even after asking for its cancellation.",
        at=step,
        promise=7,
    )
    slow.release()
    if it == "succeeds":
        await job.result()


@check(task=3, points=1, replays=True, restarts=True, promises=[1, 8])
async def test_survives_a_crash_and_replays(lab: Lab) -> None:
    with promise(8):
        await lab.replay_recorded()
    pool = await Pool.start(lab, size=1)
    await pool.acquire("a1", "a2")
    await lab.worker.crash()
    await pool.release("a1")
    with promise(1):
        pool.expect_lent("a1 a2", "After a crash and a release", "Keep all state in the workflow.")
    with promise(8):
        await lab.replay()


@recording("rendered")
async def rendered(lab: Lab) -> Run:
    job, id = await start_job(lab)
    await work(lab, job, id, "succeeds")
    return job
