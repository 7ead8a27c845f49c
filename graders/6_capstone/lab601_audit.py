"""The rules of money, stock and mail, held against what the services saw of one order."""

import re
from typing import Any

from lab601_model import Model
from lab601_stories import CHARGE, MAIL, REFUND, RELEASE, RESERVE, SHIP

from durable_labs.judge import Call, Definition, Lab, Mention, Run, expect, fail, show
from durable_labs.services import mail, payments, shipping, stock

_OPERATIONS = (RESERVE, RELEASE, CHARGE, REFUND, SHIP, MAIL)
_BREACHES = {
    "charged-twice": (
        "The customer was charged a second time here.",
        "Charge one card at a time, stop once one works, and send a key that no retry changes.",
    ),
    "charged-without-stock": (
        "The card was charged while the order's items were not all reserved.",
        "Keep a card that comes early until the reservation has succeeded.",
    ),
    "late-card": (
        "This charged a card that came after the 24 hours were over.",
        "Decide whether a card is in time when it comes, not when its turn does.",
    ),
    "wrong-card": (
        "This charged a card other than the first good one that came.",
        "Keep every card that comes, and try them in that order.",
    ),
    "shipped-unpaid": (
        "The order was shipped while it was not fully paid and reserved.",
        "Ship only after the charge has succeeded, and undo nothing before it.",
    ),
    "duplicate-effect": (
        "The customer got a second email here.",
        "Send one email, with a key that no retry changes: an activity can run again from its top.",
    ),
    "mailed-too-soon": (
        "This email went out before the books matched its subject.",
        "Finish shipping, or refunding and releasing, and only then send the outcome.",
    ),
}
_PROMISES = {"late-card": 3, "wrong-card": 2, "duplicate-effect": 9, "mailed-too-soon": 9}
"""The other breaches are of promise 8."""
_KEPT = Mention(r"if |[\w.]+ = |.*\.(append|put|insert)", within="pay"), "`pay` keeps a card here."
_TAKEN = Mention(r"[\w.]+\.(pop|get_nowait|clear)\w*\("), "A card is taken out here."


