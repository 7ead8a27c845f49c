"""What labs 201 to 207 require of an activity's options, and where its errors come from."""

import re

from durable_labs.judge import Lab, Place, Retries, Step, expect, show_duration

_MEANINGS = {
    "start_to_close": "one attempt, from when a worker takes it",
    "schedule_to_close": "all attempts together, with the waits before and between them",
    "schedule_to_start": "the wait in the queue for a worker",
    "heartbeat": "the silence between an activity's heartbeats",
}


def expect_timeouts(step: Step, **wanted: float) -> None:
    """The activity has these timeouts, in seconds, and no other."""
    actual = {kind: getattr(step.timeouts, kind) for kind in _MEANINGS}
    # The server fills this one in from schedule-to-close.
    if actual["schedule_to_start"] == actual["schedule_to_close"]:
        actual["schedule_to_start"] = 0
    for kind, meaning in _MEANINGS.items():
        has, needs = (show_duration(t) if t else "unset" for t in (actual[kind], wanted.get(kind)))
        expect(
            has == needs,
            "wrong-timeout",
            f"`{kind}_timeout` should be {needs}, but it is {has}.\nIt limits {meaning}.",
            "Set the timeouts that the contract names, and no other.",
            at=step,
        )


def expect_default_retries(step: Step) -> None:
    expect(
        step.retry_policy == Retries(),
        "wrong-retry-policy",
        f"`{step.name}` should be retried by default, but it has its own `retry_policy`.",
        "Leave the retry policy out.",
        at=step,
    )


def raised_at(lab: Lab, step: Step) -> Place | None:
    """The learner's innermost line in the traceback of the error that ended an activity."""
    defined = lab.calls(step.name)[-1].place
    if not defined or not step.failure:
        return None
    lines = re.findall(rf'File "{re.escape(defined.file)}", line (\d+)', step.failure.stack_trace)
    return Place(defined.file, int(lines[-1])) if lines else None
