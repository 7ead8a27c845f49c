import uuid
from dataclasses import dataclass

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest

from durable_labs.judge import (
    Budget,
    Definition,
    History,
    Lab,
    Place,
    Run,
    check,
    expect,
    fail,
    promise,
    recording,
    show,
)
from durable_labs.services import payments

DRIVER = "lab702_operator.py"
BEFORE, BAD, AFTER = "40", "41", "410"
BUDGET = Budget(runs=16, events=600)
NOTES = ["ring twice", "ring twice", "mind the dog"]
STORIES = {
    "early": f"began on build {BEFORE} and was confirmed on {BAD}",
    "fresh": f"began on build {BAD}",
    "calm": f"never ran on build {BAD}",
    "late": f"began on build {AFTER}",
    "done": f"ran on build {BAD} and has completed",
    "survey": f"ran on build {BAD} and is a SurveyWorkflow",
}
AFFECTED = ["early", "fresh"]


@dataclass
class Reset:
    id: str
    run_id: str
    place: Place | None


async def deploy(lab: Lab, build: str, replacing: str | None = None) -> None:
    if replacing:
        await lab.worker.remove(replacing)
    await lab.worker.add(build, "worker", build, build == BAD, driver=DRIVER)


async def order(lab: Lab, id: str, *signals: str) -> Run:
    run = await lab.start("OrderWorkflow", {"id": id, "card": "visa", "cents": 1200}, id=id)
    for signal in signals:
        await run.signal(signal)
    return run


async def bad_deploy(lab: Lab, bystanders: bool = False) -> None:
    """The affected orders of STORIES, or all of its runs, with the repaired build up."""
    await deploy(lab, BEFORE)
    early = await order(lab, "early")
    if bystanders:
        await order(lab, "calm", "confirm")

    await deploy(lab, BAD, replacing=BEFORE)
    await early.signal("confirm")
    await order(lab, "fresh", "confirm")
    if bystanders:
        await order(lab, "done", "confirm", "dispatch")
        await lab.start("SurveyWorkflow", id="survey")
    await early.parked()
    for note in NOTES:
        await early.signal("add_note", note)

    await deploy(lab, AFTER, replacing=BAD)
    if bystanders:
        await order(lab, "late")
    await lab.settle()
    await lab.server_reaches(lambda: lists_are_current(lab), "brought its lists up to date")


async def lists_are_current(lab: Lab) -> bool:
    for build in (BAD, AFTER):
        runs = lab.client.list_workflows(f"BuildIds = 'unversioned:{build}'")
        listed = {(run.run_id, run.close_time is None) async for run in runs}
        if listed != {(it.run_id, it.open) for it in lab.histories if first_task(it, build)}:
            return False
    return True


def first_task(history: History, build: str) -> int | None:
    for event in history.events:
        if event.workflow_task_completed_event_attributes.worker_version.build_id == build:
            return event.event_id
    return None


async def reset(lab: Lab, run: Run) -> None:
    request = ResetWorkflowExecutionRequest(
        namespace=lab.client.namespace,
        workflow_execution=WorkflowExecution(workflow_id=run.id),
        workflow_task_finish_event_id=first_task(run.history, BAD) or 0,
        reason="A bad build",
        request_id=str(uuid.uuid4()),
    )
    await lab.client.workflow_service.reset_workflow_execution(request)
    await run.parked()


@check(task=1, points=2, promises=[1], restarts=True, dev_server=True, budget=BUDGET)
async def test_charges_once_across_a_reset(lab: Lab) -> None:
    await bad_deploy(lab)
    await reset(lab, lab.run("early"))

    for id in AFFECTED:
        paid = lab.state(payments.Ledger).paid(id)
        calls = [it for it in lab.calls(payments.charge) if it.arguments["order_id"] == id]
        keys = " and then ".join(show(call.arguments["key"]) for call in calls)
        at = calls[-1] if calls else Definition("charge")
        expect(
            paid <= 1200,
            "charged-twice",
            f"An order of 1200 was reset, and paid {paid}. Its keys were {keys}.",
            "Make the key from what a reset and a change of machine both leave alone.",
            at=at,
        )
        expect(
            paid == 1200,
            "not-charged",
            f"Two orders had the same card and amount, and {show(id)} paid {paid}, not 1200.",
            "Charge each order in full, under a key that no other order has.",
            at=at,
        )


@check(task=2, points=2, promises=[2], restarts=True, dev_server=True, budget=BUDGET)
async def test_finds_only_the_affected_orders(lab: Lab) -> None:
    await bad_deploy(lab, bystanders=True)

    for build, due in {BAD: AFFECTED, AFTER: ["late"], "4": []}.items():
        found = await lab.call("find_affected", lab.client, build, returns=list[str])
        odd = [f"{show(id)} {STORIES[id]}." for id in sorted({*found} ^ {*due}) if id in STORIES]
        expect(
            sorted(found) == due,
            "wrong-runs",
            " ".join([f"For build {build} it gave {show(sorted(found))}, not {show(due)}.", *odd]),
            "Filter by the type, the status and the whole build ID, and give workflow IDs.",
            at=Definition("find_affected"),
        )


