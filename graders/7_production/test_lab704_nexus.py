from itertools import pairwise

from temporalio.api.nexus.v1 import EndpointSpec, EndpointTarget
from temporalio.api.operatorservice.v1 import CreateNexusEndpointRequest
from temporalio.client import Client
from temporalio.exceptions import ApplicationError

from durable_labs.judge import (
    Budget,
    Definition,
    History,
    Lab,
    Option,
    Run,
    Step,
    check,
    expect,
    promise,
    recording,
    seconds,
    show,
)
from durable_labs.services import printing

QUOTE, PRINT = Definition("quote"), Definition("print_job")
BUDGET = Budget(runs=16)
PATIENCE = 600


async def register_endpoint(lab: Lab) -> Client:
    """Gives a client in the shop's namespace."""
    client = await lab.add_namespace()
    shop = EndpointTarget.Worker(namespace=client.namespace, task_queue="printing")
    spec = EndpointSpec(name="print-shop", target=EndpointTarget(worker=shop))
    await lab.client.operator_service.create_nexus_endpoint(CreateNexusEndpointRequest(spec=spec))
    return client


async def open_shop(lab: Lab, shop: Client) -> None:
    worker = await lab.worker.add("shop", "shop_worker", client=shop)
    expect(
        worker.serves_nexus and worker.queue == "printing",
        "not-registered",
        "The endpoint leads to task queue 'printing', and this worker handles no operations there.",
        "Keep the task queue and the `nexus_service_handlers` that the stub had.",
        at=worker.place,
    )


async def shop_alone(lab: Lab) -> Client:
    shop = await register_endpoint(lab)
    await lab.worker.add("caller", "worker", driver="lab704_caller.py")
    await open_shop(lab, shop)
    return shop


async def both_teams(lab: Lab) -> Client:
    shop = await register_endpoint(lab)
    await lab.worker.start()
    await open_shop(lab, shop)
    return shop


async def ask(lab: Lab, operation: str, job: str, pages: int = 120) -> Step:
    """Call an operation, and let it go as far as it can."""
    id = f"caller-{len(lab.histories)}"
    run = await lab.start("Caller", operation, {"id": job, "pages": pages}, id=id)
    await run.quiet()
    return run.history.of("nexus")[0]


def outcome(step: Step) -> str:
    if step.failure and step.status == "failed":
        cause = step.failure.cause
        kind = cause.nexus_handler_failure_info.type
        return f"failed with a handler error of type {kind}" if kind else "failed as an operation"
    return f"gave {show(step.result)}" if step.status == "completed" else f"was {step.status}"


def told(step: Step) -> str:
    return outcome(step) + (f" ({step.failure.cause.message})" if step.failure else "")


def print_runs(lab: Lab) -> list[History]:
    return [it for it in lab.histories if it.workflow.name == "PrintWorkflow"]


async def approve(lab: Lab, shop: Client, job: str) -> None:
    await shop.get_workflow_handle(f"print-{job}").signal("approve")
    await lab.settle()


@check(task=1, points=4, promises=[1, 2], dev_server=True, budget=BUDGET)
async def test_quotes_a_price_or_the_right_error(lab: Lab) -> None:
    await shop_alone(lab)

    for pages, cents in {1: 205, 500: 2700}.items():
        step = await ask(lab, "quote", "atlas", pages)
        expect(
            step.result == cents,
            "wrong-answer",
            f"With pages={pages}, `quote` {told(step)}. The price is {cents}.",
            "Return what `printing.price` gives, for 1 page or more.",
            at=QUOTE,
            promise=1,
        )

    bad_request = "failed with a handler error of type BAD_REQUEST"
    for pages, due in {0: bad_request, -3: bad_request, 501: "failed as an operation"}.items():
        with promise(2):
            step = await ask(lab, "quote", "atlas", pages)
            expect(
                outcome(step) == due,
                "wrong-error",
                f"With pages={pages}, `quote` {told(step)}. It should have {due}.",
                "A senseless request is a `HandlerError`. An answer of no is an `OperationError`.",
                at=QUOTE,
            )

    lab.fail(printing.price, times=2)
    with promise(1):
        step = await ask(lab, "quote", "atlas")
        expect(
            step.result == 800,
            "not-retried",
            f"The price list was down for two calls, and `quote` {told(step)}.",
            "Catch only `TooLong`. The server retries any ordinary exception.",
            at=QUOTE,
        )

    lab.substitute(printing.price, 777)
    step = await ask(lab, "quote", "atlas", 1)
    expect(
        step.result == 777,
        "result-ignored",
        f"The price list changed and said 777, but `quote` {told(step)}.",
        "Ask `printing.price` each time.",
        at=QUOTE,
        promise=1,
    )


