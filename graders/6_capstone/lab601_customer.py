"""Play a story against one order, and compare what happens with the model."""

from collections.abc import Iterable
from typing import Any

from lab601_audit import Audit
from lab601_model import Model
from lab601_stories import ABSENCES, CHARGE, DEADLINE, OUTAGE, RESERVE, Event, Trouble
from temporalio.client import WorkflowUpdateFailedError, WorkflowUpdateHandle

from durable_labs.judge import (
    Call,
    Definition,
    Lab,
    Mention,
    Rule,
    Run,
    Step,
    expect,
    shorten,
    show,
    show_duration,
)

MINUTE, HOUR = 60, 3600
EARLY, LATE = 1, 5 * MINUTE
"""A call's time is read from another clock than a timer's, so a second is forgiven."""
REFUSALS = "declined, out of stock, undeliverable"
"""Words in the message of an error that is no refusal."""
DECIDED_BY = {"out_of_stock": 1, "expired": 3, "shipped": 4, "undeliverable": 4, "cancelled": 5}
"""The promise that gives each outcome."""


class Customer:
    run: Run

    def __init__(self, lab: Lab, number: int = 1, name: str = "ada") -> None:
        self._lab, self._number = lab, number
        order: dict[str, Any] = {
            "id": f"order-{number}",
            "items": {"mug": 4, "teapot": 1},
            "cents": 4200,
            "email": f"{name}@example.com",
            "address": "1 Mill Lane",
        }
        self._model = Model(order, order["address"])
        self._audit = Audit(lab, self._model)
        self._update: tuple[WorkflowUpdateHandle[Any], bool, bool] | None = None

    async def play(self, story: Iterable[Event]) -> None:
        """Every story runs to the order's end. Events that would come after it are left out."""
        for event in *story, DEADLINE:
            await self.live(event)

    async def live(self, event: Event) -> None:
        model = self._model
        if not model.waiting:
            return
        self._tell(event)
        rule = event.trouble and self._plant(event.trouble)
        await self._cause(event)
        await self.run.quiet()
        if rule and event.trouble:
            if rule.held and event.trouble.kind in ABSENCES:
                await self._stay_away(event.trouble)
            elif rule.held:
                await self._interrupt(event.trouble, rule)
            rule.release()
            await self.run.quiet()
            if model.stage == "expired" and self.run.history.open:
                await self._lab.sleep(LATE)  # A deadline that passed meanwhile has its leeway too.
        await self._expect_update_answered()
        self._audit.expect_no_breach()

        # Retries take time. So close to the deadline, either side of it would be right.
        timed = model.stage == "unpaid" or (model.stage == "paid" and self._charges)
        if timed and self._lab.now > self._deadline - MINUTE / 2:
            await self.live(DEADLINE)
        else:
            await self._expect_model()

    def _tell(self, what: object) -> None:
        self._lab.story.append(f"order {self._number}: {what}" if self._number > 1 else what)

    @property
    def _charges(self) -> list[Call]:
        return [call for call in self._audit.calls(CHARGE) if call.took_effect]

    @property
    def _deadline(self) -> float:
        if self._model.stage == "paid":
            return self._charges[0].time + HOUR
        return self.run.histories[0].workflow.began + 24 * HOUR

    @property
    def _last_timer(self) -> Step | None:
        fired = [t for h in self._lab.histories for t in h.timers if t.status == "fired"]
        return max(fired, key=lambda timer: timer.end_time, default=None)

    def _plant(self, trouble: Trouble) -> Rule:
        def strikes(call: Call) -> bool:
            # Items may be reserved in any order, or all at once. Every order has mugs.
            if call.name == RESERVE and call.arguments["item"] != "mug":
                return False
            if not rule.calls:
                self._tell(trouble)
            return True

        lab, call = self._lab, trouble.call
        if trouble.kind == "down":
            rule = lab.fail_by("misleading", call, times=OUTAGE, when=strikes, like=REFUSALS)
        elif trouble.kind == "lost":
            rule = lab.lose_reply(call, when=strikes)
        elif trouble.kind in ABSENCES:
            rule = lab.hold(call, when=strikes)
        else:
            rule = lab.hold(call, times=1, after=trouble.kind == "kill", when=strikes)
        return rule

    async def _cause(self, event: Event) -> None:
        lab, model = self._lab, self._model
        if event.action == "deadline":
            await self._reach_deadline()
            return
        model.apply(event)
        match event.action:
            case "place":
                if not event.in_stock:
                    model.order["items"]["vase"] = 101
                if not event.deliverable:
                    model.order["address"] = model.address = "nowhere"
                pay = {"start_signal": "pay", "start_signal_args": [event.value]}
                self.run = await lab.start(
                    "FulfilmentWorkflow",
                    model.order,
                    id=f"fulfilment-{self._number}",
                    **pay if event.value else {},
                )
            case "pay":
                await self.run.signal("pay", event.value)
            case "cancel":
                await self.run.signal("cancel_order")
            case "move":
                update = await self.run.start_update("change_address", event.value)
                self._update = update, model.waiting, model.with_carrier
            case "ask":
                await self._expect_status()
            case "later":
                await lab.sleep(3 * HOUR)
            case "nearly":
                await lab.sleep_until(self._deadline - MINUTE)
            case "kill":
                await lab.worker.crash()

    async def _reach_deadline(self) -> None:
        deadline, now, before = self._deadline, self._lab.now, len(self._audit.calls())
        what = "an hour after the charge" if self._model.card else "24 hours after the start"
        self._model.apply(DEADLINE)
        await self._lab.until(
            lambda: self._audit.calls()[before:] or not self.run.history.open,
            f"the order to move on {what}",
            at=self.run,
        )
        for call in self._audit.calls()[before : before + 1]:
            off = call.time - deadline
            expect(
                -EARLY < off < max(0, now - deadline) + LATE,
                "deadline-missed",
                f"The order should move on {what}, but did so "
                f"{show_duration(round(abs(off)))} too {'late' if off > 0 else 'early'}.",
                "Fix each deadline once, from the moment that the lesson names, and wait for it.",
                at=self._last_timer or call,
                also=[(Mention(r"[\w.]*(deadline|due|expir)\w* = "), "A deadline is set here.")],
                promise=11,
            )

    async def _stay_away(self, trouble: Trouble) -> None:
        """The message comes once the worker is back, while the call is being tried again."""
        await self._lab.worker.stop()
        await self._lab.sleep(ABSENCES[trouble.kind])
        await self._lab.worker.start()
        await self.run.quiet()
        if self._model.stage == "unpaid" and self._lab.now > self._deadline:
            self._model.apply(DEADLINE)
        if trouble.message and self.run.history.open:
            self._tell(f"{trouble.message} arrives during the retry")
            await self._cause(trouble.message)
            await self._lab.settle()

    async def _interrupt(self, trouble: Trouble, rule: Rule) -> None:
        if self.run.history.open:
            await self._cause(trouble.message or Event("kill"))
            await self._lab.settle()
        self._audit.expect_no_breach()
        if not self.run.history.open and rule.held:
            self.run.require_no_failure()
        expect(
            self.run.history.open or not rule.held,
            "left-unfinished",
            f"The workflow ended while its call to {trouble.call} was still under way. "
            "That call can still take effect, or fail with nothing to retry it.",
            "Wait for every activity and child that you start, even when another has failed.",
            at=self.run,
            promise=9,
        )

    async def _expect_update_answered(self) -> None:
        if self._update is None:
            return
        (update, in_time, too_late), self._update = self._update, None
        try:
            await self.run.update_result(update)
        except WorkflowUpdateFailedError as error:
            expect(
                not in_time,
                "update-failed",
                f"Shipping had not begun, but change_address failed: {shorten(str(error.cause))}",
                at=Definition("change_address"),
                also=[
                    (
                        Mention(r"if [^\n]*:\n\s*raise (?!error)\w"),
                        "A request is refused on this test.",
                    )
                ],
                promise=6,
            )
        else:
            expect(
                not too_late,
                "late-update-accepted",
                "change_address succeeded, though the carrier had already been given the old one.",
                "Refuse the update from the moment that shipping begins, not when it has ended.",
                at=Definition("change_address"),
                also=[
                    (
                        Mention(r"if [^\n]*:\n\s*raise (?!error)\w"),
                        "A request is refused on this test.",
                    )
                ],
                promise=6,
            )

    async def _expect_status(self) -> None:
        status, stage = await self.run.query("status"), self._model.stage
        # A card is on its way to the bank. Until it is charged, any other word will do.
        charging = stage == "paid" and not self._charges
        expect(
            status != "paid" if charging else status == stage,
            "wrong-status",
            "The query `status` gave 'paid' while the charge could still be refused."
            if charging
            else f"The query `status` gave {show(status)}, not {stage!r}.",
            "An order is paid once a charge has succeeded, and not before.",
            at=Definition("status"),
            also=[(Mention(r"self\.(\w*paid = True|\w+ = 'paid')"), "It is marked as paid here.")],
            promise=7,
        )

    async def _expect_model(self) -> None:
        run, model = self.run, self._model
        if not run.history.open:
            run.require_no_failure()
        outcome = run.history.workflow.result
        if model.waiting:
            expect(
                run.history.open,
                "ended-early",
                f"The order should still be {model.stage}, but it ended as {show(outcome)}.",
                "Check when this wait ends: its condition, and where its deadline is counted from.",
                at=self._last_timer or run,
                promise=4 if self._charges else 3,
            )
            self._audit.expect_books(run)
            self._audit.expect_emails(run, [])
            return
        expect(
            not run.history.open,
            "went-on",
            f"The order should have ended as {model.stage!r}, but the workflow waits here.",
            "Make every wait end when the order does.",
            at=run,
            promise=DECIDED_BY[model.stage],
        )
        self._audit.expect_books(run)
        expect(
            outcome in [model.stage, *model.also],
            "wrong-outcome",
            f"The workflow returned {show(outcome)}, not {model.stage!r}.",
            "Decide the outcome once, from what happened first, and keep to it.",
            at=run,
            promise=5 if outcome == "cancelled" else DECIDED_BY[model.stage],
        )
        self._audit.expect_emails(run, [outcome])
