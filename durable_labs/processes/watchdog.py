"""Tell when processes have died, grown, spun or stalled, from their CPU time and their progress."""

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

import psutil

TICK = 0.05
GB = 1024**3
_AWAKE_SHARE = 0.02
"""Processes that use less of a core than this are taken to be waiting."""


class Usage(NamedTuple):
    cpu: float
    memory: int
    private_memory: int
    """Without what it shares with the process that it was forked from."""
    threads: int


def usage_of(process: psutil.Process) -> Usage:
    """Raises psutil.Error for a process that has gone."""
    with process.oneshot():
        cpu, threads = sum(process.cpu_times()[:2]), process.num_threads()
        memory = process.memory_info()
    if not memory.rss:  # It has ended, or only its first thread has.
        if threads < 2:
            raise psutil.ZombieProcess(process.pid)
        memory = psutil.Process(process.threads()[-1].id).memory_info()
    return Usage(cpu, memory.rss, memory.rss - getattr(memory, "shared", 0), threads)


class Allowance(NamedTuple):
    cpu: float
    """Seconds that one process may compute without progress."""
    idle: float
    """Seconds that they may all wait without progress."""
    memory: int


class Trouble(NamedTuple):
    code: Literal["exited", "memory", "spin", "stalled"]
    process: psutil.Process | None
    """None when they have all stalled."""


class Watchdog:
    """Waiting is counted in looks, so that a machine that is busy or asleep adds nothing to it."""

    def __init__(self) -> None:
        self.seconds_without_progress = 0.0
        """In all, and not only since the last progress."""
        self._progressed = True
        self._looked = self._idle = self._cpu_when_awake = 0.0
        self._cpu_at_progress: dict[int, float] = {}

    def progress(self) -> None:
        self._progressed = True

    def look(self, processes: Sequence[psutil.Process], allowed: Allowance) -> Trouble | None:
        """Call it often. It looks once in each TICK."""
        if time.monotonic() - self._looked < TICK:
            return None
        self._looked, progressed, self._progressed = time.monotonic(), self._progressed, False
        if progressed:
            self._cpu_at_progress.clear()
        else:
            self.seconds_without_progress += TICK

        cpu = 0.0
        for process in processes:
            try:
                usage = usage_of(process)
            except psutil.Error:
                return Trouble("exited", process)
            cpu += usage.cpu
            spun = (
                usage.cpu - self._cpu_at_progress.setdefault(process.pid, usage.cpu) > allowed.cpu
            )
            # Taking memory is slow on some machines, so the processor limit can come first.
            if usage.memory > (allowed.memory / 4 if spun else allowed.memory):
                return Trouble("memory", process)
            if spun:
                return Trouble("spin", process)

        self._idle += TICK
        if progressed or cpu > self._cpu_when_awake + allowed.idle * _AWAKE_SHARE:
            self._idle, self._cpu_when_awake = 0.0, cpu
        return Trouble("stalled", None) if self._idle > allowed.idle else None
