import re
from itertools import takewhile
from typing import Any

from hypothesis import strategies as st
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.judge import (
    COMMANDS,
    Failed,
    Lab,
    Mention,
    Option,
    Run,
    Step,
    Wanted,
    activity,
    check,
    expect,
    expect_steps,
    fail,
    promise,
    recording,
    replay_check,
    show,
    show_all,
    upsert,
)

KEYS = ("customer_id", "current_step")
LATER = [[step] for step in ("approval", "mending", "done", "declined", "failed")]
AMONG = (*COMMANDS, "upsert")


async def register_keys(lab: Lab) -> None:
    types = dict.fromkeys(KEYS, IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD)
    request = AddSearchAttributesRequest(namespace=lab.client.namespace, search_attributes=types)
    try:
        await lab.client.operator_service.add_search_attributes(request)
    except RPCError as error:
        # An earlier scenario may have used this server.
        if error.status != RPCStatusCode.ALREADY_EXISTS:
            raise


async def start(lab: Lab, customer: str = "c-42", **options: Any) -> Run:
    await register_keys(lab)
    repair = {"customer_id": customer, "device": "laptop"}
    run = await lab.start("RepairWorkflow", repair, **options)
    await run.quiet()
    return run


def opening(run: Run) -> list[Step]:
    """The upserts before its first other command. Only task 1 is judged by what is in them."""
    commands = [step for step in run.history.steps if step.kind in AMONG]
    return list(takewhile(lambda step: step.kind == "upsert" and step.args not in LATER, commands))


def expect_upserts(run: Run, when: str, *steps: str) -> None:
    """After `diagnose`, the history has an upsert for each step, each followed by its activity."""
    repair = run.history.workflow.args[0]
    first = opening(run)
    due = [Wanted("upsert", step.name, awaited=False) for step in first]
    due.append(activity("diagnose", repair))
    for name in steps:
        due.append(upsert(current_step=name))
        if name == "mending":
            due.append(activity("mend", repair, awaited="done" in steps))
    fix = (
        "Upsert each step once, with only what changes, just before that step's work. "
        "Skip none, and upsert the outcome before the workflow ends."
    )
    if not steps:
        due[-1] = activity("diagnose", repair, awaited=False)
    try:
        with promise(4):
            expect_steps(run, *due, among=AMONG, when=when, fix=fix)
    except Failed as failure:
        if isinstance(step := failure.at, Step) and step.kind == "upsert" and step.args:
            # Most answers upsert in a helper, whose line says little.
            value = repr(step.args[0])
            failure.also = [
                (Mention(rf"[\w.]+\(.*{re.escape(value)}"), f"{value} comes from here.")
            ]
        upserted = [value for taken in run.history.of("upsert") for value in taken.args]
        for name in [name for name in steps if name not in upserted][:1]:
            guard = Mention(rf"if [^\n]*:\n[^\n]*'{name}'")
            failure.also = [*failure.also, (guard, f"{name!r} is upserted only if this holds.")]
        raise
    expect_keywords(run.history.of("upsert")[len(first) :])


def expect_keywords(upserts: list[Step]) -> None:
    for taken in upserts:
        for key, payload in taken.attributes.search_attributes.indexed_fields.items():
            kind = payload.metadata.get("type", b"").decode()
            expect(
                kind == "Keyword",
                "wrong-attribute-type",
                f"`{key}` is registered as a Keyword, but its key here has the type {show(kind)}.",
                "Make the key with the `SearchAttributeKey` method for the registered type.",
                at=taken,
                also=[(Mention(rf"[\w.]+\.for_\w+\('{key}'"), "The key is made here.")],
                promise=2,
            )


@check(
    task=1,
    points=3,
    examples=[{"customer": "c-42"}, {"customer": "Big Co. 7"}],
    given={"customer": st.from_regex(r"[a-z]{1,3}-[0-9]{1,4}", fullmatch=True)},
    draws=1,
    promises=[2, 3],
)
async def test_can_be_found_from_the_start(lab: Lab, customer: str) -> None:
    lab.hold("diagnose")
    run = await start(lab, customer)

    with promise(3):
        expect_steps(
            run,
            upsert(customer_id=customer, current_step="diagnosing"),
            activity("diagnose", run.history.workflow.args[0], awaited=False),
            among=AMONG,
            when="While `diagnose` ran",
            fix="Begin with one upsert of both attributes, and then start the work.",
        )
    expect_keywords(opening(run))


