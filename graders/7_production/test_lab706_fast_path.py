import asyncio
from itertools import pairwise

from durable_labs.judge import (
    Budget,
    Definition,
    Lab,
    Mention,
    Option,
    Run,
    check,
    expect,
    fail,
    promise,
    recording,
    replay_check,
    show,
)
from durable_labs.services import payments, settlement

ORDER = {"id": "order-1", "card": "4242", "cents": 1999}
DECLINED = ORDER | {"card": "declined"}
POLLS = 13


def expect_charged_once(lab: Lab, when: str, *orders: str) -> None:
    charged = [(it.order_id, it.cents) for it in lab.state(payments.Ledger).charges]
    due = [(order, ORDER["cents"]) for order in orders]
    expect(
        charged == due,
        "charged-twice" if len(charged) > len(due) else "wrong-charge",
        f"{when}, the charges should be {due}, but they are {show(charged, 120)}.",
        "Charge the order's amount, with a key that depends on the order's ID alone.",
        at=next(reversed(lab.calls(payments.charge)), Definition("authorize")),
        promise=2,
    )


def expect_decision(given: object, due: str, name: str) -> None:
    happened = f"`{name}` returned {show(given)}, not {show(due)}."
    fix = "Wait for the outcome of `authorize`, and return it."
    expect(given == due, "wrong-answer", happened, fix, at=Definition(name))


async def decide(lab: Lab, order: dict[str, object], due: str) -> Run:
    await lab.worker.require("CheckoutWorkflow")
    run = lab.run("checkout")
    update = await run.update_with_start("CheckoutWorkflow", [order], "decision")
    await lab.settle()
    for again in lab.calls(payments.charge)[1:] if due == "declined" else ():
        happened = "A declined card was tried again."
        fix = "Catch `CardDeclined` in the activity: asking again will not help."
        fail("permanent-error-retried", happened, fix, at=again)
    for step in run.history.of("activity", "authorize"):
        happened = "`authorize` went through a task queue, while the shopper waited."
        fail("not-local", happened, "Use `execute_local_activity`.", at=step, promise=1)
    expect(
        not any(step.pending for step in run.history.of("update")),
        "slow-decision",
        "The bank has answered about the card, but `decision` has not returned.",
        "Note the outcome as soon as `authorize` ends, and let handlers finish before returning.",
        at=Definition("decision"),
    )
    expect_decision(await run.answer(update), due, "decision")
    return run


@check(task=1, points=2, promises=[1, 2])
async def test_approves_before_the_charge_settles(lab: Lab) -> None:
    lab.hold("check_settled")
    with promise(1):
        run = await decide(lab, ORDER, "approved")
    expect_charged_once(lab, "After one checkout", "order-1")
    if run.history.open:  # Task 3 keeps it so.
        with promise(1):
            expect_decision(
                await run.answer(await run.start_update("decision")), "approved", "decision"
            )
        expect_charged_once(lab, "After a second `decision`", "order-1")


@check(task=1, points=1, promises=[3])
async def test_declines_at_once(lab: Lab) -> None:
    # A local activity's retries wait in real time, so let the first of them succeed.
    lab.substitute(payments.charge, "charge-1", when=lambda call: call.made_in.number > 1)
    lab.hold("check_settled")
    run = await decide(lab, DECLINED, "declined")
    for step in run.history.activities:
        happened = f"`{step.name}` ran, though the card was declined."
        fail("extra-step", happened, "Return without polling: there is no charge.", at=step)
    await run.returns("declined")


@check(
    task=1, points=2, needs=[test_approves_before_the_charge_settles], restarts=True, promises=[2]
)
async def test_charges_once_when_the_local_activity_runs_again(lab: Lab) -> None:
    lab.substitute("check_settled", None)
    unrecorded = lab.hold(payments.charge, times=1, after=True)
    run = await lab.start("CheckoutWorkflow", ORDER)
    # Nothing is still while a local activity is held, for its workflow task stays open.
    settling = asyncio.ensure_future(lab.settle())
    while not (unrecorded.held or settling.done()):
        await asyncio.sleep(0.005)
    if settling.done():
        settling.result()
    settling.cancel()
    await lab.worker.kill()
    await lab.worker.start()
    await run.result()
    expect_charged_once(lab, "After a crash between the charge and its recording", "order-1")

    for order in (ORDER, ORDER | {"id": "order-2"}):
        await (await lab.start("CheckoutWorkflow", order, id=f"then-{order['id']}")).result()
    expect_charged_once(
        lab, "After a new run for order-1, and one for order-2", "order-1", "order-2"
    )


