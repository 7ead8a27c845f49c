"""Lab 203. The worker is shut down, not killed.

Time cannot be skipped while a signal waits for a worker, so that payment comes just after the
timer and not before it. The next worker still wakes to both at once.
"""

from contextlib import suppress

import lab203_sandwich_shop as lab
from support import (
    Hold,
    activities,
    events,
    passing_worker,
    reached,
    recorded,
    replay,
    returning,
    sleep_until,
    start,
    timers,
    until,
    worker,
)
from temporalio.service import RPCError

ORDER = {"customer": "ada", "filling": "cheese"}
SANDWICH = {"customer": "ada", "name": "today's special"}
MAKE = returning("make_sandwich", SANDWICH)


async def order(env, **options):
    return await start(env, "SandwichWorkflow", ORDER, **options)


async def order_and_pay(env, paid):
    return await order(env, start_signal="payment", start_signal_args=[paid])


async def reach_the_till(env):
    """A run that waits for its payment, and the event that started that wait."""
    run = await order(env)
    [toasting] = events(await reached(run, "timer_started"), "timer_started")
    await sleep_until(env, toasting, 3)
    return run, events(await reached(run, "timer_started", 2), "timer_started")[1]


async def assert_handed_over(run, paid, waited=True):
    way, outcome = ("serve", "served") if paid else ("lend", "lent")
    assert await run.result() == outcome
    history = await run.fetch_history()
    assert activities(history) == [("make_sandwich", ORDER), (way, SANDWICH)]
    assert timers(history) == ([3, 10] if waited else [3])
    return history


async def answer_in_time(env, paid, after_seconds):
    """On a busy machine the timer can win the race. As in the grader, that run does not count."""
    for _ in range(10):
        run, wait = await reach_the_till(env)
        await sleep_until(env, wait, after_seconds)
        with suppress(RPCError):  # It has closed already.
            await run.signal("payment", paid)
        await run.result()
        if events(await run.fetch_history(), "timer_canceled"):
            return run
    raise AssertionError("the answer never ended the wait")


async def test_makes_the_sandwich_and_toasts_it(env):
    async with worker(env, lab, MAKE):
        history = await reached(await order(env), "timer_started")
    assert (activities(history), timers(history)) == ([("make_sandwich", ORDER)], [3])


async def test_acts_on_an_answer_at_once(env):
    async with worker(env, lab, MAKE):
        for paid, after_seconds in [(True, 1), (False, 1), (True, 9.9)]:
            await assert_handed_over(await answer_in_time(env, paid, after_seconds), paid)


async def test_lends_when_nobody_answers(env):
    async with worker(env, lab, MAKE):
        await assert_handed_over(await order(env), False)


async def test_keeps_an_answer_that_comes_early(env):
    making = Hold(MAKE)
    async with worker(env, lab, making.mock):
        run = await order(env)
        await until(lambda: making.held)
        await run.signal("payment", False)
        making.release()
        await assert_handed_over(run, False, waited=False)

        await assert_handed_over(await order_and_pay(env, True), True, waited=False)

        run = await order(env)
        await reached(run, "timer_started")
        await run.signal("payment", True)
        await assert_handed_over(run, True, waited=False)


async def test_counts_only_the_first_answer(env):
    for first in (True, False):
        handing_over = Hold(lab.serve if first else lab.lend)
        async with worker(env, lab, MAKE, handing_over.mock):
            run = await order_and_pay(env, first)
            await run.signal("payment", not first)
            [toasting] = events(await reached(run, "timer_started"), "timer_started")
            await run.signal("payment", not first)
            await sleep_until(env, toasting, 3)
            await until(lambda hold=handing_over: hold.held)
            await run.signal("payment", not first)
            handing_over.release()
            await assert_handed_over(run, first, waited=False)


async def test_ignores_a_payment_that_comes_late(env):
    lending = Hold(lab.lend)
    async with worker(env, lab, MAKE, lending.mock):
        run, wait = await reach_the_till(env)
        await sleep_until(env, wait, 10)
        await until(lambda: lending.held)
        await run.signal("payment", True)
        lending.release()
        await assert_handed_over(run, False)


async def test_honours_a_payment_made_while_the_worker_was_down(env):
    async with passing_worker(env, lab, MAKE):
        run, wait = await reach_the_till(env)
    await sleep_until(env, wait, 10)
    await reached(run, "timer_fired", 2)
    await run.signal("payment", True)
    async with worker(env, lab, MAKE):
        await assert_handed_over(run, True)


async def test_replays_recorded_and_own_runs(env):
    async with worker(env, lab, MAKE):
        run, _ = await reach_the_till(env)
        await run.signal("payment", True)
        history = await assert_handed_over(run, True)
    await replay(lab, *recorded(203), history)
