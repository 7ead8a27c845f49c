"""Heartbeats that reach the server before the activity goes on.

The SDK throttles heartbeats in real time, so while the clock is being skipped it would be chance
which of them the server had seen, and when a cancellation arrived.
"""

import asyncio
import logging
from weakref import WeakValueDictionary

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError, Client
from temporalio.service import RPCError
from temporalio.worker._activity import _ActivityWorker, _RunningActivity

_running = WeakValueDictionary[bytes, _RunningActivity]()


def install() -> None:
    _ActivityWorker._send_latest_heartbeat = _send  # type: ignore[method-assign,assignment]
    heartbeat = _ActivityWorker._heartbeat

    def noting(worker: _ActivityWorker, task_token: bytes, *details: object) -> None:
        if running := worker._running_activities.get(task_token):
            _running[task_token] = running
        heartbeat(worker, task_token, *details)

    _ActivityWorker._heartbeat = noting  # type: ignore[method-assign,assignment]


async def delivered(task_token: bytes) -> None:
    """Wait for this attempt's last heartbeat, and for any cancellation that it brings back."""
    running = _running.get(task_token)
    if running and running.last_heartbeat_task:
        await asyncio.shield(running.last_heartbeat_task)


def in_flight() -> bool:
    """Whether any attempt's heartbeat has yet to be answered."""
    sending = (running.last_heartbeat_task for running in _running.values())
    return any(task and not task.done() for task in sending)


async def _send(
    worker: _ActivityWorker, logger: logging.Logger, running: _RunningActivity, task_token: bytes
) -> None:
    details, running.pending_heartbeat = running.pending_heartbeat, None
    if details is None:
        return None
    client: Client = worker._client
    try:
        if running.info and await _replaced(client, running.info):
            return _cancel(running, activity.ActivityCancellationDetails(not_found=True))
        await client.get_async_activity_handle(task_token=task_token).heartbeat(*details)
    except AsyncActivityCancelledError:
        _cancel(running, activity.ActivityCancellationDetails(cancel_requested=True))
    except RPCError:
        _cancel(running, activity.ActivityCancellationDetails(not_found=True))
    except Exception as error:
        running.cancel(cancelled_due_to_heartbeat_error=error)


async def _replaced(client: Client, info: activity.Info) -> bool:
    """A real server refuses the heartbeat of an attempt that has timed out. This one takes it."""
    run = client.get_workflow_handle(info.workflow_id or "", run_id=info.workflow_run_id)
    pending = (await run.describe()).raw_description.pending_activities
    return any(a.activity_id == info.activity_id and a.attempt > info.attempt for a in pending)


def _cancel(running: _RunningActivity, why: activity.ActivityCancellationDetails) -> None:
    if running.cancellation_details.details is None:
        running.cancellation_details.details = why
        running.cancel(cancelled_by_request=why.cancel_requested)
