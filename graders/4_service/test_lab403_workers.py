import re
from collections.abc import Iterator
from contextlib import contextmanager

from durable_labs.judge import (
    Definition,
    Failed,
    Lab,
    Rule,
    Run,
    WorkerInfo,
    check,
    expect,
    fail,
    promise,
    recording,
)
from durable_labs.services import mail

QUEUES = {"ReportWorkflow": "labs", "count_rows": "labs", "render": "render", "send_report": "labs"}
GRACE = 30
SERVE = Definition("serve")


async def serve(lab: Lab, *names: str) -> dict[str, WorkerInfo]:
    """Start the learner's workers, and give the one that will be handed each of these."""
    workers = await lab.worker.serve("serve")
    return {name: worker_for(name, workers) for name in names or QUEUES}


def worker_for(name: str, workers: list[WorkerInfo]) -> WorkerInfo:
    queue = QUEUES[name]
    on_queue = [worker for worker in workers if worker.queue == queue]
    strays = [worker for worker in workers if worker.queue not in QUEUES.values()]
    expect(
        on_queue,
        "queue-not-polled",
        f"`{name}` belongs on the task queue '{queue}', but the workers are for "
        f"{', '.join(repr(worker.queue) for worker in workers) or 'no queue'}.\n"
        "Its task would wait for ever, with no error.",
        "Run a worker on the very name that the contract gives.",
        at=strays[0].place if strays else SERVE,
    )
    able = [worker for worker in on_queue if name in worker.workflows + worker.activities]
    expect(
        able,
        "not-registered",
        f"`{name}` goes on the task queue '{queue}', and no worker there has it registered.\n"
        "The server hands out tasks by queue alone, and would retry this one for ever.",
        "Register it with the worker that polls its queue.",
        at=on_queue[0].place,
    )
    expect(
        able[0].polling,
        "worker-not-running",
        "This worker is made, but it never starts, or it stops before any SIGTERM.\n"
        "`run()` returns only at shutdown, and leaving `async with` shuts a worker down.",
        "Run all the workers at the same time, and keep `serve` waiting while they do.",
        at=able[0].place,
    )
    return able[0]


async def start(lab: Lab, title: str = "sales") -> Run:
    report = {"title": title, "email": "team@example.com"}
    return await lab.start("ReportWorkflow", report, id=title)


async def expect_sent(lab: Lab, *runs: Run) -> None:
    for run in runs:
        await run.returns(f"{run.id}.pdf, {len(run.id)} rows")
        expect_queues(run)
        count = [email.subject for email in lab.state(mail.Outbox).sent].count(run.id)
        happened = f"The report was sent {count} times, not once."
        expect(count == 1, "not-sent", happened, "Leave the workflow as it was.", at=run)


def expect_queues(run: Run) -> None:
    for step in run.history.activities:
        queue = step.attributes.task_queue.name
        expect(
            queue == QUEUES.get(step.name, queue),
            "wrong-queue",
            f"`{step.name}` was put on the task queue '{queue}', not '{QUEUES.get(step.name)}'.",
            "Leave the workflow as it was, and change the workers.",
            at=step,
        )


@contextmanager
def explaining_a_stall(code: str, happened: str, fix: str) -> Iterator[None]:
    try:
        yield
    except Failed as failure:
        if failure.finding.code != "stalled":
            raise
        fail(code, happened, fix, at=failure.finding.place or SERVE)


@contextmanager
def explaining_an_unbound_method(*workers: WorkerInfo) -> Iterator[None]:
    """The workflow passes each activity its report, so one that lacks an argument lacks `self`."""
    try:
        yield
    except Failed as failure:
        message = failure.finding.message
        method = re.search(r"\w+\.(\w+)\(\) missing 1 required positional", message)
        if not method:
            raise
        owners = [worker for worker in workers if method[1] in worker.activities]
        fail(
            "unbound-method",
            f"`{method[1]}` is a method, and this worker was given it through its class.\n"
            "With no instance, the report is taken for `self`, and every attempt fails.",
            "Make an instance, and register the method of that.",
            at=owners[0].place if owners else SERVE,
        )


