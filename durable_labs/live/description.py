"""A run as it is now, with what only the server knows: retries and heartbeats leave no events."""

from collections.abc import Iterator

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.workflow.v1 import PendingActivityInfo
from temporalio.client import WorkflowExecutionDescription

from durable_labs.history.standing import standing
from durable_labs.history.steps import History
from durable_labs.history.summary import VALUE_LIMIT
from durable_labs.history.values import cut, show_failure, show_payloads, show_time

_BUILT_IN = ("BuildIds", "Temporal")


def describe(run: WorkflowExecutionDescription, history: History) -> Iterator[str]:
    facts = {
        "Workflow": run.workflow_type,
        "ID": run.id,
        "Run": run.run_id,
        "Task queue": run.task_queue,
        "Started": show_time(run.start_time.timestamp()),
        "Events": len(history.events),
    }
    for pair in run.typed_search_attributes:
        if not pair.key.name.startswith(_BUILT_IN):
            facts[pair.key.name] = pair.value
    width = max(map(len, facts))
    yield from (f"{name:{width}}  {value}" for name, value in facts.items())
    yield ""
    yield from standing(history)
    if failure := history.workflow.failure:
        yield f"  {show_failure(failure)}"
    if not history.open:
        return
    if (attempt := run.raw_description.pending_workflow_task.attempt) > 1:
        yield f"  The workflow task is at attempt {attempt}."
    for activity in run.raw_description.pending_activities:
        yield from _activity(activity)


def _activity(activity: PendingActivityInfo) -> Iterator[str]:
    state = PendingActivityState.Name(activity.state).removeprefix("PENDING_ACTIVITY_STATE_")
    name = activity.activity_type.name
    yield f"Activity {name} is {state.lower().replace('_', ' ')}, at attempt {activity.attempt}."
    if details := activity.heartbeat_details.payloads:
        yield f"  Last heartbeat: {show_payloads(details, VALUE_LIMIT)}"
    if activity.HasField("last_failure"):
        yield f"  Last failure: {cut(show_failure(activity.last_failure), 2 * VALUE_LIMIT)}"
