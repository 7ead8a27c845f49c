"""Spread files over processes, and replace those that end."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable

from durable_labs.processes.pool import Pool
from durable_labs.processes.watchdog import TICK
from durable_labs.replay.child import FileJob, Replayed, Replaying
from durable_labs.replay.model import HistoryFile, Inventory, Setup

_QUEUED_FILES = 16
_QUEUED_BYTES = 500_000
"""A process has small files waiting, so that it never idles, and takes large ones singly."""
_GATHER_SECONDS = 0.01
"""Waking for every message would take the processor from those that send them."""


def replay_all(
    files: Iterable[HistoryFile], setup: Setup, width: int, on_loaded: Callable[[Inventory], None]
) -> Generator[Replayed, None, None]:
    """Verdicts as they come. Close the iterator to end the processes."""
    fresh = (FileJob(number, file) for number, file in enumerate(files))
    waiting: deque[FileJob] = deque()
    watched = 0.0
    with Pool[Replaying]() as pool:

        def start() -> Replaying:
            process = Replaying(setup, on_loaded)
            pool.add(process, process.child)
            return process

        start()  # It loads the code while the first files are found.
        while True:
            while job := waiting.popleft() if waiting else next(fresh, None):
                process = _least_busy(pool)
                if not process and len(pool.children) < width:
                    process = start()
                if not process:
                    waiting.appendleft(job)
                    break
                process.give(job)
            if not waiting and not any(process.is_busy for process in pool.children):
                return

            time.sleep(_GATHER_SECONDS)
            for process, messages in pool.receive(TICK):
                yield from process.hear(messages)
                if process not in pool.children:
                    waiting += process.jobs
                elif process.has_grown and not process.jobs:
                    pool.remove(process)
            if time.monotonic() > watched + TICK:
                for process in pool.children:
                    process.watch()
                watched = time.monotonic()


def _least_busy(pool: Pool[Replaying]) -> Replaying | None:
    return min(filter(_has_room, pool.children), key=lambda it: len(it.jobs), default=None)


def _has_room(process: Replaying) -> bool:
    queued = sum(job.file.size for job in process.jobs)
    has_grown = process.has_grown and process.jobs
    return not (len(process.jobs) >= _QUEUED_FILES or has_grown or queued > _QUEUED_BYTES)