async def expect_graceful_shutdown(
    lab: Lab, worker: WorkerInfo, working: Rule, in_flight: str
) -> None:
    # The SDK counts this period in real time, so it is read rather than waited out.
    expect(
        worker.grace >= GRACE,
        "no-grace",
        f"At shutdown this worker would cancel its activities after {worker.grace:g} s, "
        f"and they need {GRACE} s to finish.",
        "Give each worker that runs activities a grace period.",
        at=worker.place,
    )

    with explaining_a_stall(
        "sigterm-ignored",
        f"SIGTERM was sent, but the worker on '{worker.queue}' went on polling.\n"
        "The platform would kill the process in the middle of some later task.",
        "Make the signal's handler end this wait, and then shut down every worker.",
    ):
        alive = await lab.worker.terminate(worker.queue, GRACE - 5)
    expect(
        not working.calls[0].ended,
        "work-lost",
        f"`{in_flight}` was running at SIGTERM, and was cancelled before it could finish.",
        "Cancel no tasks yourself. Shut each worker down, and wait for it.",
        at=SERVE,
    )
    expect(
        alive,
        "died-on-sigterm",
        f"After SIGTERM, the process ended while `{in_flight}` was still running.\n"
        "The server will wait for its timeout, and then have it done all over again.",
        "Handle SIGTERM, and return only when every worker has finished shutting down.",
        at=SERVE,
    )


@check(task=1, points=2, promises=[1])
async def test_polls_every_task_queue(lab: Lab) -> None:
    workers = await serve(lab, "ReportWorkflow", "count_rows", "render")
    rendering = lab.hold("render")
    run = await start(lab)

    with explaining_an_unbound_method(workers["count_rows"]):
        await lab.until(lambda: rendering.held, "`render` to start")
    expect_queues(run)


@check(task=2, points=2, promises=[1], needs=[test_polls_every_task_queue])
async def test_runs_every_activity(lab: Lab) -> None:
    workers = await serve(lab)

    with explaining_an_unbound_method(*workers.values()):
        await expect_sent(lab, await start(lab))


@check(task=3, points=2, promises=[2], needs=[test_runs_every_activity])
async def test_renders_two_at_a_time(lab: Lab) -> None:
    workers = await serve(lab)
    counting, rendering = lab.hold("count_rows"), lab.hold("render")
    runs = [await start(lab, f"report-{number}") for number in range(5)]
    await lab.settle()
    expect(
        len(counting.held) == 5,
        "under-the-limit",
        f"Of 5 reports, this worker ran `count_rows` for only {len(counting.held)} at once.\n"
        "Light work should not wait for a limit that is meant for rendering.",
        "Limit only the worker that renders.",
        at=workers["count_rows"].place,
    )
    counting.release()
    await lab.settle()

    taken = len(rendering.held)
    happened = f"With 5 reports to render, this worker took {taken} at once, not 2."
    expect(
        taken <= 2,
        "too-many-at-once",
        f"{happened}\nA worker takes activities for as long as it has free slots for them.",
        "Limit this worker's activity slots, so that the rest wait on the server.",
        at=workers["render"].place,
    )
    expect(
        taken == 2,
        "under-the-limit",
        f"{happened}\nThe backlog takes twice as long as it needs to.",
        "Give this worker as many activity slots as the contract allows.",
        at=workers["render"].place,
    )
    rendering.release()
    await expect_sent(lab, *runs)


@check(
    task=4,
    points=3,
    promises=[3, 4],
    needs=[test_runs_every_activity],
    examples=[{"in_flight": "render"}, {"in_flight": "send_report"}],
    restarts=True,
)
async def test_finishes_work_in_flight_on_sigterm(lab: Lab, in_flight: str) -> None:
    worker = (await serve(lab))[in_flight]
    working = lab.hold(in_flight, after=True)
    run = await start(lab)
    await lab.until(lambda: working.held, f"`{in_flight}` to start")
    with promise(3):
        await expect_graceful_shutdown(lab, worker, working, in_flight)
    working.release()
    with (
        promise(4),
        explaining_a_stall(
            "never-exits",
            "After SIGTERM the work in flight finished, but `serve` did not return.\n"
            "Every deploy would have to wait, and then kill the process.",
            "Shut down every worker, and then return.",
        ),
    ):
        await lab.worker.exited()

    step = run.history.of("activity", in_flight)[0]
    expect(
        (step.status, step.attempts) == ("completed", 1),
        "work-lost",
        f"`{in_flight}` was running at SIGTERM, and its result never reached the server.",
        "Cancel no tasks yourself. Shut each worker down, and wait for it.",
        at=SERVE,
    )
    await serve(lab)
    await expect_sent(lab, run)


@check(task=4, points=1, promises=[1], replays=True)
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await lab.replay_recorded()
    await lab.replay(await sent(lab))


async def sent(lab: Lab) -> Run:
    await serve(lab)
    run = await start(lab)
    await run.result()
    return run


recorded = recording("sent")(sent)
