from itertools import pairwise
from typing import Any

from lab205_books import (
    ORDER,
    SERVICE,
    STEPS,
    expect_activities,
    expect_books,
    expect_cause,
    expect_given_up,
    expect_undos_never_give_up,
    there_and_back,
)

from durable_labs.judge import (
    COMMANDS,
    Lab,
    Mention,
    Run,
    Step,
    check,
    expect,
    fail,
    promise,
    recording,
    replay_check,
)

PACKING = 30 * 60


async def start(lab: Lab, card: str = "visa", address: str = "1 Mill Lane", **options: Any) -> Run:
    order = ORDER | {"card": card, "address": address}
    return await lab.start("CancellableOrderWorkflow", order, **options)


async def start_packing(lab: Lab) -> Run:
    run = await start(lab)
    await run.parked()
    expect_activities(run, STEPS[:2])
    return run


class Paused:
    """Keeps an activity's service call from taking effect, so that a message can overtake it."""

    def __init__(self, lab: Lab, name: str) -> None:
        self.lab, self.name = lab, name
        self.rule = lab.hold(SERVICE[name])

    async def reached(self) -> None:
        await self.lab.until(lambda: self.rule.held, f"`{self.name}` to call its service")

    async def resume(self, run: Run) -> None:
        await run.quiet()
        if self.name not in STEPS:
            expect_no_undo_cancelled(run)
        for step, later in pairwise(run.history.activities):
            expect(
                step.name != self.name,
                "step-abandoned",
                f"`{later.name}` began while `{step.name}` was still running. To stop waiting for "
                "an activity does not stop it: it can still take effect, after its compensation.",
                "Wait for a running activity to end, and only then undo.",
                at=step,
            )
        expect(
            run.history.open,
            "left-unfinished",
            f"The workflow ended while `{self.name}` was still running. Nothing will retry it, "
            "and nothing that should follow it will run.",
            "A shield keeps a task going, but does not wait for it. Wait for it before you end.",
            at=run,
            also=[(Mention(r"await [\w.]*shield\("), "A cancellation ends this wait at once.")],
        )
        self.rule.release()


def asked_to_stop(run: Run) -> list[Step]:
    requests = [e.activity_task_cancel_requested_event_attributes for e in run.history.events]
    cancelled = {request.scheduled_event_id for request in requests}
    return [step for step in run.history.activities if step.event_id in cancelled]


def expect_cancellation_noticed(run: Run) -> None:
    """A run that was cancelled during a step did not carry on as if nothing had happened."""
    history = run.history
    forward = [step for step in history.activities if step.name in STEPS]
    for request in history.of("cancel request"):
        begun = [
            it for it in history.steps if it.kind in COMMANDS and it.event_id < request.event_id
        ]
        if not begun or (step := begun[-1]) not in forward:
            continue
        later = [it for it in (*forward, *history.timers) if it.event_id > request.event_id]
        why = (
            "Under WAIT_CANCELLATION_COMPLETED as its `cancellation_type`, an activity that "
            "completes anyway gives its result, and nothing is raised."
            if step in asked_to_stop(run) and step.status == "completed"
            else "A cancellation is raised only once, so one that is caught and dropped is gone."
        )
        expect(
            not later and history.workflow.result != "shipped",
            "cancellation-swallowed",
            f"The workflow was cancelled during `{step.name}`, and then carried on.\n{why}",
            "Once the step has ended, raise the cancellation that came meanwhile.",
            at=step,
        )


def expect_no_undo_cancelled(run: Run) -> None:
    for step in asked_to_stop(run):
        expect(
            step.name in STEPS,
            "undo-cancelled",
            f"The workflow's cancellation was passed on to `{step.name}`. "
            "If that attempt fails now, it is never retried.",
            "Shield the undoing, wherever it is called from.",
            promise=5,
            at=step,
        )


