"""Promise 10: how an order's calls are retried."""

from itertools import pairwise

from lab601_stories import CHARGE, MAIL, REFUND, RELEASE, SHIP

from durable_labs.judge import Lab, Option, Step, expect, fail, promise, show_duration

LONGEST = 120


def expect_patient_retries(lab: Lab) -> None:
    with promise(10):
        for history in lab.histories:
            for step in history.of("local activity"):
                fail("local-activity", f"`{step.name}` ran as a local activity.", at=step)
            for step in history.activities:
                _expect_no_limit(step)
                _expect_prompt(step)
        _expect_no_loop(lab)


def _expect_no_limit(step: Step) -> None:
    limits = {
        "maximum_attempts": step.retry_policy.maximum_attempts,
        "schedule_to_close_timeout": step.timeouts.schedule_to_close,
        "schedule_to_start_timeout": step.timeouts.schedule_to_start,
    }
    for option, limit in limits.items():
        expect(
            not limit,
            "gives-up",
            f"`{option}` ends the retries of `{step.name}`, and an outage can outlast it.",
            "Limit only each attempt, with `start_to_close_timeout`.",
            at=Option(step, option),
        )


def _expect_prompt(step: Step) -> None:
    timeout, policy = step.timeouts.start_to_close, step.retry_policy
    if timeout > LONGEST:
        fail(
            "slow-retry",
            f"If its worker dies, `{step.name}` is retried only after {show_duration(timeout)}.",
            "Keep `start_to_close_timeout` to 2 minutes.",
            at=Option(step, "start_to_close_timeout"),
        )
    growing = policy.backoff_coefficient > 1
    pause = policy.maximum_interval if growing else policy.initial_interval
    expect(
        pause <= LONGEST,
        "slow-retry",
        f"The pause between attempts of `{step.name}` can reach {show_duration(pause)}.",
        "Keep it to 2 minutes. Unless it is set, `maximum_interval` is 100 times the first pause.",
        at=Option(step, "maximum_interval|initial_interval"),
    )


def _expect_no_loop(lab: Lab) -> None:
    for first, second in pairwise(lab.calls(CHARGE, REFUND, RELEASE, SHIP, MAIL)):
        again = (first.name, first.arguments) == (second.name, second.arguments)
        expect(
            first.took_effect or not again or first.attempt != second.attempt,
            "own-retry-loop",
            f"{first.name} failed, and the same attempt of the activity called it again.",
            "Let the error leave the activity, so that its retry policy does the retrying.",
            at=second,
        )
