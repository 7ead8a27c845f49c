"""Hold all the processes of a container, together, to its limits."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import psutil

from durable_labs.confinement.policy import MB, Limits
from durable_labs.model.finding import Finding
from durable_labs.model.result import CheckResult
from durable_labs.processes.watchdog import usage_of

_TICK = 0.1
_GONE = (psutil.Error, OSError, IndexError)


class LimitMonitor:
    def __init__(
        self,
        limits: Limits,
        counts: Callable[[int], bool],
        stops: Callable[[int], bool],
        disk: Path | None = None,
    ) -> None:
        self._limits, self._counts, self._stops, self._disk = limits, counts, stops, disk
        self._strangers = set(psutil.pids()) - {os.getpid()}
        self._cpu: dict[int, float] = {}
        self._breach: str | None = None
        self._looking = threading.Lock()
        threading.Thread(target=self._watch, daemon=True).start()

    def review(self, check: CheckResult) -> CheckResult:
        """A check during which a limit was passed fails for that reason, whatever else happened."""
        self._look()
        breach, self._breach = self._breach, None
        if breach is None:
            return check
        message = f"The code, with the processes that it started, used more than {breach}."
        finding = Finding("over-limit", message, "Look for a loop that never ends.")
        return replace(check, status="failed", score=0, finding=finding)

    def stop_hosts(self) -> None:
        """Freeze them all first, so that none can replace itself."""
        frozen = set[int]()
        while fresh := self._matching(self._stops) - frozen:
            _signal(fresh, signal.SIGSTOP)
            frozen |= fresh
        _signal(frozen, signal.SIGKILL)

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK)
            self._look()

    def _look(self) -> None:
        with self._looking:
            if breach := self._excess():
                self._breach = self._breach or breach
                self.stop_hosts()

    def _matching(self, test: Callable[[int], bool]) -> set[int]:
        pids, found = set(psutil.pids()), set()
        self._strangers &= pids
        for pid in pids - self._strangers:
            with contextlib.suppress(*_GONE):
                if test(pid):
                    found.add(pid)
        return found

    def _excess(self) -> str | None:
        limits, pids = self._limits, self._matching(self._counts)
        if len(pids) > limits.processes:
            return f"{limits.processes} processes"
        memory = threads = 0
        for pid in pids:
            with contextlib.suppress(*_GONE):
                usage = usage_of(psutil.Process(pid))
                memory += usage.private_memory
                threads += usage.threads
                self._cpu[pid] = usage.cpu
        used = {
            f"{limits.memory // MB} MB of memory": memory > limits.memory,
            f"{limits.threads} threads": threads > limits.threads,
            f"{limits.cpu} s of processor time": sum(self._cpu.values()) > limits.cpu,
        }
        if self._disk:
            disk = os.statvfs(self._disk)
            size = (disk.f_blocks - disk.f_bfree) * disk.f_frsize
            used[f"{limits.disk // MB} MB of disk"] = size > limits.disk
            used[f"{limits.files} files"] = disk.f_files - disk.f_ffree > limits.files
        return next((what for what, over in used.items() if over), None)


def _signal(pids: set[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
