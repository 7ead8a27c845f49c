from typing import Any

from hypothesis import strategies as st
from temporalio.api.enums.v1 import IndexedValueType
from temporalio.api.operatorservice.v1 import AddSearchAttributesRequest
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.judge import (
    COMMANDS,
    Lab,
    Run,
    Step,
    Wanted,
    activity,
    check,
    decode,
    expect,
    expect_steps,
    recording,
    replay_check,
    show,
    upsert,
)

KEYS = ("customer_id", "current_step")
WORK = {"diagnosing": "diagnose", "mending": "mend"}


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


def values(upsert: Step) -> dict[str, Any]:
    fields = upsert.attributes.search_attributes.indexed_fields
    return {key: decode(fields[key]) for key in sorted(fields)}


def expect_upserts(run: Run, when: str, *steps: str) -> None:
    """The history holds an upsert for each of these steps, each followed by its activity."""
    repair = run.history.workflow.args[0]
    due: list[Wanted] = []
    for step in steps:
        customer = {} if due else {"customer_id": repair["customer_id"]}
        due.append(upsert(current_step=step, **customer))
        if step in WORK:
            due.append(activity(WORK[step], repair, awaited=False))
    fix = (
        "Upsert each step once, with only what changes, just before that step's work. "
        "Skip none, and upsert the outcome before the workflow ends."
    )
    expect_steps(
        run, *due, among=[*COMMANDS, "upsert"], when=when, fix=fix, failing="failed" in steps
    )
    for taken in run.history.of("upsert"):
        for key, payload in taken.attributes.search_attributes.indexed_fields.items():
            kind = payload.metadata.get("type", b"").decode()
            expect(
                kind == "Keyword",
                "wrong-attribute-type",
                f"`{key}` is registered as a Keyword, but its key here has the type {show(kind)}.",
                "Make the key with the `SearchAttributeKey` method for the registered type.",
                at=taken,
            )


@check(
    task=1,
    points=3,
    examples=[{"customer": "c-42"}, {"customer": "Big Co. 7"}],
    given={"customer": st.from_regex(r"[a-z]{1,3}-[0-9]{1,4}", fullmatch=True)},
    draws=1,
)
async def test_can_be_found_from_the_start(lab: Lab, customer: str) -> None:
    lab.hold("diagnose")
    run = await start(lab, customer)

    expect_upserts(run, "While `diagnose` ran", "diagnosing")


@check(
    task=2,
    points=3,
    needs=[test_can_be_found_from_the_start],
    examples=[{"approved": True}, {"approved": False}],
)
async def test_shows_each_step_while_it_lasts(lab: Lab, approved: bool) -> None:
    slow = lab.hold("mend")
    run = await start(lab)
    steps = ["diagnosing", "approval"]
    expect_upserts(run, "While it waited for a decision", *steps)
    await run.signal("decide", approved)
    await run.quiet()
    if approved:
        steps.append("mending")
        expect_upserts(run, "While `mend` ran", *steps)
        slow.release()

    outcome = "done" if approved else "declined"
    await run.returns(outcome)
    expect_upserts(run, "At the end", *steps, outcome)


@check(task=2, points=1, needs=[test_shows_each_step_while_it_lasts])
async def test_keeps_the_steps_in_order_after_an_early_decision(lab: Lab) -> None:
    run = await start(lab, start_signal="decide", start_signal_args=[True])

    steps = "diagnosing", "approval", "mending", "done"
    expect_upserts(run, "After a decision that came with the start", *steps)
    await run.returns("done")


@check(
    task=3,
    points=2,
    needs=[test_shows_each_step_while_it_lasts],
    examples=[{"failing": "diagnose"}, {"failing": "mend"}],
)
async def test_shows_a_failure(lab: Lab, failing: str) -> None:
    lab.fail(failing, ApplicationError("beyond repair", non_retryable=True))
    run = await start(lab, start_signal="decide", start_signal_args=[True])
    end = await run.closed()

    steps = ["diagnosing", "approval", "mending"] if failing == "mend" else ["diagnosing"]
    expect_upserts(run, f"After `{failing}` failed", *steps, "failed")
    expect(
        end.status == "failed",
        "failure-hidden",
        f"`{failing}` failed, but the workflow ended as {end.status}, so its caller sees no error.",
        "Raise the error again after the upsert.",
        at=run,
    )


@replay_check(task=3, points=1)
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await repaired(lab)


async def repaired(lab: Lab) -> Run:
    run = await start(lab)
    await run.signal("decide", True)
    await run.result()
    return run


done = recording("done")(repaired)
waiting = recording("waiting")(start)
