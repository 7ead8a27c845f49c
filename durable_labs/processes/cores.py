"""Share out the machine's cores. Only Linux lets a process choose them."""

import contextlib
import os
import sys

ANY = -1


def usable() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return [ANY] * (os.cpu_count() or 1)


def keep_to(core: int) -> None:
    """Run this thread, and all that it goes on to start, on one core, taking longer turns."""
    if sys.platform == "linux" and core != ANY:
        with contextlib.suppress(OSError):  # A container can lose a core while it runs.
            os.sched_setaffinity(0, {core})
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def kept_to() -> int:
    first, *others = usable()
    return ANY if others else first
