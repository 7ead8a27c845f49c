"""One scenario on the server: move time only when all is still."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from temporalio.client import Client

from durable_labs.history.steps import History
from durable_labs.judge import faults
from durable_labs.judge.census import Census
from durable_labs.judge.clock import NEAR, Clock
from durable_labs.judge.hosts import Hosts, watching
from durable_labs.judge.pulse import Pulse, Workers
from durable_labs.judge.world import World

T = TypeVar("T")

_LATE = 0.05
_PAUSE = 0.003
_LONGEST_LULL_WAIT = 15
"""In pauses."""
_SAFE_TO_END = 30


class Scene:
    def __init__(self, client: Client, hosts: Hosts, earlier: set[str]) -> None:
        self.client = client
        self.clock = Clock(client)
        self.workers = Workers()
        self.world = World(self.now, hosts.progress, hosts.budget.calls)
        self.census = Census(client, earlier, hosts.progress, self._note_firing)
        self.slipped = False
        """Whether a timer or timeout fired in real time, before the judge moved the clock there."""
        self.stirred = False
        """A hint that the worker has just been given a task, so that a look now would be wasted."""
        self.story: list[object] = []
        self.when_still: Callable[[Pulse], Awaitable[None]] | None = None
        self._hosts = hosts
        self._offset = 0.0
        self._deadline = math.inf
        self._stamp: object = None

    @property
    def runs(self) -> dict[str, History]:
        return self.census.runs

    def now(self) -> float:
        """The server's time, without asking it. It is never behind."""
        return time.monotonic() + self._offset

    async def read_clock(self) -> float:
        asked = time.monotonic()
        now = await self.clock.now()
        self._offset = now - asked
        return now

    async def until(self, done: Callable[[Pulse], object], limit: float = math.inf) -> bool:
        """Go from deadline to deadline until `done`. False if none is left before `limit`."""
        while not done(pulse := await self.settle()):
            target = min(pulse.deadline, limit)
            if target == math.inf or self.now() >= limit - NEAR:
                return False
            # Calls made at the target can arrive before the skip returns.
            self._offset = target - time.monotonic()
            await self.clock.skip_to(target, pulse.idle_locks)
        return True

    async def during(self, work: Awaitable[T]) -> T:
        """Await something that needs the worker, watching for wrong code meanwhile."""
        return await watching(work, self._observe, every=0.025)

    async def settle(self) -> Pulse:
        """Wait until nothing will happen unless time passes or the check acts."""
        if when_still := self.when_still:
            await when_still(await self._settle())
        return await self._settle()

    async def tidy_up(self) -> bool:
        """End the runs that are merely parked. False if the server may still hold a lock."""
        runs = self.runs.values()
        running = {host.identity for host, _ in self.world.running.values()}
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

    async def _settle(self) -> Pulse:
        changed = time.monotonic()
        self._hosts.progress()
        if self.stirred:
            self.stirred = False
            await self._pause(_PAUSE)
        await self.read_clock()
        while True:
            pulse, moved = await self._observe()
            changed = time.monotonic() if moved else changed
            if pulse.busy or pulse.deadline < self.now() + NEAR:
                await self._pause(min(_PAUSE + (time.monotonic() - changed) / 10, 0.025))
            elif not moved:  # The runs are read one by one, so one look proves nothing.
                if not await self._activities_work():
                    self._deadline = pulse.deadline
                    return pulse
                await self._pause(_PAUSE)

    async def _activities_work(self) -> bool:
        """An activity that waits for the judge in one task or thread may work in another."""
        version, running = self.world.version, self.world.running
        hosts = {running[wait.attempt][0] for wait in self.world.waits if wait.attempt in running}
        working = [await self._hosts.is_working(host) for host in hosts]
        return any(working) or self.world.version != version

    async def _pause(self, length: float) -> None:
        """Looking takes the processor from the worker, so wait for a lull in its activities."""
        for _ in range(_LONGEST_LULL_WAIT):
            version = self.world.version
            await asyncio.sleep(length)
            if self.world.version == version:
                return

    async def _observe(self) -> tuple[Pulse, bool]:
        """Look once, fail on wrong code, and say whether anything moved since the last look."""
        pulse, stamp = await self._look()
        moved, self._stamp = stamp != self._stamp, stamp
        await self._hosts.examine()
        faults.raise_any(self, self._hosts)
        return pulse, moved

    async def _look(self) -> tuple[Pulse, object]:
        now = self.now()
        stamp = await self.census.take()
        pulse = Pulse(self.world, self.workers, self.runs, now)
        for run_id, history in self.runs.items():
            pulse.add_run(history, self.census.activities[run_id])
        for wait in self.world.waits:
            # A sleep that is as long as its activity's timeout must not beat it.
            if wait.until < min(now + NEAR, pulse.deadline):
                wait.release.set_result(None)
        pulse.add_world()
        return pulse, (stamp, self.world.version, pulse.busy)

    def _note_firing(self, time: float) -> None:
        self.slipped |= time > self.clock.reached + _LATE
