import math

from lab20x_options import expect_timeouts, raised_at
from temporalio.exceptions import ApplicationError

from durable_labs.judge import (
    Definition,
    Lab,
    Option,
    Run,
    Step,
    activity,
    chain,
    check,
    expect,
    expect_steps,
    fail,
    recording,
    replay_check,
    show_duration,
    show_failure,
)
from durable_labs.services import Unavailable, payments

PAYMENT = {"order_id": "order-1", "card": "visa", "cents": 1250}
LIKE_ORDERS = ["north-2031-order-000001", "north-2031-order-000002", "south-2031-order-000001"]
"""No part of an ID tells all of these apart."""


async def pay(lab: Lab, **changes: object) -> Run:
    payment = PAYMENT | changes
    run = await lab.start("PaymentWorkflow", payment, id=f"pay-{payment['order_id']}")
    await lab.settle()
    if not run.history.activities:
        expect_steps(run, activity("charge_card"))
    return run


def expect_errors_reach_temporal(lab: Lab) -> None:
    calls = lab.calls(payments.charge)
    for attempt in lab.calls("charge_card"):
        own = [call for call in calls if call.attempt == attempt.attempt]
        expect(
            len(own) <= 1,
            "own-retry-loop",
            f"One attempt of `charge_card` called the bank {len(own)} times.\n"
            "Retries made inside an activity are hidden from the server, and lost in a crash.",
            "Call the bank once, and leave retrying to the retry policy.",
            at=own[-1] if own else None,
            promise=1,
        )
        expect(
            not attempt.took_effect or all(call.took_effect for call in own),
            "error-swallowed",
            "The call to the bank raised, but `charge_card` returned as if all were well.\n"
            "Temporal saw a success, so the retry policy never applied.",
            "Let the error out of the activity.",
            promise=1,
            at=own[-1] if own else None,
        )


async def expect_paid_once(lab: Lab, run: Run) -> None:
    result, payment = await run.result(), run.history.workflow.args[0]
    expect_errors_reach_temporal(lab)
    order = payment["order_id"]
    charges = [c for c in lab.state(payments.Ledger).charges if c.order_id == order]
    calls = [c for c in lab.calls(payments.charge) if c.made_in.run_id == run.history.run_id]
    expect(
        calls,
        "not-charged",
        f"The workflow returned {result!r}, but the bank never heard of {order}.",
        "Await `payments.charge` in the activity.",
        at=Definition("charge_card"),
    )
    sent = {name: calls[-1].arguments[name] for name in payment}
    expect(
        sent == payment,
        "wrong-charge",
        f"The bank was asked for {sent}, not {payment}.",
        "Pass the payment's own order ID, card and amount.",
        at=calls[-1],
    )
    expect(
        charges,
        "key-reused",
        f"{order} was never charged: its key, {calls[-1].arguments['key']!r}, had been used for "
        "another order, so the bank took it for a repeat.",
        "Make the key differ from one order to the next.",
        promise=2,
        at=calls[-1],
    )
    expect(
        len(charges) == 1,
        "charged-twice",
        f"{order} was charged {len(charges)} times. The first charge went through, but Temporal "
        "never heard so, and ran the activity again.\n"
        f"The keys were {', '.join(repr(charge.key) for charge in charges)}.",
        "Pass an idempotency key that is the same in every attempt, on any worker.",
        promise=2,
        at=calls[-1],
    )
    await run.returns(charges[0].id)
    expect_steps(run, activity("charge_card", payment))


@check(task=1, points=1, promises=[1])
async def test_charges_each_order(lab: Lab) -> None:
    await expect_paid_once(lab, await pay(lab, card="amex", cents=1))


@check(
    task=1,
    points=2,
    promises=[2],
    needs=[test_charges_each_order],
    examples=[{"lost": "the bank's reply"}, {"lost": "the worker"}],
    restarts=True,
)
async def test_never_charges_twice(lab: Lab, lost: str) -> None:
    if lost == "the worker":
        lab.hold(payments.charge, times=1, after=True)
        run = await pay(lab)
        await lab.worker.crash()
    else:
        lab.lose_reply(payments.charge)
        run = await pay(lab)

    await expect_paid_once(lab, run)
    if lost == "the bank's reply":
        for order_id in LIKE_ORDERS:
            await expect_paid_once(lab, await pay(lab, order_id=order_id))


