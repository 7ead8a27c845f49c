"""The course's recorded histories, cut off at any event."""

from kit import COURSE
from temporalio.api.workflow.v1 import PendingActivityInfo

from durable_labs.history.files import read_history
from durable_labs.history.steps import History


def recorded(lab, name, events=None):
    whole = read_history(COURSE.one(lab).histories / f"{name}.json")
    return History(whole.workflow_id, whole.events[:events])


def pending(step, attempt=1, started=None, failed=None, beat=None, **fields):
    """What the server says of an activity, with times in seconds after it was scheduled."""
    info = PendingActivityInfo(activity_id=step.id, attempt=attempt, **fields)
    info.last_worker_identity = "worker-1"
    times = {"started": started, "attempt_complete": failed, "heartbeat": beat}
    for name, after in times.items():
        if after is not None:
            getattr(info, f"last_{name}_time").FromNanoseconds(int((step.began + after) * 1e9))
    return info
