"""Which builds of a worker ran a run, and whether it is pinned to one."""

from typing import Any

from temporalio.api.enums.v1 import VersioningBehavior

from durable_labs.history.steps import History

_PINNED = VersioningBehavior.VERSIONING_BEHAVIOR_PINNED


def builds(history: History) -> list[str]:
    """In the order that they first took a task."""
    return list(dict.fromkeys(filter(None, map(_build_of, history.completed_tasks))))


def pinned_build(history: History) -> str | None:
    """An operator's override outranks what the last worker said."""
    override = history.workflow.attributes.versioning_override
    for event in history.workflow.events:
        if event.HasField("workflow_execution_options_updated_event_attributes"):
            update = event.workflow_execution_options_updated_event_attributes
            if update.unset_versioning_override or update.HasField("versioning_override"):
                override = update.versioning_override
    if override.HasField("pinned"):
        return str(override.pinned.version.build_id)
    if override.behavior == _PINNED:
        return str(override.pinned_version.partition(".")[2] or override.deployment.build_id)
    if override.auto_upgrade or override.behavior or not history.completed_tasks:
        return None
    last = history.completed_tasks[-1]
    return _build_of(last) if last.versioning_behavior == _PINNED else None


def _build_of(task: Any) -> str:
    return str(
        task.deployment_version.build_id
        or task.worker_deployment_version.partition(".")[2]
        or task.worker_version.build_id
        or task.binary_checksum
    )
