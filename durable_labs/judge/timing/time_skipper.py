"""Watch one scenario on the server, and move its time only when nothing else can happen."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from temporalio.client import Client

from durable_labs.history.steps import History
from durable_labs.judge.diagnosis import hangs
from durable_labs.judge.failure import Failed
from durable_labs.judge.faults import OutsideWorld
from durable_labs.judge.running.hosts import Hosts, watching
from durable_labs.judge.timing.clock import NEAR, Clock
from durable_labs.judge.timing.readiness import Readiness, Workers
from durable_labs.judge.timing.run_tracker import RunTracker
from durable_labs.model.causes import explain

T = TypeVar("T")

_LATE = 0.05
_PAUSE = 0.003
_LONGEST_LULL_WAIT = 15
"""In pauses."""
_SAFE_TO_END = 30


class TimeSkipper:
    def __init__(self, client: Client, hosts: Hosts, earlier: set[str]) -> None:
        self.client = client
        self.clock = Clock(client)
        self.workers = Workers()
        self.world = OutsideWorld(self.now, hosts.progress, hosts.budget.calls)
        self.tracker = RunTracker(client, earlier, hosts.progress, self._note_firing)
        self.ran_in_real_time = False
        """Whether a timer or timeout fired in real time, before the judge moved the clock there."""
        self.task_expected = False
        """Whether the worker has just been given a task, so that a look now would be wasted."""
        self.story: list[object] = []
        self.when_still: Callable[[Readiness], Awaitable[None]] | None = None
        self._hosts = hosts
        self._offset = 0.0
        self._deadline = math.inf
        self._stamp: object = None

    @property
    def runs(self) -> dict[str, History]:
        return self.tracker.runs

    def now(self) -> float:
        """The server's time, without asking it. It is never behind."""
        return time.monotonic() + self._offset

    async def read_clock(self) -> float:
        asked = time.monotonic()
        now = await self.clock.now()
        self._offset = now - asked
        return now

    async def until(self, done: Callable[[Readiness], object], limit: float = math.inf) -> bool:
        """Go from deadline to deadline until `done`. False if none is left before `limit`."""
        while not done(readiness := await self.settle()):
            target = min(readiness.deadline, limit)
            if target == math.inf or self.now() >= limit - NEAR:
                return False
            # Calls made at the target can arrive before the skip returns.
            self._offset = target - time.monotonic()
            await self.clock.skip_to(target, readiness.idle_locks)
        return True

    async def during(self, work: Awaitable[T]) -> T:
        """Await something that needs the worker, watching for wrong code meanwhile."""
        return await watching(work, self._observe, every=0.025)

    async def settle(self) -> Readiness:
        """Wait until nothing will happen unless time passes or the check acts."""
        if when_still := self.when_still:
            await when_still(await self._settle())
        return await self._settle()

    async def end_parked_runs(self) -> bool:
        """End the runs that are merely parked. False if the server may still hold a lock."""
        runs = self.runs.values()
        running = {worker for worker, _ in self.world.running.values()}
        locked = any(h.task or any(step.kind != "timer" for step in h.pending) for h in runs)
        if locked or self.clock.leaked or running - self.workers.dead.keys():
            return False
        parked = [history for history in runs if history.open]
        # Anything that could wake one of them before it is terminated would take a lock.
        if parked and self._deadline < self.now() + _SAFE_TO_END:
            return False
        for history in parked:
            await self.client.get_workflow_handle(history.workflow_id).terminate()
        return True

    async def _settle(self) -> Readiness:
        changed = time.monotonic()
        self._hosts.progress()
        if self.task_expected:
            self.task_expected = False
            await self._pause(_PAUSE)
        await self.read_clock()
        while True:
            readiness, moved = await self._observe()
            changed = time.monotonic() if moved else changed
            pause = min(_PAUSE + (time.monotonic() - changed) / 10, 0.025)
            if readiness.runnable or readiness.deadline < self.now() + NEAR:
                await self._pause(pause)
            elif not moved:  # The runs are read one by one, so one look proves nothing.
                if not await self._activities_work():
                    self._deadline = readiness.deadline
                    return readiness
                await self._pause(pause)

    async def _activities_work(self) -> bool:
        """An activity that waits for the judge in one task or thread may work in another."""
        version, running = self.world.version, self.world.running
        waiting = {running[wait.attempt][0] for wait in self.world.waits if wait.attempt in running}
        hosts = [host for host in self._hosts.live if host.identity in waiting]
        working = [await self._hosts.is_working(host) for host in hosts]
        return any(working) or self.world.version != version

    async def _pause(self, length: float) -> None:
        """Wait for a lull in the activities, for looking takes the processor from the worker."""
        for _ in range(_LONGEST_LULL_WAIT):
            version = self.world.version
            await asyncio.sleep(length)
            if self.world.version == version:
                return

    async def _observe(self) -> tuple[Readiness, bool]:
        """Look once, fail on wrong code, and say whether anything moved since the last look."""
        readiness, stamp = await self._look()
        moved, self._stamp = stamp != self._stamp, stamp
        await self._hosts.examine()
        self._raise_if_hanging()
        return readiness, moved

    def _raise_if_hanging(self) -> None:
        budget, broken = self._hosts.budget, self.workers.broken
        sound = [host for host in self._hosts.live if host.identity not in broken]
        unexpected = {run: why for host in sound for run, why in host.wedged.items()}
        for run_id, history in self.runs.items():
            hangs.raise_if_wedged(history, unexpected if broken else None)
            hangs.raise_if_retried_for_ever(history, self.tracker.activities[run_id], budget)
        if call := self.world.excess:
            happened = (
                f"After {budget.calls} calls and sleeps, `{call.name}` was still being called."
            )
            raise Failed(explain("endless-calls", happened), call)
        hangs.raise_if_endless(self.runs, budget)

    async def _look(self) -> tuple[Readiness, object]:
        now = self.now()
        stamp = await self.tracker.refresh()
        readiness = Readiness(self.world, self.workers, self.runs, now)
        for run_id, history in self.runs.items():
            readiness.add_run(history, self.tracker.activities[run_id])
        for wait in self.world.waits:
            # A sleep that is as long as its activity's timeout must not beat it.
            if wait.until < min(now + NEAR, readiness.deadline):
                wait.release.set_result(None)
        readiness.add_world()
        return readiness, (stamp, self.world.version, readiness.runnable)

    def _note_firing(self, time: float) -> None:
        self.ran_in_real_time |= time > self.clock.reached + _LATE
