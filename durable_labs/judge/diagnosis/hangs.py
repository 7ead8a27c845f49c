"""Spot, on the server, the wrong code that would otherwise hang."""

from collections.abc import Mapping, Sequence

from temporalio.api.failure.v1 import Failure
from temporalio.api.workflow.v1 import PendingActivityInfo

from durable_labs.history.steps import History, Step
from durable_labs.history.values import show_failure
from durable_labs.judge.budget import Budget
from durable_labs.judge.failure import Failed
from durable_labs.model.causes import explain, explain_error, recognise
from durable_labs.model.finding import Finding

_CODING_ERRORS = (
    "AttributeError",
    "IndexError",
    "KeyError",
    "NameError",
    "TypeError",
    "UnboundLocalError",
    "ZeroDivisionError",
)


class Wedged(Failed):
    """A workflow task failed. The host knows more about why than the history does."""

    def __init__(self, history: History, failure: Failure) -> None:
        error = show_failure(failure)
        finding = explain_error(error, "task-failure", "The workflow raised", None)
        # The refused command is in no history, but the host's trace has its line.
        refused = Step("upsert", "", "", history.run_id, 0, 0, None)
        blamed = refused if finding.code == "unknown-search-attribute" else history.workflow
        super().__init__(finding, blamed)
        self.history, self.failure = history, failure


class Raised(Failed):
    """A failure whose stack traces may hold the learner's line."""

    def __init__(self, finding: Finding, step: Step, failure: Failure, *, certain: bool) -> None:
        super().__init__(finding, step, certain=certain)
        self.failure = failure


def raise_if_wedged(history: History, unexpected: Mapping[str, str] | None) -> None:
    """Where a broken worker is meant to fail tasks, `unexpected` has other workers' failures."""
    if history.task_failure and history.open:
        if unexpected is None:
            raise Wedged(history, history.task_failure)
        if history.run_id in unexpected:
            raise Wedged(history, Failure(message=unexpected[history.run_id]))


def raise_if_retried_for_ever(
    history: History, activities: Sequence[PendingActivityInfo], budget: Budget
) -> None:
    steps = {step.id: step for step in history.pending if step.kind == "activity"}
    for info in activities:
        if not (info.HasField("last_failure") and (step := steps.get(info.activity_id))):
            continue
        error = show_failure(info.last_failure)
        if _is_permanent(error):
            subject = f"`{step.name}` failed:"
        elif info.attempt > budget.attempts:
            subject = f"`{step.name}` failed {info.attempt - 1} times, and is still being retried:"
        else:
            continue
        finding = explain_error(error, "endless-retries", subject, None)
        raise Raised(finding, step, info.last_failure, certain=True)


def raise_if_endless(runs: Mapping[str, History], budget: Budget) -> None:
    histories = list(runs.values())
    for history in histories:
        if len(children := history.children) > budget.runs:
            happened = f"One run asked for {len(children):,} children."
            raise Failed(explain("too-many-children", happened), children[0])
    if len(histories) > budget.runs:
        newest = histories[-1].workflow
        before = runs.get(newest.attributes.continued_execution_run_id)
        happened = f"It had started {budget.runs} runs, and was still starting more."
        raise Failed(explain("endless-runs", happened), before.workflow if before else newest)
    if sum(len(history.events) for history in histories) > budget.events:
        longest = max(histories, key=lambda history: len(history.events))
        last = (longest.timers or longest.steps or [longest.workflow])[-1]
        happened = f"The history passed {budget.events} events and was still growing."
        raise Failed(explain("endless-history", happened), last)


def swallowed_coding_error(histories: list[History]) -> Raised | None:
    """An activity that failed by a mistake in its code, which the workflow went on to catch."""
    for step in (step for history in histories for step in history.activities):
        error = show_failure(step.failure) if step.failure else ""
        if step.failure and (_is_permanent(error) or error.startswith(_CODING_ERRORS)):
            finding = explain_error(error, "function-raised", f"`{step.name}` failed:", None)
            return Raised(finding, step, step.failure, certain=True)
    return None


def _is_permanent(error: str) -> bool:
    """Whether an activity's error has a known cause, which no retry could ever clear."""
    return recognise(error) not in (None, "uncaught-timeout")
