"""Work out whether a run's Nexus operations will move, and spot those that never succeed."""

from collections.abc import Sequence

from temporalio.api.common.v1 import Link
from temporalio.api.enums.v1 import NexusOperationCancellationState as Cancellation
from temporalio.api.workflow.v1 import PendingNexusOperationInfo

from durable_labs.history.steps import History, Step
from durable_labs.history.values import chain, seconds, show_failure
from durable_labs.judge.diagnosis.hangs import Raised
from durable_labs.judge.timing.readiness import Readiness
from durable_labs.model.causes import explain_error, recognise
from durable_labs.model.finding import Finding

Pending = PendingNexusOperationInfo

_ATTEMPTS = 4
"""After a few more failures in a row, the server stops calling the endpoint for a minute."""
_ON_ITS_WAY = (
    Cancellation.NEXUS_OPERATION_CANCELLATION_STATE_SCHEDULED,
    Cancellation.NEXUS_OPERATION_CANCELLATION_STATE_BACKING_OFF,
)


def handler_of(step: Step) -> Link.WorkflowEvent | None:
    """The workflow that backs an operation, once it has started."""
    links = (link for event in step.events for link in event.links)
    return next((link.workflow_event for link in links if link.HasField("workflow_event")), None)


def add_to(readiness: Readiness, history: History, pending: Sequence[Pending]) -> None:
    infos = {info.scheduled_event_id: info for info in pending}
    is_served = readiness.workers.serves_nexus
    for step in history.of("nexus") if history.open else ():
        if not step.pending:
            continue
        if not (info := infos.get(step.event_id)):
            readiness.runnable = True
            continue
        options = step.attributes
        readiness.after(step.began, seconds(options.schedule_to_close_timeout))
        if step.started is None:
            _raise_if_retried_for_ever(step, info)
            readiness.after(step.began, seconds(options.schedule_to_start_timeout))
            readiness.runnable |= is_served
        else:
            readiness.after(step.started, seconds(options.start_to_close_timeout))
            readiness.runnable |= is_served and info.cancellation_info.state in _ON_ITS_WAY
            readiness.runnable |= _has_news(step, readiness)


def _has_news(step: Step, readiness: Readiness) -> bool:
    """Whether the workflow behind it has yet to be read, or has ended."""
    if not (link := handler_of(step)):
        return False
    runs = [it for it in readiness.runs.values() if it.workflow_id == link.workflow_id]
    return not any(run.open for run in runs)


def _raise_if_retried_for_ever(step: Step, info: Pending) -> None:
    failure = info.last_attempt_failure
    went_unanswered = failure.nexus_handler_failure_info.type == "UPSTREAM_TIMEOUT"
    if info.attempt < _ATTEMPTS or went_unanswered or not info.HasField("last_attempt_failure"):
        return
    subject = f"The handler of `{step.name}` fails each time, and is still being retried:"
    error = show_failure(list(chain(failure))[-1])
    if recognise(error):
        finding = explain_error(error, "endless-retries", subject, None)
    else:
        fix = "Fix the error or, if it is permanent, raise an `OperationError` in its place."
        finding = Finding("endless-retries", f"{subject} {error}", fix)
    raise Raised(finding, step, failure, certain=True)
