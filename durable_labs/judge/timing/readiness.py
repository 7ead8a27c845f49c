"""Work out, from what the server holds, whether anything will move without the clock."""

import math
from dataclasses import dataclass, field

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.api.workflow.v1 import PendingActivityInfo

from durable_labs.history.steps import History, Step, event_kind
from durable_labs.history.values import seconds
from durable_labs.judge.failure import Failed, RetryScenario
from durable_labs.judge.faults import OutsideWorld
from durable_labs.judge.timing.clock import NEAR
from durable_labs.model.causes import explain
from durable_labs.protocol.messages import Attempt

_FOR_EVER = 5 * 365 * 86400
_RETRY_TOLERANCE = 0.1


@dataclass
class Workers:
    """Who is polling."""

    queues: set[str] = field(default_factory=set)
    """Empty while no worker is up."""
    slots: dict[tuple[str, str], float] = field(default_factory=dict)
    """How many tasks can run at once, by queue and kind of step. Without an entry, any number."""
    workflows_paused: bool = False
    serves_nexus: bool = False
    dead: dict[str, float] = field(default_factory=dict)
    """When each killed worker died, by identity."""
    broken: set[str] = field(default_factory=set)
    """Those that the check expects to fail workflow tasks."""


@dataclass
class Readiness:
    world: OutsideWorld
    workers: Workers
    runs: dict[str, History]
    now: float
    runnable: bool = False
    """Whether something will happen with no time passing."""
    needs_time: bool = False
    """Whether an activity or a task needs only time to go on: a sleep, a retry or a timeout."""
    idle_locks: int = 0
    deadline: float = math.inf
    """When the next thing happens by the clock."""

    def add_world(self) -> None:
        waits = self.world.waits
        held = {wait.attempt for wait in waits if wait.until == math.inf}
        waiting = {wait.attempt for wait in waits}
        for attempt, (worker, _) in self.world.running.items():
            self.runnable |= attempt not in waiting and worker not in self.workers.dead
        for wait in waits:
            self._at(wait.until)
            self.needs_time |= wait.attempt not in held

    def add_run(self, history: History, activities: list[PendingActivityInfo]) -> None:
        if history.next_run_id and history.next_run_id not in self.runs:
            self.runnable = True
        if not history.open:
            return
        run = history.workflow
        self.after(run.began, run.timeouts.workflow_run)
        self.after(self._first_run(history).began, run.timeouts.workflow_execution)
        self._add_task(history)
        pending = {info.activity_id: info for info in activities}
        for step in history.pending:
            if step.kind == "timer" and step.duration > _FOR_EVER:
                continue
            if step.kind == "timer":
                self.after(step.began, step.duration)
            elif step.kind == "activity" and step.id in pending:
                self._add_activity(step, pending[step.id])
            elif step.kind == "child" and step.started:
                # The server never tells a parent that its child was terminated.
                child = [h.workflow for h in self.runs.values() if h.workflow_id == step.id]
                self.runnable |= not child or child[-1].status not in ("pending", "terminated")
            elif step.kind not in ("update", "nexus"):
                self.runnable = True

    def _first_run(self, history: History) -> Step:
        return self.runs.get(history.workflow.attributes.first_execution_run_id, history).workflow

    def _add_task(self, history: History) -> None:
        run, task = history.workflow, history.task
        timeout = run.timeouts.workflow_task
        if task is None:
            if all(event_kind(event) != "workflow_task_completed" for event in history.events):
                self._at(run.began + seconds(run.attributes.first_workflow_task_backoff))
        elif event_kind(task) == "workflow_task_started":
            time = seconds(task.event_time)
            worker = task.workflow_task_started_event_attributes.identity
            # A task that fails a second time is not reported. It is left to time out.
            dropped = history.task_failure and worker in self.workers.broken
            if self._abandoned(worker, time) or dropped:
                self.idle_locks += 1
                self.after(time, timeout)
            else:
                self.runnable = True
        else:
            self._await_poller(run.attributes.task_queue.name, run)

    def _add_activity(self, step: Step, info: PendingActivityInfo) -> None:
        started, failed = seconds(info.last_started_time), seconds(info.last_attempt_complete_time)
        attempt = Attempt(step.run_id, step.id, info.attempt)
        if info.attempt > 1 and _is_retried_too_late(step, failed + _backoff(step, info)):
            raise RetryScenario(
                "the server retried an activity after its schedule-to-close timeout"
            )
        if started <= failed and attempt not in self.world.running:
            if info.attempt == 1 or failed + _backoff(step, info) + NEAR < self.now:
                self._await_poller(step.attributes.task_queue.name, step)
            else:
                self.needs_time = True
                self._at(failed + _backoff(step, info))
            return

        waiting = any(wait.attempt == attempt for wait in self.world.waits)
        if not (waiting or attempt in self.world.completing_later):
            self.runnable |= not self._abandoned(info.last_worker_identity, started)
        self.idle_locks += 1
        # This server times out no activity whose cancellation was requested.
        if info.state != PendingActivityState.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED:
            self.after(started, step.timeouts.start_to_close)
            beat = max(started, seconds(info.last_heartbeat_time))
            self.after(beat, step.timeouts.heartbeat)
            if info.attempt == 1:
                self.after(step.began, step.timeouts.schedule_to_close)

    def _await_poller(self, queue: str, step: Step) -> None:
        slots = self.workers.slots.get((queue, step.kind), math.inf)
        full = step.kind == "activity" and 0 < slots < math.inf and self._taken(queue) >= slots
        paused = step.kind == "workflow" and self.workers.workflows_paused
        if not self.workers.queues or full or paused:
            self.idle_locks += 1
        elif queue in self.workers.queues and slots:
            self.runnable = True
        else:
            happened = (
                f"The {step.kind} `{step.name}` is on task queue '{queue}', which no worker polls."
            )
            raise Failed(explain("no-worker", happened), step)

    def _taken(self, queue: str) -> int:
        """How many of a queue's activities are running on live workers."""
        running = {
            (attempt.run_id, attempt.activity_id)
            for attempt, (worker, _) in self.world.running.items()
            if worker not in self.workers.dead
        }
        return sum(
            (step.run_id, step.id) in running and step.attributes.task_queue.name == queue
            for history in self.runs.values()
            for step in history.activities
        )

    def _abandoned(self, identity: str, started: float) -> bool:
        if identity not in self.workers.dead:
            return False
        if started > self.workers.dead[identity]:
            raise RetryScenario("a dead worker's last poll took a task")
        self.needs_time = True
        return True

    def after(self, start: float, length: float) -> None:
        if length:
            self._at(start + length)

    def _at(self, time: float) -> None:
        self.deadline = min(self.deadline, time)


def _is_retried_too_late(step: Step, due: float) -> bool:
    """The server ignores a deadline that falls on a whole second, as one in a thousand does."""
    limit = step.timeouts.schedule_to_close
    return limit > 0 and due > step.began + limit + _RETRY_TOLERANCE


def _backoff(step: Step, info: PendingActivityInfo) -> float:
    if delay := seconds(info.last_failure.application_failure_info.next_retry_delay):
        return delay
    policy = step.retry_policy
    delay = policy.initial_interval * policy.backoff_coefficient ** (info.attempt - 2)
    return float(min(delay, policy.maximum_interval or math.inf))
