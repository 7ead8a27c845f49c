from lab601_customer import Customer
from lab601_retries import expect_patient_retries
from lab601_stories import (
    ASK,
    CANCEL,
    CHARGE,
    DEADLINE,
    KILL,
    LATER,
    MAIL,
    MOVE,
    MOVE_NOWHERE,
    NEARLY,
    PAY,
    PAY_AGAIN,
    PAY_DECLINED,
    PLACE,
    PLACE_AND_PAY,
    PLACE_AND_PAY_DECLINED,
    PLACE_FOR_NOWHERE,
    PLACE_TOO_MANY,
    REFUND,
    RELEASE,
    RESERVE,
    SHIP,
    STORIES,
    Event,
)

from durable_labs.judge import Budget, Failed, Lab, check, promise

ROOM = Budget(events=1500, runs=30)
"""For designs with many children."""


def stories(*each: list[Event]) -> list[dict[str, list[Event]]]:
    return [{"story": story} for story in each]


async def play_through_trouble(lab: Lab, story: list[Event]) -> None:
    """If it goes wrong, a timeout or a retry policy is the likeliest cause."""
    try:
        await Customer(lab).play(story)
    except Failed:
        expect_patient_retries(lab)
        raise


@check(
    task=1, points=2, examples=stories([PLACE, LATER, PAY]), budget=ROOM, promises=[1, 4, 8, 9, 11]
)
async def test_ships_a_paid_order(lab: Lab, story: list[Event]) -> None:
    await Customer(lab).play(story)


@check(
    task=1,
    points=1,
    examples=stories([PLACE, ASK, PAY.but("slow", CHARGE, ASK), ASK]),
    needs=[test_ships_a_paid_order],
    budget=ROOM,
    promises=[4, 7],
)
async def test_reports_its_status(lab: Lab, story: list[Event]) -> None:
    await Customer(lab).play(story)


@check(
    task=1,
    points=1,
    examples=stories([PLACE, PAY, DEADLINE]),
    needs=[test_ships_a_paid_order],
    budget=ROOM,
    promises=[8, 9],
)
async def test_keeps_two_orders_apart(lab: Lab, story: list[Event]) -> None:
    customers = Customer(lab, 1, "ada"), Customer(lab, 2, "bob")
    for event in story:
        for customer in customers:
            await customer.live(event)
    await Customer(lab, 3, "ada").play(story)


@check(
    task=2,
    points=3,
    examples=stories(
        [PLACE_TOO_MANY],
        [PLACE, NEARLY, PAY_DECLINED, ASK, DEADLINE],
        [PLACE, CANCEL],
        [PLACE, *[PAY_DECLINED] * 6, PAY, ASK, NEARLY, CANCEL],
        [PLACE_FOR_NOWHERE, PAY, DEADLINE],
    ),
    needs=[test_ships_a_paid_order],
    budget=ROOM,
    promises=[1, 2, 3, 4, 5, 7, 8, 9, 11],
)
async def test_unwinds_an_order_that_does_not_ship(lab: Lab, story: list[Event]) -> None:
    await Customer(lab).play(story)


@check(
    task=3,
    points=4,
    examples=stories(
        [PLACE_AND_PAY.but("slow", RESERVE, PAY_DECLINED), MOVE_NOWHERE, NEARLY, MOVE],
        [PLACE_AND_PAY.but("slow", RESERVE, PAY_AGAIN), CANCEL],
        [PLACE_AND_PAY_DECLINED.but("slow", RESERVE, PAY), DEADLINE.but("slow", MAIL, MOVE)],
        [PLACE_FOR_NOWHERE, PAY, DEADLINE.but("slow", REFUND, CANCEL)],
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
    promises=[2, 5, 6, 8, 9],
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
    promises=[8, 9, 10],
)
async def test_outlasts_failing_services(lab: Lab, story: list[Event]) -> None:
    await play_through_trouble(lab, story)
    expect_patient_retries(lab)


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
    promises=[3, 8, 9, 10, 11],
)
async def test_outlasts_killed_workers(lab: Lab, story: list[Event]) -> None:
    await play_through_trouble(lab, story)


@check(
    task=4,
    points=3,
    examples=stories(
        [PLACE_AND_PAY.but("lost", CHARGE), MOVE_NOWHERE, DEADLINE.but("kill", RELEASE)]
    ),
    given={"story": STORIES},
    draws=7,
    shrinks=4,
    needs=[test_ships_a_paid_order],
    restarts=True,
    budget=ROOM,
    promises=[2, 5, 6, 8, 9, 10],
)
async def test_keeps_its_promises_in_drawn_stories(lab: Lab, story: list[Event]) -> None:
    await play_through_trouble(lab, story)


@check(
    task=4,
    points=1,
    examples=stories([PLACE, PAY_DECLINED, PAY, MOVE_NOWHERE]),
    replays=True,
    budget=ROOM,
    promises=[2, 12],
)
async def test_replays_its_own_runs(lab: Lab, story: list[Event]) -> None:
    """The design is free, so no recorded history could fit every right answer."""
    await Customer(lab).play(story)
    with promise(12):
        await lab.replay()
