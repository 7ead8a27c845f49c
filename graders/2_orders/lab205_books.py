"""What labs 205 and 206 share: an order's steps, their compensations, and its books."""

from itertools import zip_longest
from typing import Any

from lab20x_options import raised_at

from durable_labs.judge import (
    ACTIVITIES,
    Lab,
    Mention,
    Option,
    Run,
    Target,
    activity,
    chain,
    expect,
    expect_steps,
    fail,
    show,
    show_failure,
)
from durable_labs.services import payments, shipping, stock

ORDER: dict[str, Any] = {
    "id": "order-1",
    "item": "teapot",
    "quantity": 2,
    "card": "visa",
    "cents": 4200,
    "address": "1 Mill Lane",
}
UNDO = {
    "reserve_stock": "release_stock",
    "charge_card": "refund_card",
    "ship_order": "cancel_shipment",
}
STEPS = list(UNDO)
SERVICE: dict[str, Target] = {
    "reserve_stock": stock.reserve,
    "release_stock": stock.release,
    "charge_card": payments.charge,
    "refund_card": payments.refund,
    "ship_order": shipping.ship,
    "cancel_shipment": shipping.cancel,
}
UNDO_LIST = [
    (Mention(r"[\w.]+\.(append|appendleft|insert)\("), "A step is noted for undoing here."),
    (Mention(r"del |[\w.]+\.(pop|remove|clear)\("), "One is taken off the list here."),
]


def order_of(run: Run) -> dict[str, Any]:
    return dict(run.history.workflow.args[0])


def there_and_back(last: str) -> list[str]:
    """The activities of an order that is given up at this step."""
    begun = STEPS[: STEPS.index(last) + 1]
    return begun + [UNDO[step] for step in reversed(begun)]


def expect_activities(run: Run, expected: list[str]) -> None:
    _expect_undoing(run, expected)
    expect_steps(run, *(activity(name, order_of(run)) for name in expected), among=ACTIVITIES)


def _expect_undoing(run: Run, expected: list[str]) -> None:
    """Where the first activity that differs is a compensation, say what is wrong with it."""
    steps, names = run.history.activities, run.history.activity_names
    table = f"  expected  {', '.join(expected) or 'none'}\n  ran       {', '.join(names) or 'none'}"
    for step, name in zip_longest(steps, expected):
        if step and step.name == name:
            continue
        if name in UNDO or (step and step.name in UNDO) or run.history.of("local activity"):
            return
        if name and name not in names:
            code = "not-undone"
            happened = f"`{name}` never ran, though its step was begun and may have taken effect."
            fix = "Undo every step that was begun, whether or not it was seen to succeed."
        elif step and name and step.name in expected:
            code = "undo-order"
            happened = f"`{step.name}` ran before `{name}`, while a later step still rested on it."
            fix = "Undo the newest step first."
        else:
            code, happened = (
                "needless-undo",
                f"`{(step or run.place).name}` should not have run here.",
            )
            fix = "Undo only an order that is given up, and only the steps it began, once each."
        at, also = (run, UNDO_LIST) if code == "not-undone" else (step or run, [])
        fail(code, f"{happened}\n{table}", fix, at=at, also=also)


def expect_charged_once(lab: Lab, run: Run) -> None:
    id, charges = order_of(run)["id"], lab.state(payments.Ledger).charges
    if len([charge for charge in charges if charge.order_id == id]) > 1:
        keys = [show(charge.key, 40) for charge in charges if charge.key is not None]
        sent = f"the keys {' and '.join(keys[:2])}" if keys[1:] else "no key"
        fail(
            "charged-twice",
            f"The card was charged more than once, with {sent}.\n"
            "An attempt took the money, Temporal never heard of it, and the retry took it again.",
            "Let the bank recognise a repeat: send an idempotency key that no retry changes.",
            at=lab.calls(payments.charge)[-1],
        )


def expect_books(lab: Lab, run: Run, *, shipped: bool) -> None:
    expect_charged_once(lab, run)
    order = order_of(run)
    id = order["id"]
    books = [
        ("reserve_stock", "stock held", lab.state(stock.Warehouse).reserved.get(id)),
        ("charge_card", "cents paid", lab.state(payments.Ledger).paid(id) or None),
        ("ship_order", "shipment", lab.state(shipping.Depot).shipments.get(id)),
    ]
    due = [{order["item"]: order["quantity"]}, order["cents"], order["address"]]
    for (step, what, found), value in zip(books, due, strict=True):
        name, value = (step, value) if shipped else (UNDO[step], None)
        expect(
            found == value,
            "books-unbalanced",
            f"{id} was {'shipped' if shipped else 'given up'}, but the books do not balance.\n"
            f"  {what}: {found or 'none'}, expected {value or 'none'}",
            f"See that `{name}` makes its call for this very order, and lets errors out.",
            at=next(reversed(lab.calls(SERVICE[name]) or lab.calls(name)), run),
        )


async def expect_given_up(lab: Lab, run: Run, step: str) -> None:
    await run.closed()
    expect_no_undo_failed(lab, run)
    expect_activities(run, there_and_back(step))


def expect_cause(run: Run, step: str, error: str) -> None:
    end = run.history.workflow
    expect(
        end.status == "failed",
        "failure-hidden",
        f"`{step}` failed, but the workflow ended as {end.status}, so its caller sees no error.",
        "Once all is undone, let the error go on.",
        at=run,
    )
    causes = [
        "timeout" if link.HasField("timeout_failure_info") else link.application_failure_info.type
        for link in chain(end.failure)
    ]
    expect(
        error in causes,
        "cause-lost",
        f"The workflow failed with '{show_failure(end.failure)}', which hides the step's {error}.",
        "Raise the error that you caught, or make it the cause of your own.",
        at=run,
    )


def expect_no_undo_failed(lab: Lab, run: Run) -> None:
    """The cause of most undoing that stops halfway."""
    for step in run.history.activities:
        if step.name in UNDO or step.status not in ("failed", "timed out") or not step.failure:
            continue
        error = step.failure.application_failure_info
        if error.non_retryable:
            why, place = "It raised that error as non-retryable.", raised_at(lab, step)
        elif error.type in step.retry_policy.non_retryable_error_types:
            why, place = f"Its `non_retryable_error_types` lists {error.type}.", None
        else:
            continue
        fail(
            "gives-up",
            f"`{step.name}` was given up, and so its step was never undone:\n"
            f"  {show_failure(step.failure)}\n{why}",
            "An outage can clear. Make no error of a compensation permanent.",
            at=place or Option(step, "non_retryable_error_types"),
        )


def expect_undos_never_give_up(run: Run) -> None:
    for step in run.history.activities:
        expect(
            step.name in UNDO
            or not (step.retry_policy.maximum_attempts or step.timeouts.schedule_to_close),
            "gives-up",
            f"`{step.name}` is retried only up to a limit. In a longer outage, the customer's "
            "money or the stock would stay where it is for ever.",
            "Give compensations no `maximum_attempts`, and no `schedule_to_close_timeout`.",
            at=step,
        )
