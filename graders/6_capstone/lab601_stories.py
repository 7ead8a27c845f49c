"""What can happen to an order, and how Hypothesis draws it."""

from dataclasses import dataclass, replace

from hypothesis import strategies as st

RESERVE, RELEASE = "stock.reserve", "stock.release"
CHARGE, REFUND = "payments.charge", "payments.refund"
SHIP, MAIL = "shipping.ship", "mail.send"
OUTAGE = 6
"""Failures in a row: more than any habitual limit on attempts."""
ABSENCES = {"away": 10 * 60, "gone": 25 * 3600}
"""Seconds with no worker. Unlike failures, they take as long under every retry policy."""

_ACTIONS = {
    "place": "An order is placed",
    "pay": "pay({!r})",
    "move": "change_address({!r})",
    "cancel": "cancel_order",
    "ask": "the query `status`",
    "later": "three hours pass",
    "nearly": "time passes until a minute before the deadline",
    "deadline": "the deadline comes",
    "kill": "the worker is killed",
}
_TROUBLES = {
    "down": f"{{call}} fails {OUTAGE} times",
    "lost": "{call} works but its reply is lost",
    "kill": "the worker is killed just after {call}",
    "slow": "{message} arrives during {call}",
    "away": "the worker dies during {call}, and is back 10 minutes later",
    "gone": "the worker dies during {call}, and is back 25 hours later",
}


@dataclass(frozen=True)
class Trouble:
    kind: str
    call: str
    message: "Event | None" = None

    def __str__(self) -> str:
        return _TROUBLES[self.kind].format(call=self.call, message=self.message)


@dataclass(frozen=True)
class Event:
    action: str
    value: str | None = None
    """A card or an address."""
    trouble: Trouble | None = None
    """What goes wrong if this event leads to that call."""
    in_stock: bool = True
    deliverable: bool = True

    def but(self, kind: str, call: str, message: "Event | None" = None) -> "Event":
        return replace(self, trouble=Trouble(kind, call, message))

    def __str__(self) -> str:
        text = _ACTIONS[self.action].format(self.value)
        if self.action == "place":
            if not self.in_stock:
                text += " for more vases than there are"
            if not self.deliverable:
                text += " to the address 'nowhere'"
            if self.value:
                text += f", together with pay({self.value!r})"
        return text


PLACE, PLACE_TOO_MANY = Event("place"), Event("place", in_stock=False)
PLACE_AND_PAY, PLACE_FOR_NOWHERE = Event("place", "visa"), Event("place", deliverable=False)
PAY, PAY_AGAIN, PAY_DECLINED = (Event("pay", card) for card in ("visa", "amex", "declined"))
MOVE, MOVE_NOWHERE = Event("move", "2 Quay Street"), Event("move", "nowhere")
CANCEL, NEARLY, DEADLINE, KILL = map(Event, ("cancel", "nearly", "deadline", "kill"))
ASK, LATER = Event("ask"), Event("later")
PLACE_AND_PAY_DECLINED = Event("place", "declined")

_MESSAGES = st.sampled_from([CANCEL, PAY_AGAIN, PAY_DECLINED, MOVE, MOVE_NOWHERE])


def _troubled(events: list[Event], *calls: str) -> st.SearchStrategy[Event]:
    """One of the events, with trouble at a call that it may lead to. Shrinks to no trouble."""
    event, call = st.sampled_from(events), st.sampled_from(calls)
    return st.one_of(
        event,
        st.builds(Event.but, event, st.sampled_from(["lost", "down", "kill"]), call),
        st.builds(Event.but, event, st.just("slow"), call, _MESSAGES),
    )


STORIES = st.builds(
    lambda first, middle, last: [first, *middle, last],
    _troubled([PLACE, PLACE_AND_PAY, PLACE_AND_PAY_DECLINED, PLACE_TOO_MANY], RESERVE, CHARGE),
    st.lists(
        _troubled([PAY, PAY_DECLINED], CHARGE)
        | st.sampled_from([NEARLY, KILL, MOVE, MOVE_NOWHERE]),
        max_size=3,
    ),
    _troubled([DEADLINE, CANCEL], MAIL, SHIP, REFUND, RELEASE),
)