def expect_under_way(step: Step, code: str, situation: str, fix: str) -> None:
    expect(step.pending, code, f"{situation}, `print_job` {told(step)}.", fix, at=PRINT)


@check(task=2, points=3, promises=[3, 4], dev_server=True, budget=BUDGET)
async def test_prints_each_job_once(lab: Lab) -> None:
    shop = await shop_alone(lab)

    with promise(3):
        first, other = await ask(lab, "print_job", "atlas"), await ask(lab, "print_job", "diary")
        fix = "Return the handle that `ctx.start_workflow` gives, without waiting for the result."
        expect_under_way(first, "wrong-start", "Before the proof was approved", fix)
        started = sorted((it.workflow_id, *it.workflow.args) for it in print_runs(lab))
        due = [(f"print-{job}", {"id": job, "pages": 120}) for job in ("atlas", "diary")]
        expect(
            [id for id, *_ in started] == [id for id, _ in due],
            "wrong-workflow-id",
            f"The jobs 'atlas' and 'diary' started {show([id for id, *_ in started])}.",
            "Start one `PrintWorkflow` for each, with the ID `print-<job.id>`.",
            at=PRINT,
        )
        happened = f"The workflows were given {show([args for _, *args in started])}."
        expect(started == due, "wrong-input", happened, "Pass the job on as it came.", at=PRINT)

        second = await ask(lab, "print_job", "atlas")
        fix = "Choose the `id_conflict_policy` that joins an open run."
        expect_under_way(second, "not-shared", "For a second caller of a job under way", fix)
        expect_under_way(first, "not-shared", "For the first caller, once a second came", fix)
        await approve(lab, shop, "atlas")
        for step in (first, second):
            happened = f"The job was printed, and for one of its callers `print_job` {told(step)}."
            expect(step.result == "printed atlas", "not-shared", happened, fix, at=PRINT)

    with promise(4):
        again = await ask(lab, "print_job", "atlas")
        fix = "Choose the `id_reuse_policy` that refuses an ID only if its run completed."
        expect(
            again.status == "failed",
            "duplicate-effect",
            "A job that had been printed was asked for again, and a second run of it started.",
            fix,
            at=PRINT,
        )
        caller = next(it for it in lab.histories if it.run_id == other.run_id)
        await lab.run(caller.workflow_id).cancel()
        await lab.settle()
        again = await ask(lab, "print_job", "diary")
        expect_under_way(again, "id-used-up", "For a job that had been cancelled", fix)


HANDLER = [
    test_quotes_a_price_or_the_right_error,
    test_prints_each_job_once,
]


async def order(lab: Lab, job: str, pages: int = 120, patience: float = PATIENCE) -> Run:
    wanted = {"job": {"id": job, "pages": pages}, "patience": patience}
    return await lab.start("BookWorkflow", wanted, id=f"book-{job}-{len(lab.histories)}")


def expect_calls(run: Run, *operations: str) -> list[Step]:
    job = run.history.workflow.args[0]["job"]
    steps = [step for step in run.history.steps if step.kind in ("nexus", "activity", "child")]
    made = [(step.kind, step.name, step.args) for step in steps]
    expect(
        made == [("nexus", f"PrintShop.{name}", [job]) for name in operations]
        and all(a.ended_before(b) for a, b in pairwise(steps)),
        "wrong-call",
        f"For {show(job)}, the order should have called {' and then '.join(operations)}."
        f"\n{run.last_steps}",
        "Call each operation once, with the order's job, and print only after a good quote.",
        at=steps[-1] if steps else run,
        promise=5,
    )
    return steps