@check(task=3, points=2, promises=[3], restarts=True, dev_server=True, budget=BUDGET)
async def test_picks_the_first_task_of_the_bad_build(lab: Lab) -> None:
    await bad_deploy(lab)
    early = lab.run("early")
    await reset(lab, early)

    old, new = early.histories
    cases = [
        (f"an order that {STORIES['early']}", old, BAD),
        (f"an order that {STORIES['fresh']}", lab.run("fresh").history, BAD),
        (f"an order that ran only on builds {BEFORE} and {AFTER}", new, BAD),
        (f"an order that was reset and went on on build {AFTER}", new, AFTER),
    ]
    for story, history, build in cases:
        point = await lab.call("reset_point", history, build, returns=int | None)
        due = first_task(history, build)
        expect(
            point == due,
            "wrong-reset-point",
            f"For build {build} and {story}, it gave {show(point)}, not {show(due)}.",
            "Give the ID of the first `WorkflowTaskCompleted` whose build ID equals this one.",
            at=Definition("reset_point"),
        )


async def recover(lab: Lab, closing: str | None = None) -> list[Reset]:
    resets: list[Reset] = await lab.call(
        "recover", lab.client, BAD, closing, driver=DRIVER, returns=list[Reset]
    )
    return resets


def reset_to(history: History) -> int | None:
    """The event at which a reset made this run."""
    failures = {it.event_id: it.workflow_task_failed_event_attributes for it in history.events}
    return max((id for id, it in failures.items() if it.new_run_id), default=None)


@check(
    task=4,
    points=3,
    promises=[4, 5],
    needs=[test_finds_only_the_affected_orders, test_picks_the_first_task_of_the_bad_build],
    restarts=True,
    dev_server=True,
    budget=BUDGET,
)
async def test_recovers_the_affected_orders_with_their_signals(lab: Lab) -> None:
    await bad_deploy(lab, bystanders=True)
    old = {id: lab.run(id).history for id in AFFECTED}
    with promise(4):
        places = {it.id: it.place for it in await recover(lab)}
    for id in sorted(places.keys() ^ {*AFFECTED}):
        fail(
            "wrong-runs",
            f"{show(id)} {STORIES[id]}, and was {'reset' if id in places else 'not reset'}.",
            "Reset each order that `find_affected` gives, and no other.",
            at=places.get(id) or Definition("recover"),
            promise=4,
        )

    for id in AFFECTED:
        # Read apart from the lab's own runs: one that is reset too late wedges.
        events = (await lab.run(id).handle.fetch_history()).events
        new, due = History(id, events), first_task(old[id], BAD)
        expect(
            reset_to(new) == due,
            "wrong-reset-point",
            f"{show(id)} {STORIES[id]}. It was reset to event {reset_to(new)}, not {due}.",
            "Reset each order to its own `reset_point`.",
            at=places[id],
            promise=4,
        )
        had, has = ([str(it) for it in run.of("signal")] for run in (old[id], new))
        expect(
            has == had,
            "signals-lost" if len(has) < len(had) else "signals-repeated",
            f"{show(id)} had received {len(had)} signals, and its new run has {len(has)}.",
            "The server copies later signals by itself. Exclude none, and send none again.",
            at=places[id],
            promise=5,
        )
    await lab.run("early").signal("dispatch")
    with promise(5):
        await lab.run("early").returns(NOTES)


@check(
    task=4,
    points=2,
    promises=[6],
    needs=[test_recovers_the_affected_orders_with_their_signals],
    restarts=True,
    dev_server=True,
    budget=BUDGET,
)
async def test_is_safe_when_the_list_is_out_of_date(lab: Lab) -> None:
    await bad_deploy(lab)
    resets = await recover(lab, closing="fresh")

    for it in resets:
        expect(
            it.id != "fresh",
            "closed-run-revived",
            "An order was terminated for fraud just after it was listed. "
            "It was reset all the same, and is running again.",
            "Ask the server whether the latest run is still running, and skip it if not.",
            at=it.place,
        )
    made = len({it.run_id for it in resets})
    expect(
        made == 1,
        "reset-twice" if made else "wrong-runs",
        f"`recover` ran twice, and the list had not caught up. One order was reset {made} times.",
        "Take only the workflow ID from the list, and decide from the history of its latest run.",
        at=resets[-1].place if resets else Definition("recover"),
    )


@check(task=4, points=1, replays=True)
async def test_replays_a_recovered_order(lab: Lab) -> None:
    await lab.replay_recorded()


@recording("recovered", BUDGET, dev_server=True)
async def recovered(lab: Lab) -> Run:
    await bad_deploy(lab)
    await recover(lab)
    early = lab.run("early")
    await early.parked()
    await early.signal("dispatch")
    await early.result()
    return early