@check(
    task=2,
    points=3,
    examples=[{"approved": True}, {"approved": False}],
    promises=[1, 2, 4],
)
async def test_shows_each_step_while_it_lasts(lab: Lab, approved: bool) -> None:
    slow = lab.hold("mend")
    run = await start(lab)
    steps = ["approval"]
    expect_upserts(run, "While it waited for a decision", *steps)
    await run.signal("decide", approved)
    await run.quiet()
    if approved:
        steps.append("mending")
        expect_upserts(run, "While `mend` ran", *steps)
        slow.release()

    outcome = "done" if approved else "declined"
    with promise(1):
        await run.returns(outcome)
    expect_upserts(run, "At the end", *steps, outcome)


@check(
    task=2,
    points=1,
    needs=[test_shows_each_step_while_it_lasts],
    examples=[
        {"approved": True, "sent": "with the start"},
        {"approved": False, "sent": "with the start"},
        {"approved": False, "sent": "during `diagnose`"},
    ],
    promises=[1, 4],
)
async def test_keeps_the_steps_in_order_after_an_early_decision(
    lab: Lab, approved: bool, sent: str
) -> None:
    if sent == "with the start":
        run = await start(lab, start_signal="decide", start_signal_args=[approved])
    else:
        slow = lab.hold("diagnose")
        run = await start(lab)
        await run.signal("decide", approved)
        await lab.settle()
        expect_upserts(run, "While `diagnose` still ran")
        slow.release()
        await run.quiet()

    steps = ["approval", "mending", "done"] if approved else ["approval", "declined"]
    expect_upserts(run, f"After a decision that came {sent}", *steps)
    with promise(1):
        await run.returns(steps[-1])


@check(task=3, points=2, examples=[{"failing": "diagnose"}, {"failing": "mend"}], promises=[1, 5])
async def test_shows_a_failure(lab: Lab, failing: str) -> None:
    lab.fail_by("chained", failing, times=5)
    lab.fail(failing, ApplicationError("beyond repair", non_retryable=True))
    run = await start(lab)
    if run.history.open:
        await run.signal("decide", True)
    end = await run.closed()

    failed = next(iter(run.history.of("activity", failing)), None)
    if not failed:
        run.require_no_failure()
        fail("missing-step", f"The workflow ended without `{failing}`.", at=run, promise=1)
    expect(
        len(lab.calls(failing)) > 5,
        "gives-up",
        f"`{failing}` was given up after an error that a retry could have cleared.",
        "Keep the activities' options as the stub has them.",
        at=Option(failed, "retry_policy|schedule_to_close_timeout"),
        promise=1,
    )
    later = [step for step in run.history.of("upsert") if failed.ended_before(step)]
    expect(
        later,
        "failure-not-shown",
        f"`{failing}` failed for good, and no upsert followed, so lists show it as still at work.\n"
        "Whatever an activity raises, the workflow gets an `ActivityError` with that as its cause.",
        "Follow that error: an `except` must cover this activity, match that type, and upsert.",
        at=run,
        also=[
            (Mention("except"), "Errors are caught here."),
            (failed, f"`{failing}` is started here."),
        ],
        promise=5,
    )
    shown = [f"{step.name} = {show_all(step.args)}" for step in later]
    expect(
        [(step.name, step.args) for step in later] == [("current_step", ["failed"])],
        "wrong-step",
        f"After `{failing}` failed, the workflow upserted: {'; '.join(shown)}.",
        "Upsert `failed` once, by itself, and nothing after it.",
        at=later[-1],
        promise=5,
    )
    expect_keywords(later)
    expect(
        end.status == "failed",
        "failure-hidden",
        f"`{failing}` failed, but the workflow ended as {end.status}, so its caller sees no error.",
        "Raise the error again after the upsert.",
        at=run,
        promise=5,
    )


@replay_check(task=3, points=1, promises=[6])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await repaired(lab)


async def repaired(lab: Lab) -> Run:
    run = await start(lab)
    await run.signal("decide", True)
    await run.result()
    return run


done = recording("done")(repaired)
waiting = recording("waiting")(start)