@check(task=2, points=2, needs=[test_approves_before_the_charge_settles], promises=[4])
async def test_pays_in_one_request_that_is_safe_to_repeat(lab: Lab) -> None:
    lab.hold("check_settled")
    declined = DECLINED | {"id": "order-2"}
    for order, due in [(ORDER, "approved")] * 2 + [(declined, "declined")] * 2:
        answer, requests = await lab.call("pay", lab.client, order, driver="lab706_caller.py")
        await lab.settle()
        expect(
            requests == 1,
            "not-update-with-start",
            f"`pay` made {requests} update-with-start requests, not one.",
            "Start the workflow and send the update in one request.",
            at=Definition("pay"),
        )
        expect_decision(answer, due, "pay")
        ids = [history.workflow_id for history in lab.histories]
        expect(
            f"checkout-{order['id']}" in ids,
            "wrong-workflow-id",
            f"After paying for {order['id']}, the workflows are {ids}.",
            "Make the ID from the order's ID alone.",
            at=Definition("pay"),
        )
        for history in lab.histories:
            expect(
                history.workflow.status != "terminated",
                "wrong-start",
                "A repeated request terminated the checkout that was under way.",
                "Choose the conflict policy that joins the open run.",
                at=Mention(r"WithStartWorkflowOperation\("),
            )


@check(task=3, points=2, promises=[5], budget=Budget(attempts=POLLS + 2))
async def test_polls_without_growing_the_history(lab: Lab) -> None:
    lab.state(settlement.Books).polls_needed = POLLS
    run = await lab.start("CheckoutWorkflow", ORDER)
    await run.closed()
    polls, steps = lab.calls(settlement.is_settled), run.history.of("activity", "check_settled")
    if not steps:
        run.require_no_failure()
    expect(
        len(steps) == 1,
        "polls-in-workflow" if steps else "missing-step",
        f"The history has {len(steps)} regular `check_settled` activities, not one.",
        "Let one activity fail until the charge is settled. Its retries add no events.",
        at=steps[-1] if steps else run,
    )
    [step] = steps
    for before, after in pairwise(polls):
        happened = "One attempt asked the bank twice, and kept a worker's slot in between."
        fix = "Ask once, and raise if the charge is not settled."
        expect(before.made_in != after.made_in, "own-retry-loop", happened, fix, at=after)
        expect(
            59 < after.time - before.time < 90,
            "wrong-spacing",
            f"Two polls were {after.time - before.time:.0f} s apart, not a minute.",
            "Set the first interval, and keep it from growing.",
            at=Option(step, "retry_policy"),
        )
    expect(
        not (step.retry_policy.maximum_attempts or 0 < step.timeouts.schedule_to_close < 3e7),
        "gives-up",
        "The polling has a limit, so a slow bank would fail an order that is paid for.",
        "Set neither `maximum_attempts` nor a schedule-to-close timeout.",
        at=Option(step, "maximum_attempts|schedule_to_close_timeout"),
    )
    asked = [poll.arguments["charge_id"] for poll in polls]
    expect(
        asked == ["charge-1"] * POLLS,
        "wrong-attempts",
        f"charge-1 settles at poll {POLLS}. The bank got {len(asked)} polls: {show(asked)}.",
        "Ask about the charge's ID, and fail the attempt until the answer is yes.",
        at=Definition("check_settled"),
    )
    await run.returns("settled")


async def settle(lab: Lab) -> Run:
    run = await lab.start("CheckoutWorkflow", ORDER)
    await run.closed()
    return run


@replay_check(task=3, points=1, promises=[6])
async def test_replays(lab: Lab) -> None:
    await settle(lab)


settled = recording("settled")(settle)
