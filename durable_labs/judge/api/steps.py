"""Compare the steps that a run took with those that its lesson lists."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from durable_labs.history.steps import Step
from durable_labs.history.values import show_all, show_duration
from durable_labs.judge.api.run import Run
from durable_labs.judge.failure import expect, fail

COMMANDS = ("activity", "local activity", "timer", "child", "signal to")
ACTIVITIES = ("activity", "local activity")

_WHY_NEEDED = {
    "activity": "Only work done in an activity is recorded, timed and retried by the server.",
    "timer": "Only a timer that the server keeps makes a wait outlast a crash.",
    "child": "Only a child workflow gives that work an ID and a history of its own.",
    "signal to": "Workflows share no memory, so only a signal carries news from one to another.",
    "upsert": "A list shows only what was upserted, and a closed run keeps its last values.",
}


@dataclass(frozen=True)
class Wanted:
    """A step that a run should take."""

    kind: str
    name: str
    args: tuple[Any, ...] = ()
    """Compared only if there are any."""
    awaited: bool = True
    """Whether it has to end before a step of another name begins, and before the run ends."""
    together: bool = False
    """Whether it may overlap the steps of its own name."""


def activity(name: str, *args: Any, awaited: bool = True, together: bool = False) -> Wanted:
    return Wanted("activity", name, args, awaited, together)


def timer(seconds: float, *, awaited: bool = True) -> Wanted:
    """One that a signal may cut short is not `awaited`."""
    return Wanted("timer", show_duration(seconds), awaited=awaited)


def upsert(**values: Any) -> Wanted:
    names = sorted(values)
    return Wanted("upsert", ", ".join(names), tuple(values[name] for name in names), awaited=False)


def expect_steps(
    run: Run,
    *wanted: Wanted,
    among: Collection[str] = COMMANDS,
    when: str = "",
    fix: str = "",
    failing: bool = False,
) -> list[Step]:
    """So far the run has taken exactly these steps, in this order, of those kinds. Gives them.

    `when` says what the situation is, and `fix` replaces the advice for a wrong list of steps.
    With `failing` the run is meant to fail, so that is no reason for a step to be missing.
    """
    steps = [step for step in run.history.steps if step.kind in among]
    lead, table = f"{when}:\n" if when else "", _side_by_side(steps, wanted)
    for index, (step, want) in enumerate(zip(steps, wanted, strict=False)):
        if (step.kind, want.kind) == ("local activity", "activity"):
            happened = f"`{step.name}` ran as a local activity."
            fail("local-activity", lead + happened, at=step)
        if (step.kind, step.name) != (want.kind, want.name):
            lines = [
                f"Step {index + 1} should be the {_label(want)}, not the {_label(step)}.",
                table,
            ]
            if all(other.kind != want.kind for other in steps[index:]):
                lines.append(_WHY_NEEDED[want.kind])
            code = "wrong-timer" if step.kind == want.kind == "timer" else "wrong-step"
            fail(code, lead + "\n".join(lines), fix, at=step)
        expect(
            not want.args or step.args == list(want.args),
            "wrong-input",
            f"{lead}The {_label(step)} was given the wrong input.\n"
            f"  given:    {show_all(step.args, 200)}\n  expected: {show_all(want.args, 200)}",
            at=step,
        )
        if want.awaited:
            later = [
                it for it in steps[index + 1 :] if not (want.together and it.name == want.name)
            ]
            _expect_awaited(run, step, later, want.together)
    for step in steps[len(wanted) :]:
        happened = f"{lead}The {_label(step)} should not happen at this point.\n{table}"
        fail("extra-step", happened, fix, at=step)
    for want in wanted[len(steps) :]:
        if run.history.workflow.failure and not failing:
            run.require_no_failure()
        happened = f"The workflow got this far without the {_label(want)}.\n{table}"
        fail("missing-step", f"{lead}{happened}\n{_WHY_NEEDED[want.kind]}", fix, at=run)
    return steps


def _expect_awaited(run: Run, step: Step, later: list[Step], together: bool) -> None:
    if later or not run.history.open:
        ended = step.end_event_id and (not later or step.end_event_id < later[0].event_id)
        expect(
            ended and (step.status != "cancelled" or run.history.of("cancel request")),
            "cut-short",
            f"The workflow went on before the {_label(step)} had run its course.\n{run.last_steps}",
            at=later[0] if together and later else step,
        )


def _side_by_side(steps: Sequence[Step], wanted: Sequence[Wanted]) -> str:
    taken, listed = (
        ", ".join(step.name for step in side[:8]) or "none" for side in (steps, wanted)
    )
    return f"  taken:    {taken}\n  expected: {listed}"


def _label(step: Step | Wanted) -> str:
    if step.kind == "timer":
        return f"timer of {step.name}"
    return f"{step.kind.removesuffix(' to')} `{step.name}`"
