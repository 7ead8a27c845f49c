from lab601_customer import Customer
from lab601_stories import (
    CANCEL,
    CHARGE,
    DEADLINE,
    KILL,
    MAIL,
    MOVE,
    MOVE_NOWHERE,
    NEARLY,
    PAY,
    PAY_AGAIN,
    PAY_DECLINED,
    PLACE,
    PLACE_AND_PAY,
    PLACE_FOR_NOWHERE,
    PLACE_TOO_MANY,
    REFUND,
    RELEASE,
    RESERVE,
    SHIP,
    STORIES,
    Event,
)

from durable_labs.judge import Budget, Lab, check, expect

ROOM = Budget(events=1000, runs=30)
"""For designs with many children."""


def stories(*each: list[Event]) -> list[dict[str, list[Event]]]:
    return [{"story": story} for story in each]


@check(task=1, points=3, examples=stories([PLACE, NEARLY, PAY]), budget=ROOM)
async def test_ships_a_paid_order(lab: Lab, story: list[Event]) -> None:
    await Customer(lab).play(story)


@check(
    task=1,
    points=1,
    examples=stories([PLACE, PAY, DEADLINE]),
    needs=[test_ships_a_paid_order],
    budget=ROOM,
)
async def test_keeps_two_orders_apart(lab: Lab, story: list[Event]) -> None:
    customers = Customer(lab, 1), Customer(lab, 2)
    for event in story:
        for customer in customers:
            await customer.live(event)


@check(
    task=2,
    points=3,
    examples=stories(
        [PLACE_TOO_MANY],
        [PLACE, NEARLY, PAY_DECLINED, DEADLINE],
        [PLACE, CANCEL],
        [PLACE, PAY_DECLINED, PAY, NEARLY, CANCEL],
        [PLACE_FOR_NOWHERE, PAY, DEADLINE],
    ),
    needs=[test_ships_a_paid_order],
    budget=ROOM,
)
async def test_unwinds_an_order_that_does_not_ship(lab: Lab, story: list[Event]) -> None:
    await Customer(lab).play(story)


@check(
    task=3,
    points=4,
    examples=stories(
        [PLACE_AND_PAY.but("slow", RESERVE, PAY_DECLINED), MOVE_NOWHERE, NEARLY, MOVE],
        [PLACE_AND_PAY.but("slow", RESERVE, PAY_AGAIN), CANCEL],
        [PLACE.but("slow", RESERVE, CANCEL)],
        [PLACE.but("slow", RESERVE, MOVE), PAY.but("slow", CHARGE, PAY_AGAIN), PAY_AGAIN],
        [PLACE, PAY.but("slow", CHARGE, CANCEL)],
        [PLACE, PAY_DECLINED.but("slow", CHARGE, PAY), DEADLINE.but("slow", SHIP, CANCEL)],
        [PLACE_AND_PAY, DEADLINE.but("slow", SHIP, MOVE)],
        [PLACE, DEADLINE.but("slow", RELEASE, CANCEL)],
        [PLACE, CANCEL.but("slow", MAIL, PAY)],
        [PLACE_TOO_MANY.but("slow", RESERVE, PAY)],
    ),
    needs=[test_ships_a_paid_order],
    budget=ROOM,
)
async def test_takes_messages_at_any_moment(lab: Lab, story: list[Event]) -> None:
    await Customer(lab).play(story)


@check(
    task=4,
    points=3,
    examples=stories(
        [PLACE.but("lost", RESERVE), PAY.but("lost", CHARGE), DEADLINE.but("lost", MAIL)],
        [PLACE.but("down", RESERVE), NEARLY, PAY.but("down", CHARGE), DEADLINE.but("down", SHIP)],
        [PLACE_AND_PAY, CANCEL.but("down", REFUND)],
        [PLACE, NEARLY, PAY_DECLINED.but("down", CHARGE)],
        [PLACE_TOO_MANY.but("down", RELEASE)],
        [PLACE, CANCEL.but("down", MAIL)],
    ),
    needs=[test_ships_a_paid_order],
    budget=ROOM,
)
async def test_outlasts_failing_services(lab: Lab, story: list[Event]) -> None:
    await Customer(lab).play(story)

    for step in (step for history in lab.histories for step in history.activities):
        expect(
            not (step.retry_policy.maximum_attempts or step.timeouts.schedule_to_close),
            "gives-up",
            f"`{step.name}` is retried only up to a limit, which a longer outage would pass.",
            "Set no maximum of attempts, and no schedule-to-close timeout.",
            at=step,
        )


@check(
    task=4,
    points=2,
    examples=stories(
        [PLACE, KILL, PAY.but("kill", CHARGE), DEADLINE.but("kill", MAIL)],
        [PLACE_AND_PAY.but("kill", RESERVE), KILL, CANCEL.but("kill", REFUND)],
        [PLACE.but("away", RESERVE), DEADLINE],
        [PLACE, NEARLY, PAY_DECLINED.but("away", CHARGE, PAY)],
        [PLACE_AND_PAY.but("gone", RESERVE), DEADLINE],
    ),
    needs=[test_ships_a_paid_order],
    restarts=True,
    budget=ROOM,
)
async def test_outlasts_killed_workers(lab: Lab, story: list[Event]) -> None:
    await Customer(lab).play(story)


@check(
    task=4,
    points=3,
    examples=stories(
        [PLACE_AND_PAY.but("lost", CHARGE), MOVE_NOWHERE, DEADLINE.but("kill", RELEASE)]
    ),
    given={"story": STORIES},
    draws=10,
    needs=[test_ships_a_paid_order],
    restarts=True,
    budget=ROOM,
)
async def test_keeps_its_promises_in_drawn_stories(lab: Lab, story: list[Event]) -> None:
    await Customer(lab).play(story)


@check(
    task=4,
    points=1,
    examples=stories([PLACE, PAY_DECLINED, PAY, MOVE_NOWHERE]),
    replays=True,
    budget=ROOM,
)
async def test_replays_its_own_runs(lab: Lab, story: list[Event]) -> None:
    """The design is free, so no recorded history could fit every right answer."""
    await Customer(lab).play(story)
    await lab.replay()