async def expect_undone(lab: Lab, run: Run, last: str | None, *, packing: bool) -> None:
    """`last` is the last step that began, and `packing` whether the timer had been set."""
    await run.quiet()
    expect_cancellation_noticed(run)
    if not packing and run.history.timers:
        happened = "The order had already been stopped, but the workflow still set this timer."
        fix = "Before each step and each wait, see whether the order is still wanted."
        fail("went-on", happened, fix, at=run.history.timers[0])
    expect(
        not run.history.open,
        "went-on",
        "The order has been stopped, but the workflow goes on waiting here.",
        "Make the wait end as soon as the order is no longer wanted.",
        at=run,
    )
    if run.history.workflow.status == "failed" and not run.history.of("cancel request"):
        run.require_no_failure()
    expect_activities(run, there_and_back(last) if last else [])
    expect_undos_never_give_up(run)
    expect_books(lab, run, shipped=False)


def expect_status_cancelled(run: Run) -> None:
    status = run.history.workflow.status
    awaited = Mention(r"await [\w.]+$"), "If this task fails, its error is raised here."
    expect(
        status == "cancelled",
        "wrong-status",
        f"The workflow was cancelled, but it ended as {status}.\n"
        "It ends as Cancelled only if the cancellation comes out of its main method.",
        "After cleaning up, raise the cancellation again, and let no other error replace it.",
        at=run,
        also=[awaited] if status == "failed" else [],
        promise=6,
    )


async def expect_failed(lab: Lab, run: Run, step: str, error: str) -> None:
    await expect_given_up(lab, run, step)
    expect_undos_never_give_up(run)
    expect_cause(run, step, error)
    expect_books(lab, run, shipped=False)


async def expect_shipped(lab: Lab, run: Run) -> None:
    await run.result()
    expect_activities(run, STEPS)
    await run.returns("shipped")
    expect_books(lab, run, shipped=True)


@check(task=1, points=1, promises=[1])
async def test_ships_after_half_an_hour_of_packing(lab: Lab) -> None:
    lab.lose_reply(SERVICE["charge_card"])
    run = await start(lab)
    await expect_shipped(lab, run)

    timers, (_, charge, ship) = run.history.timers, run.history.activities
    expect(
        [timer.duration for timer in timers] == [PACKING],
        "wrong-timer",
        f"Packing is one timer of 30m, but it set {', '.join(t.name for t in timers) or 'none'}.",
        "Wait once, for PACKING or until the signal comes.",
        at=timers[-1] if timers else run,
    )
    expect(
        charge.ended_before(timers[0])
        and (timers[0].end_event_id or ship.event_id) < ship.event_id,
        "wrong-timer",
        "This timer did not run between the end of `charge_card` and the start of `ship_order`.",
        "Charge, then wait, then ship.",
        at=timers[0],
    )


@check(
    task=1,
    points=1,
    promises=[2],
    examples=[{"signal_during": at} for at in ("packing", "the start", *STEPS)],
    needs=[test_ships_after_half_an_hour_of_packing],
)
async def test_the_signal_stops_an_order_until_it_ships(lab: Lab, signal_during: str) -> None:
    if signal_during == "the start":
        run = await start(lab, start_signal="cancel_order")
        await expect_undone(lab, run, None, packing=False)
    elif signal_during == "packing":
        run = await start_packing(lab)
        await lab.sleep(PACKING - 60)
        await run.signal("cancel_order")
        await expect_undone(lab, run, "charge_card", packing=True)
    else:
        step, run = Paused(lab, signal_during), await start(lab)
        await step.reached()
        for _ in range(2):
            await run.signal("cancel_order")
        await step.resume(run)
        if signal_during == "ship_order":
            return await expect_shipped(lab, run)
        await expect_undone(lab, run, signal_during, packing=False)
    return await run.returns("cancelled")


@check(
    task=1,
    points=1,
    promises=[2],
    needs=[test_the_signal_stops_an_order_until_it_ships],
    restarts=True,
    examples=[{"signal_with": "the end of packing"}, {"signal_with": "a failing shipment"}],
)
async def test_the_signal_counts_by_when_it_came(lab: Lab, signal_with: str) -> None:
    if signal_with == "the end of packing":
        run = await start_packing(lab)
        await lab.worker.stop()
        await run.signal("cancel_order")
        await lab.sleep(PACKING + 1)
        await lab.worker.start()
        await run.quiet()
        for step in run.history.of("activity", "ship_order"):
            fail(
                "went-on",
                "The signal came during packing, but no worker ran until the timer had fired too.\n"
                "The workflow woke to both at once, and shipped the order.",
                "However the wait ended, look at the flag before you ship.",
                at=step,
                also=[(run.history.timers[0], "The wait is here.")],
            )
        await expect_undone(lab, run, "charge_card", packing=True)
        await run.returns("cancelled")
    else:
        shipment, run = Paused(lab, "ship_order"), await start(lab, address="nowhere")
        await shipment.reached()
        await run.signal("cancel_order")
        await shipment.resume(run)
        await expect_failed(lab, run, "ship_order", "Undeliverable")