@check(
    task=2,
    points=2,
    promises=[3],
    needs=[test_charges_each_order],
    examples=[{"outages": 4}, {"outages": 5}],
)
async def test_backs_off_for_five_attempts(lab: Lab, outages: int) -> None:
    lab.fail_by("plain", payments.charge, times=outages - 3)
    lab.fail_by("chained", payments.charge, times=1)
    lab.fail_by("misleading", payments.charge, times=1, like="declined (not CardDeclined)")
    lab.fail(payments.charge, ApplicationError("no route to the bank", type="ConnectionError"))
    run = await pay(lab)
    await run.closed()
    expect_errors_reach_temporal(lab)
    [step] = expect_steps(run, activity("charge_card"))

    policy = step.retry_policy
    for option, actual, wanted in [
        ("maximum_attempts", policy.maximum_attempts or "unlimited", 5),
        ("initial_interval", show_duration(policy.initial_interval), "1s"),
        ("backoff_coefficient", policy.backoff_coefficient, 2),
    ]:
        expect(
            actual == wanted,
            "wrong-retry-policy",
            f"`{option}` should be {wanted}, but it is {actual}.",
            "Give the retry policy the attempts and waits in the lesson's contract.",
            at=step,
        )
    expect(
        policy.maximum_interval >= 8,
        "wrong-retry-policy",
        f"`maximum_interval` is {show_duration(policy.maximum_interval)}, so no wait reaches 8s.",
        "Let the waits double up to the last.",
        at=step,
    )
    expect_timeouts(step, start_to_close=step.timeouts.start_to_close)
    marked = step.failure and step.failure.application_failure_info.non_retryable
    expect(
        step.attempts == 5,
        "gave-up-early",
        f"No card was declined, but `charge_card` was given up after attempt {step.attempts} of 5."
        + (f"\n  {show_failure(step.failure)}" if step.failure else ""),
        "An outage can clear. Make only a declined card non-retryable, and tell it by its class.",
        at=raised_at(lab, step) if marked else Option(step, "non_retryable_error_types"),
        promise=4,
    )
    overridden = step.failure and step.failure.application_failure_info.HasField("next_retry_delay")
    expect(
        not overridden,
        "wrong-spacing",
        "The activity's error sets its own delay, which replaces the policy's 1s, 2s, 4s and 8s.",
        "Leave the waits to the retry policy.",
        at=raised_at(lab, step) or Definition("charge_card"),
    )
    if outages < 5:
        await expect_paid_once(lab, run)


@check(task=3, points=2, promises=[4], needs=[test_charges_each_order])
async def test_does_not_retry_a_declined_card(lab: Lab) -> None:
    # An ordinary card, so that only the bank's answer can tell.
    lab.fail(payments.charge, payments.CardDeclined("over the limit"), times=math.inf)
    run = await pay(lab)
    await run.closed()
    expect_errors_reach_temporal(lab)
    [step] = expect_steps(run, activity("charge_card"))

    if step.attempts > 1:
        expect_not_wrapped(lab, step)
    expect(
        step.attempts == 1,
        "permanent-error-retried",
        f"The bank declined the card, and `charge_card` tried it {step.attempts} times.\n"
        "Every error is retried unless it is marked as permanent.",
        "Make this error non-retryable. A policy knows an error by its class's bare name.",
        at=step,
        also=[(Option(step, "non_retryable_error_types|retry_policy"), "The policy is set here.")],
    )


def expect_not_wrapped(lab: Lab, step: Step) -> None:
    """For an activity that was retried: its error hides none that would have ended the retries."""
    errors = [link.application_failure_info for link in chain(step.failure)]
    for inner in errors[1:]:
        if inner.non_retryable or inner.type in step.retry_policy.non_retryable_error_types:
            fail(
                "error-wrapped",
                f"The declined card was tried {step.attempts} times. Its error is permanent, but "
                f"it left the activity inside another, {errors[0].type or 'ApplicationError'}.\n"
                "The server looks only at the outermost error.",
                "Let the permanent error out as it is.",
                at=raised_at(lab, step) or Definition("charge_card"),
            )


@check(
    task=4,
    points=2,
    promises=[5],
    needs=[test_charges_each_order],
    examples=[{"bank": "declines"}, {"bank": "is down"}, {"bank": "hangs"}],
)
async def test_fails_the_workflow_with_the_reason(lab: Lab, bank: str) -> None:
    error = {
        "declines": payments.CardDeclined("the card has expired"),
        "is down": Unavailable("closed for maintenance"),
    }.get(bank)
    if error:
        lab.fail(payments.charge, error, times=math.inf)
    else:
        lab.hold("charge_card")
    run = await pay(lab)
    ending = await run.closed()

    expect(
        ending.failure,
        "failure-hidden",
        f"Nothing was paid, but the workflow {ending.status} with {ending.result!r}.\n"
        "Its caller, and anyone who searches for failed workflows, would take that for a success.",
        "Raise an ApplicationError from the workflow.",
        at=run,
    )
    assert ending.failure
    kind = ending.failure.application_failure_info.type
    expect(
        kind == "PaymentFailed",
        "wrong-failure",
        f"The workflow failed with {f'the type {kind!r}' if kind else 'no type of its own'}, "
        f"not 'PaymentFailed':\n  {show_failure(ending.failure)}",
        "Catch the activity's error, and raise an ApplicationError with `type=`.",
        at=run,
    )
    expect(
        not error or str(error) in ending.failure.message,
        "wrapper-reported",
        f"The failure says {ending.failure.message!r}, and leaves out the bank's {str(error)!r}.\n"
        "An ActivityError reads alike whatever went wrong.",
        "Put the error's cause in the message.",
        at=run,
    )


@replay_check(task=4, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await (await pay(lab)).closed()
    await (await pay(lab, order_id="order-2", card="declined")).closed()


@recording("paid_on_the_third_attempt")
async def paid_on_the_third_attempt(lab: Lab) -> Run:
    lab.fail(payments.charge, times=2)
    run = await pay(lab)
    await run.result()
    return run


@recording("declined")
async def declined(lab: Lab) -> Run:
    run = await pay(lab, card="declined")
    await run.closed()
    return run
