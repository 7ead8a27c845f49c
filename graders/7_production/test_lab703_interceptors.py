from durable_labs.judge import (
    COMMANDS,
    Definition,
    Lab,
    Run,
    Step,
    check,
    decode,
    expect,
    promise,
    recording,
    show,
)
from durable_labs.services import notices

WIRING = "lab703_wiring.py"
NOBODY = "nobody", "none"
ADA, BOB, SUPPORT = ("ada", "t-1"), ("bob", "t-2"), ("support", "t-3")

Context = tuple[str, str]


async def send(lab: Lab, *requests: tuple[str, Context, bool | None]) -> None:
    """Start each ID, or with a bool review it, through the learner's client interceptor."""
    rows = [[id, *context, review] for id, context, review in requests]
    await lab.call("send", lab.client, rows, driver=WIRING)
    for id, _, _ in requests:
        lab.run(id)
    await lab.settle()


async def add_worker(lab: Lab) -> None:
    await lab.worker.add("traced", "make_worker", driver=WIRING)


def headers(step: Step) -> dict[str, object]:
    return {name: decode(payload) for name, payload in step.attributes.header.fields.items()}


def as_json(context: Context) -> dict[str, str]:
    return {"tenant": context[0], "trace_id": context[1]}


def expect_context(lab: Lab, event: str, due: list[Context], *methods: str) -> None:
    """The event was recorded in these contexts. `methods` carry it there, the likeliest first."""
    posted = [(it.to, *it.text.split(": ")) for it in lab.state(notices.Board).posted]
    seen = sorted((tenant, trace_id) for tenant, trace_id, *rest in posted if rest == [event])
    expect(
        seen == sorted(due),
        "context-lost",
        f"`record` should see {sorted(due)} for the event '{event}', but it saw {show(seen, 120)}.",
        f"Follow the context through {', '.join(f'`{it}`' for it in methods[1:])}. "
        "Keep it only in `current` and in headers.",
        at=Definition(methods[0]),
    )


@check(task=1, points=2, promises=[1])
async def test_the_client_sends_its_context(lab: Lab) -> None:
    await send(lab, ("a", ADA, None), ("b", BOB, None), ("a", SUPPORT, False))
    a, b = lab.run("a").history, lab.run("b").history
    sent = [(a.workflow, ADA), (b.workflow, BOB), *((it, SUPPORT) for it in a.of("signal"))]
    for step, context in sent:
        due = {"other": "kept", "context": as_json(context)}
        expect(
            headers(step) == due,
            "wrong-header",
            f"The {step.kind} has the wrong headers.\n"
            f"  sent: {show(headers(step), 200)}\n  due:  {show(due, 200)}",
            "Read `current` at each request, and add it to the headers that are there.",
            at=Definition("signal_workflow" if step.kind == "signal" else "start_workflow"),
        )


@check(task=2, points=3, needs=[test_the_client_sends_its_context], promises=[2, 3])
async def test_concurrent_runs_keep_their_own_contexts(lab: Lab) -> None:
    await add_worker(lab)
    slow = lab.hold("record")
    await send(lab, ("a", ADA, None), ("b", BOB, None))
    await send(lab, ("a", SUPPORT, True), ("b", ("bob", "t-4"), True))
    slow.release()
    for id in "ab":
        await lab.run(id).result()

    both = [ADA, BOB]
    with promise(2):
        carriers = "execute_workflow", "start_activity", "execute_activity"
        expect_context(lab, "ordered", both, "WorkflowOutbound", *carriers)
        expect_context(lab, "packed", both, "WorkflowOutbound", "start_child_workflow")
    with promise(3):
        reviewers = [SUPPORT, ("bob", "t-4")]
        expect_context(lab, "reviewed", reviewers, "WorkflowInbound", "handle_signal")


@check(task=2, points=2, needs=[test_the_client_sends_its_context], promises=[4])
async def test_a_request_without_the_header_belongs_to_nobody(lab: Lab) -> None:
    await add_worker(lab)
    await send(lab, ("a", ADA, None))
    plain = await lab.start("OrderWorkflow", id="plain")
    await plain.parked()
    await lab.run("a").signal("review", False)
    await lab.run("a").closed()

    expect_context(lab, "ordered", [ADA, NOBODY], "WorkflowInbound", "execute_workflow")
    expect_context(lab, "reviewed", [NOBODY], "WorkflowInbound", "handle_signal")


@check(task=3, points=2, needs=[test_the_client_sends_its_context], restarts=True, promises=[5])
async def test_counts_each_outcome_once(lab: Lab) -> None:
    await add_worker(lab)  # It keeps no cache, so it replays a run at every task.
    await send(lab, ("a", ADA, None), ("b", BOB, None))
    await send(lab, ("a", SUPPORT, True), ("b", SUPPORT, False))
    await lab.run("a").returns("shipped")
    refused = await lab.run("b").closed()
    expect(
        refused.status == "failed",
        "error-swallowed",
        f"A refused order should fail, but it ended as {refused.status}.",
        "Raise the error again after counting it.",
        at=Definition("execute_workflow"),
    )
    await lab.run("a").query("is_approved")  # This replays the closed run to its end.

    reading = await lab.start("Outcomes", id="outcomes")
    totals, due = await reading.result(), {"ada completed": 2, "bob failed": 1}
    expect(
        totals == due,
        "wrong-metrics",
        "Ada's order and its parcel completed, and Bob's order failed. A query replayed Ada's.\n"
        f"  counted: {show(totals, 200)}\n  due:     {show(due, 200)}",
        "Count only a return or a `FailureError`, in the run's context, with the workflow's meter.",
        at=Definition("execute_workflow"),
    )


async def ship(lab: Lab) -> Run:
    await add_worker(lab)
    await send(lab, ("a", ADA, None))
    await send(lab, ("a", SUPPORT, True))
    await lab.run("a").result()
    return lab.run("a")


@check(task=3, points=1, replays=True, promises=[6])
async def test_adds_no_steps(lab: Lab) -> None:
    order = await ship(lab)
    taken = [step.name for step in order.history.steps if step.kind in COMMANDS]
    due = ["record", "record", "ParcelWorkflow"]
    expect(
        taken == due,
        "extra-step",
        f"Without interceptors an order's steps are {due}. With them, they are {show(taken, 120)}.",
        "Start no activity, timer or child in an interceptor: open runs would not replay.",
        at=Definition("WorkflowInbound"),
    )
    # These replays install no interceptor, so a step that one has added is out of place.
    await lab.replay()
    await lab.replay_recorded()


shipped = recording("shipped")(ship)