@check(task=2, points=1, promises=[4], restarts=True)
async def test_a_cancellation_during_packing_undoes_the_order(lab: Lab) -> None:
    run = await start_packing(lab)
    await lab.worker.stop()
    await run.cancel()
    await lab.worker.start()

    await expect_undone(lab, run, "charge_card", packing=True)
    expect_status_cancelled(run)


@check(
    task=2,
    points=3,
    promises=[4],
    examples=[
        {"cancelled_during": "charge_card", "card": "visa"},
        {"cancelled_during": "reserve_stock", "card": "visa"},
        {"cancelled_during": "ship_order", "card": "visa"},
        {"cancelled_during": "charge_card", "card": "declined"},
    ],
    needs=[test_a_cancellation_during_packing_undoes_the_order],
)
async def test_a_cancellation_waits_for_the_running_step(
    lab: Lab, cancelled_during: str, card: str
) -> None:
    step, run = Paused(lab, cancelled_during), await start(lab, card)
    await step.reached()
    if cancelled_during == "reserve_stock":  # A signal must not take the cancellation's place.
        await run.signal("cancel_order")
        await lab.settle()
    await run.cancel()
    await step.resume(run)

    await expect_undone(lab, run, cancelled_during, packing=cancelled_during == "ship_order")
    expect_status_cancelled(run)


@check(
    task=3,
    points=1,
    promises=[3, 5, 6],
    examples=[
        {"undoing_after": "the signal", "cancelled_during": "refund_card"},
        {"undoing_after": "the signal", "cancelled_during": "release_stock"},
        {"undoing_after": "a failed shipment", "cancelled_during": "cancel_shipment"},
        {"undoing_after": "a declined card", "cancelled_during": None},
    ],
    needs=[test_a_cancellation_during_packing_undoes_the_order],
)
async def test_the_undoing_always_runs_to_its_end(
    lab: Lab, undoing_after: str, cancelled_during: str | None
) -> None:
    if cancelled_during is None:
        with promise(3):
            await expect_failed(lab, await start(lab, "declined"), "charge_card", "CardDeclined")
        return
    undo = Paused(lab, cancelled_during)
    if undoing_after == "the signal":
        run, last = await start_packing(lab), "charge_card"
        await run.signal("cancel_order")
    else:
        run, last = await start(lab, address="nowhere"), "ship_order"
    await undo.reached()
    await run.cancel()
    await undo.resume(run)

    await expect_undone(lab, run, last, packing=True)
    expect_status_cancelled(run)


@check(
    task=3,
    points=1,
    promises=[4],
    examples=[{"together_with": it} for it in ("the signal", "the end of `charge_card`")],
    needs=[test_a_cancellation_waits_for_the_running_step, test_the_undoing_always_runs_to_its_end],
    races=True,
)
async def test_a_cancellation_counts_whatever_comes_with_it(lab: Lab, together_with: str) -> None:
    if together_with == "the signal":
        run = await start_packing(lab)
        async with lab.one_task():
            await run.signal("cancel_order")
            await run.cancel()
    else:
        charge, run = Paused(lab, "charge_card"), await start(lab)
        await charge.reached()
        async with lab.one_task():
            charge.rule.release()
            await lab.settle()
            await run.cancel()

    await expect_undone(lab, run, "charge_card", packing=together_with == "the signal")
    expect_status_cancelled(run)


@replay_check(task=3, points=1, promises=[1, 2, 4])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    run = await start_packing(lab)
    await run.cancel()
    await run.closed()


@recording("shipped")
async def shipped(lab: Lab) -> Run:
    run = await start(lab)
    await run.result()
    return run


@recording("signal_during_charge")
async def signal_during_charge(lab: Lab) -> Run:
    step, run = Paused(lab, "charge_card"), await start(lab)
    await step.reached()
    await run.signal("cancel_order")
    await step.resume(run)
    await run.result()
    return run