async def printing_order(lab: Lab, job: str) -> Run:
    run = await order(lab, job)
    await run.parked()
    expect_calls(run, "quote", "print_job")
    return run


@check(task=3, points=3, promises=[5], needs=HANDLER, dev_server=True, budget=BUDGET)
async def test_orders_a_book_or_says_why_not(lab: Lab) -> None:
    shop = await both_teams(lab)
    run = await printing_order(lab, "atlas")
    await approve(lab, shop, "atlas")
    await run.returns("printed atlas for 800")
    expect_calls(run, "quote", "print_job")

    for pages, due in {0: "invalid", 501: "refused"}.items():
        run = await order(lab, "diary", pages)
        await run.returns(due)
        expect_calls(run, "quote")

    repeated, broken = await order(lab, "atlas"), await printing_order(lab, "map")
    lab.fail("press", ApplicationError("out of ink", non_retryable=True))
    await approve(lab, shop, "map")
    for run in (repeated, broken):
        end = await run.closed()
        expect(
            end.status == "failed",
            "failure-hidden",
            f"`print_job` failed, but the order {outcome(end)}.\n{run.last_steps}",
            "Catch errors around the quote alone.",
            at=run,
        )
    await lab.replay()


@check(task=3, points=2, promises=[6], needs=HANDLER, dev_server=True, budget=BUDGET)
async def test_waits_for_a_shop_that_is_down(lab: Lab) -> None:
    shop = await register_endpoint(lab)
    await lab.worker.start()
    patient, hasty = await order(lab, "atlas"), await order(lab, "diary", patience=0.5)
    await patient.parked()
    [quote] = expect_calls(patient, "quote")
    limit = timeout_of(quote)
    expect(
        limit == PATIENCE,
        "wrong-timeout",
        f"With a patience of {PATIENCE} s, the quote's `schedule_to_close_timeout` is "
        + (f"{limit:g} s." if limit else "not set, so it is retried for ever."),
        "Set it to the order's `patience`, which is in seconds.",
        at=Option(quote, "schedule_to_close_timeout"),
    )
    await hasty.returns("unavailable")

    await open_shop(lab, shop)
    await patient.parked()
    _, job = expect_calls(patient, "quote", "print_job")
    expect(
        not 0 < timeout_of(job) <= PATIENCE,
        "wrong-timeout",
        f"`print_job` times out after {timeout_of(job):g} s, and a proof can wait for days.",
        "Use `patience` for the quote alone.",
        at=Option(job, "schedule_to_close_timeout"),
    )


def timeout_of(step: Step) -> float:
    return seconds(step.attributes.schedule_to_close_timeout)


@check(task=3, points=2, promises=[7], needs=HANDLER, dev_server=True, budget=BUDGET)
async def test_passes_a_cancellation_on(lab: Lab) -> None:
    await both_teams(lab)
    run = await printing_order(lab, "atlas")
    job, slow = run.history.of("nexus")[-1], lab.hold("discard_proof")
    await run.cancel()
    await run.quiet()

    expect(
        run.history.open and slow.held,
        "left-running",
        "The order was cancelled, and "
        + ("the shop was never told." if run.history.open else "ended before the shop cleaned up."),
        "Await the operation with the default `cancellation_type`, which waits for its end.",
        at=Option(job, "cancellation_type"),
    )
    slow.release()
    end = await run.closed()
    expect(
        end.status == "cancelled",
        "cancellation-swallowed",
        f"The order was cancelled, but it ended as {end.status}.\n{run.last_steps}",
        "A cancellation arrives as a `NexusOperationError` too. Let that one out.",
        at=run,
    )


@check(task=3, points=1, replays=True)
async def test_replays_recorded_orders(lab: Lab) -> None:
    await lab.replay_recorded()


async def printed(lab: Lab) -> Run:
    shop = await both_teams(lab)
    run = await printing_order(lab, "atlas")
    await approve(lab, shop, "atlas")
    await run.result()
    return run


@recording("refused", dev_server=True)
async def refused(lab: Lab) -> Run:
    await both_teams(lab)
    run = await order(lab, "diary", 501)
    await run.result()
    return run


done = recording("printed", dev_server=True)(printed)
