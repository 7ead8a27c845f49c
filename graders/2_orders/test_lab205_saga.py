import math
from typing import Any

from hypothesis import strategies
from lab205_books import (
    ORDER,
    SERVICE,
    STEPS,
    UNDO,
    expect_failed,
    expect_shipped,
    expect_undos_never_give_up,
)

from durable_labs.judge import Lab, Run, check, expect, recording, replay_check
from durable_labs.services import payments, shipping

REFUSALS: dict[str, tuple[dict[str, Any], str]] = {
    "reserve_stock": ({"quantity": 101}, "OutOfStock"),
    "charge_card": ({"card": "declined"}, "CardDeclined"),
    "ship_order": ({"address": "nowhere"}, "Undeliverable"),
}


async def start(lab: Lab, **changes: Any) -> Run:
    order = ORDER | changes
    return await lab.start("CheckoutWorkflow", order, id=order["id"])


def expect_attempts(lab: Lab, run: Run, name: str, count: int) -> None:
    made = len(lab.calls(name))
    expect(
        made == count,
        "wrong-attempts",
        f"`{name}` was attempted {made} time{'' if made == 1 else 's'}, not {count}.",
        "Run each step under STEP_RETRIES: 3 attempts, or one when the service refuses.",
        at=next(iter(run.history.of("activity", name)), run),
    )


@check(
    task=1,
    points=2,
    examples=[{"quantity": 2, "cents": 4200}],
    given={"quantity": strategies.integers(1, 100), "cents": strategies.integers(1, 10**6)},
    draws=2,
)
async def test_reserves_charges_and_ships(lab: Lab, quantity: int, cents: int) -> None:
    lab.state(shipping.Depot).prefix = f"parcel{cents}"
    await expect_shipped(lab, await start(lab, quantity=quantity, cents=cents))


@check(
    task=2,
    points=2,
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
    examples=[
        {"step": "ship_order", "replies": "lost"},
        {"step": "ship_order", "replies": "too late"},
        {"step": "reserve_stock", "replies": "lost"},
    ],
    needs=[test_reserves_charges_and_ships],
)
async def test_undoes_a_step_that_failed_after_taking_effect(
    lab: Lab, step: str, replies: str
) -> None:
    if replies == "lost":
        lab.lose_reply(SERVICE[step], times=math.inf)
    else:
        lab.hold(SERVICE[step], after=True)
    run = await start(lab)

    await expect_failed(lab, run, step, "Unavailable" if replies == "lost" else "timeout")
    expect_attempts(lab, run, step, 3)


@check(task=2, points=1, needs=[test_undoes_a_refused_order_in_reverse])
async def test_keeps_trying_to_undo(lab: Lab) -> None:
    for undo in UNDO.values():
        lab.fail(SERVICE[undo], times=3)
    run = await start(lab, address="nowhere")
    await run.closed()

    expect_undos_never_give_up(run)
    await expect_failed(lab, run, "ship_order", "Undeliverable")


@check(
    task=3,
    points=1,
    examples=[{"replies_lost": 2}, {"replies_lost": 3}],
    needs=[test_undoes_a_refused_order_in_reverse],
)
async def test_charges_each_order_once(lab: Lab, replies_lost: int) -> None:
    lab.lose_reply(payments.charge, times=replies_lost)
    run = await start(lab)

    if replies_lost == 3:
        await expect_failed(lab, run, "charge_card", "Unavailable")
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


@check(task=3, points=1, needs=[test_charges_each_order_once], crashes=True)
async def test_balances_the_books_wherever_the_worker_dies(lab: Lab) -> None:
    await expect_failed(lab, await start(lab, address="nowhere"), "ship_order", "Undeliverable")


@replay_check(task=3, points=1)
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
