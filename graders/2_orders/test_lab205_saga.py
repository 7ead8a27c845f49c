import math
from typing import Any

from hypothesis import strategies
from lab205_books import (
    ORDER,
    SERVICE,
    STEPS,
    UNDO,
    expect_activities,
    expect_books,
    expect_cause,
    expect_charged_once,
    expect_given_up,
    expect_no_undo_failed,
    expect_undos_never_give_up,
)

from durable_labs.judge import Lab, Run, check, expect, fail, promise, recording, replay_check
from durable_labs.services import payments, shipping

REFUSALS: dict[str, tuple[dict[str, Any], str]] = {
    "reserve_stock": ({"quantity": 101}, "OutOfStock"),
    "charge_card": ({"card": "declined"}, "CardDeclined"),
    "ship_order": ({"address": "nowhere"}, "Undeliverable"),
}


async def start(lab: Lab, **changes: Any) -> Run:
    order = ORDER | changes
    return await lab.start("CheckoutWorkflow", order, id=f"checkout-{order['id']}")


def expect_no_timer(run: Run) -> None:
    for timer in run.history.timers:
        fix = "Leave all waiting to the activities' timeouts and retry policies."
        fail("extra-step", f"The workflow set a timer of {timer.name}.", fix, at=timer, promise=1)


async def expect_shipped(lab: Lab, run: Run) -> None:
    with promise(1):
        await run.result()
        expect_activities(run, STEPS)
        expect_no_timer(run)
        await run.returns(lab.state(shipping.Depot).tracking(run.history.workflow.args[0]["id"]))
    with promise(6):
        expect_books(lab, run, shipped=True)


async def expect_failed(lab: Lab, run: Run, step: str, error: str) -> None:
    with promise(3):
        await expect_given_up(lab, run, step)
    expect_no_timer(run)
    with promise(5):
        expect_cause(run, step, error)
    with promise(6):
        expect_books(lab, run, shipped=False)


def expect_attempts(lab: Lab, run: Run, name: str, count: int) -> None:
    made = len(lab.calls(name))
    expect(
        made == count,
        "wrong-attempts",
        f"`{name}` was attempted {made} time{'' if made == 1 else 's'}, not {count}.",
        "Run each step with STEP_RETRIES as its `retry_policy`, and limit only one attempt's time.",
        promise=2,
        at=next(iter(run.history.of("activity", name)), run),
    )


@check(
    task=1,
    points=2,
    promises=[1],
    examples=[{"quantity": 2, "cents": 4200}],
    given={"quantity": strategies.integers(1, 100), "cents": strategies.integers(1, 10**6)},
    draws=1,
)
async def test_reserves_charges_and_ships(lab: Lab, quantity: int, cents: int) -> None:
    lab.state(shipping.Depot).prefix = f"parcel{cents}"
    await expect_shipped(lab, await start(lab, quantity=quantity, cents=cents))


@check(
    task=2,
    points=2,
    promises=[2, 3, 5],
    examples=[{"refused": step} for step in reversed(STEPS)],
    needs=[test_reserves_charges_and_ships],
)
async def test_undoes_a_refused_order_in_reverse(lab: Lab, refused: str) -> None:
    changes, error = REFUSALS[refused]
    run = await start(lab, **changes)

    await expect_failed(lab, run, refused, error)
    expect_attempts(lab, run, refused, 1)


@check(
    task=2,
    points=2,
    promises=[2, 3],
    examples=[
        {"step": "ship_order", "replies": "lost"},
        {"step": "ship_order", "replies": "too late"},
        {"step": "reserve_stock", "replies": "lost"},
        {"step": "charge_card", "replies": "never sent"},
    ],
    needs=[test_reserves_charges_and_ships],
)
async def test_undoes_a_step_that_failed_after_taking_effect(
    lab: Lab, step: str, replies: str
) -> None:
    if replies == "lost":
        lab.lose_reply(SERVICE[step], times=math.inf)
    else:
        lab.hold(SERVICE[step], after=replies == "too late")
    run = await start(lab)

    await expect_failed(lab, run, step, "Unavailable" if replies == "lost" else "timeout")
    expect_attempts(lab, run, step, 3)


@check(task=2, points=1, promises=[4], needs=[test_undoes_a_refused_order_in_reverse])
async def test_keeps_trying_to_undo(lab: Lab) -> None:
    for undo in UNDO.values():
        for way in ("plain", "timeout", "chained"):
            lab.fail_by(way, SERVICE[undo], times=1)
    run = await start(lab, address="nowhere")
    await run.closed()

    expect_undos_never_give_up(run)
    expect_no_undo_failed(lab, run)
    await expect_failed(lab, run, "ship_order", "Undeliverable")


@check(
    task=3,
    points=1,
    promises=[6],
    examples=[{"replies_lost": 2}, {"replies_lost": 3}],
    needs=[test_reserves_charges_and_ships],
)
async def test_charges_each_order_once(lab: Lab, replies_lost: int) -> None:
    lab.lose_reply(payments.charge, times=replies_lost)
    run = await start(lab)

    if replies_lost == 3:
        await run.closed()
        expect_charged_once(lab, run)
        if "refund_card" in run.history.activity_names:  # If not, that is task 2's to report.
            expect_books(lab, run, shipped=False)
    else:
        await expect_shipped(lab, run)
        twin = await start(lab, id="order-2")
        await twin.result()
        keys = [call.arguments["key"] for call in lab.calls(payments.charge)]
        expect(
            keys[0] != keys[-1],
            "key-reused",
            f"Two orders were charged under the one key {keys[0]!r}. The bank took the second for "
            "a repeat, and that order was shipped for nothing.",
            "Build the key from something that no other order has.",
            at=lab.calls(payments.charge)[-1],
        )
        await expect_shipped(lab, twin)


@check(
    task=3,
    points=1,
    promises=[6],
    needs=[test_undoes_a_refused_order_in_reverse, test_charges_each_order_once],
    crashes=True,
)
async def test_balances_the_books_wherever_the_worker_dies(lab: Lab) -> None:
    await expect_failed(lab, await start(lab, address="nowhere"), "ship_order", "Undeliverable")


@replay_check(task=3, points=1, promises=[1, 3])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await (await start(lab, card="declined")).closed()


@recording("shipped")
async def shipped(lab: Lab) -> Run:
    run = await start(lab)
    await run.result()
    return run


@recording("undeliverable")
async def undeliverable(lab: Lab) -> Run:
    run = await start(lab, address="nowhere")
    await run.closed()
    return run
