"""How far a worker's shutdown has gone, and what it allows."""

import math
from collections.abc import Callable
from typing import Any

from temporalio.worker import Worker, WorkerConfig

_DEFAULT_SLOTS = 100


def activity_slots(config: WorkerConfig) -> float:
    if not config["activities"] or config["no_remote_activities"]:
        return 0
    if tuner := config["tuner"]:
        return tuner._get_activities_max() or math.inf
    return config["max_concurrent_activities"] or _DEFAULT_SLOTS


def was_told_to_stop(worker: Worker) -> bool:
    return worker._shutdown_event.is_set()


def runs_activities(worker: Worker) -> bool:
    return bool(worker._activity_worker and worker._activity_worker._running_activities)


def on_polling_stopped(worker: Worker, callback: Callable[[], None]) -> None:
    initiate = worker._bridge_worker.initiate_shutdown

    def initiate_and_tell() -> None:
        initiate()
        callback()

    worker._bridge_worker.initiate_shutdown = initiate_and_tell  # type: ignore[method-assign]


def on_activity_error(worker: Worker, callback: Callable[[str, int, Exception], None]) -> None:
    """Hear of each attempt's type, number and error, even of one that no interceptor sees begin."""
    if not (activities := worker._activity_worker):
        return
    execute = activities._execute_activity

    async def execute_and_tell(start: Any, *args: Any) -> Any:
        try:
            return await execute(start, *args)
        except Exception as error:
            callback(start.activity_type, start.attempt, error)
            raise

    activities._execute_activity = execute_and_tell  # type: ignore[method-assign,assignment]