class Audit:
    def __init__(self, lab: Lab, model: Model) -> None:
        self._lab, self._model, self._order = lab, model, model.order
        self._earlier_calls = set(lab.calls(MAIL))
        self._earlier_emails = len(lab.state(mail.Outbox).sent)
        self._breaches: list[tuple[str, Call, dict[str, Any]]] = []
        for operation in _OPERATIONS:
            # It holds no call. It is asked about each, just after that has taken effect.
            lab.hold(operation, after=True, when=self._watch)

    def calls(self, *operations: str) -> list[Call]:
        return list(filter(self._is_ours, self._lab.calls(*operations or _OPERATIONS)))

    def _is_ours(self, call: Call) -> bool:
        whose = call.arguments.get("order_id") or call.arguments.get("to")
        return (
            whose in (self._order["id"], self._order["email"]) and call not in self._earlier_calls
        )

    @property
    def _emails(self) -> list[str]:
        sent = self._lab.state(mail.Outbox).sent[self._earlier_emails :]
        return [email.subject for email in sent if email.to == self._order["email"]]

    @property
    def _books(self) -> dict[str, Any]:
        state, id = self._lab.state, self._order["id"]
        return {
            "stock reserved": dict(sorted(state(stock.Warehouse).reserved.get(id, {}).items())),
            "cents paid": state(payments.Ledger).paid(id),
            "shipped to": state(shipping.Depot).shipments.get(id),
        }

    def _due(self, stage: str) -> dict[str, Any]:
        return {
            "stock reserved": self._order["items"]
            if stage in ("unpaid", "paid", "shipped")
            else {},
            "cents paid": self._order["cents"] if stage in ("paid", "shipped") else 0,
            "shipped to": self._model.address if stage == "shipped" else None,
        }

    def _watch(self, call: Call) -> None:
        books, due = self._books, self._due("paid")
        reserved, paid = (books[name] == due[name] for name in ("stock reserved", "cents paid"))
        charges = [
            c for c in self._lab.state(payments.Ledger).charges if c.order_id == self._order["id"]
        ]
        shipped = call.arguments.get("subject") == "shipped"
        settled = (
            books["shipped to"] if shipped else not (books["stock reserved"] or books["cents paid"])
        )
        broken = {
            CHARGE: {
                "charged-twice": len(charges) > 1,
                "charged-without-stock": not reserved,
                "late-card": self._model.stage == "expired",
                "wrong-card": call.arguments.get("card") != self._model.card,
            },
            SHIP: {"shipped-unpaid": not (reserved and paid)},
            MAIL: {"duplicate-effect": len(self._emails) > 1, "mailed-too-soon": not settled},
        }.get(call.name, {})
        if self._is_ours(call):
            self._breaches += [(code, call, books) for code in broken if broken[code]]

    def expect_no_breach(self) -> None:
        for code, call, books in self._breaches:
            happened, fix = _BREACHES[code]
            entries = ", ".join(f"{name}: {value or 'none'}" for name, value in books.items())
            also = [_KEPT, _TAKEN] if code.endswith("-card") else []
            if code == "mailed-too-soon":
                undo = "refund" if books["cents paid"] else "release"
                also = [(Mention(rf"if [^\n]*:\n.*{undo}"), f"The {undo} depends on this.")]
                outcome = re.escape(repr(call.arguments.get("subject")))
                also.append((Mention(rf"if [^\n]*{outcome}"), "This outcome is singled out here."))
            number = _PROMISES.get(code, 8)
            fail(code, f"{happened}\n  {entries}", fix, at=call, also=also, promise=number)
        self._expect_own_keys()

    def _expect_own_keys(self) -> None:
        for call in self.calls(CHARGE, MAIL):
            key = call.arguments["key"]
            others = [it for it in self._lab.calls(call.name) if not self._is_ours(it)]
            expect(
                key is None or all(it.arguments["key"] != key for it in others),
                "key-reused",
                f"Another order gave {call.name} the same key, {show(key)}, so the service took "
                "this call for a repeat and did nothing.",
                "Build the key from something that only this order has, such as its ID.",
                at=call,
                promise=8 if call.name == CHARGE else 9,
            )

    def _expect_card_tried(self) -> None:
        card = self._model.card
        expect(
            any(call.arguments["card"] == card for call in self.calls(CHARGE)),
            "card-lost",
            f"The card {card!r} came in time, with the order unpaid, but it was never tried.",
            "Keep every card that comes, from the start on, and go on to the next after a refusal.",
            at=Definition("pay"),
            also=[_KEPT, (Mention(r"self\.\w*card\w* = "), "The cards are set here.")],
            promise=2,
        )

    def expect_books(self, run: Run) -> None:
        stage = self._model.stage
        due = self._due(stage)
        if stage == "paid" and self._books["stock reserved"] == due["stock reserved"]:
            self._expect_card_tried()
        for (name, found), code, operations, number in zip(
            self._books.items(),
            ("wrong-stock", "wrong-money", "wrong-shipment"),
            ((RESERVE, RELEASE), (CHARGE, REFUND), (SHIP,)),
            (1 if stage == "unpaid" else 8, 8, 6 if self._books["shipped to"] else 4),
            strict=True,
        ):
            # The call that should have made or undone the entry, if there was one.
            calls = self.calls(operations[0] if due[name] else operations[-1])
            expect(
                found == due[name],
                code,
                f"The order should be {stage} now, but its books say otherwise.\n"
                f"  {name}: {found or 'none'}, expected {due[name] or 'none'}",
                f"Follow the story through your code to {' and '.join(operations)}: "
                "is a call skipped, cut short, or given a wrong value or key?",
                at=calls[-1] if calls else run,
                promise=number,
            )

    def expect_emails(self, run: Run, subjects: list[str]) -> None:
        expect(
            self._emails == subjects,
            "wrong-emails",
            f"The customer's emails are {self._emails}, and should be {subjects}.",
            "End every order with one email: the outcome as its subject, and a key of its own.",
            at=next(reversed(self.calls(MAIL)), run),
            promise=9,
        )
