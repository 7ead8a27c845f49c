"""The command's handle on one replaying process: its work, its limits, and why it ended."""

import os
import signal
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

from durable_labs.errors import KitError, UsageError
from durable_labs.model.causes import causes, explain
from durable_labs.model.finding import Finding, Place
from durable_labs.model.frames import first_place, is_project_file, places_in
from durable_labs.model.records import from_json
from durable_labs.processes.untrusted import RAISED, STACK_SIGNAL
from durable_labs.processes.watchdog import GB, Allowance, Watchdog, usage_of
from durable_labs.replay.interpreter import launch
from durable_labs.replay.model import HistoryFile, Inventory, Problem, Reach, Report, Setup, Verdict

MEMORY_BYTES = GB
STALL_SECONDS = 30
_TASK_SECONDS = 3
"""CPU time for one workflow task. A real worker calls it a deadlock after 2 s."""
_OTHER_SECONDS = 60
"""CPU time for anything else at a stretch, such as imports or reading a file."""
_BYTES_PER_FILE_BYTE, _FILE_BYTES_A_SECOND = 20, 2_000_000
"""Handling a large file is not the code's fault."""
_LEAK_BYTES = 100_000_000
_DEFAULTS = {
    # One seed gives one verdict, even for code that depends on the order of a set.
    "PYTHONHASHSEED": "0",
    # Each process replays one history at a time, so the SDK's other threads would only contend.
    "TOKIO_WORKER_THREADS": "1",
}


class FileJob(NamedTuple):
    number: int
    file: HistoryFile
    skip: int = 0
    """How many of the file's histories have a verdict."""


Replayed = tuple[FileJob, Verdict, Reach]


class Replaying:
    def __init__(self, setup: Setup, on_loaded: Callable[[Inventory], None]) -> None:
        self._python, self._on_loaded = setup.python, on_loaded
        self._is_spent = False
        self._reach = Reach()
        self.jobs: deque[FileJob] = deque()
        self.has_grown = False
        """Whether it leaks memory, and should be replaced once its jobs are done."""
        self._started = False
        self._own_files: set[str] | None = None
        self._replaying: Verdict | None = None
        self._stopped_for: str | None = None
        self._first_size = 0
        self._watchdog = Watchdog()
        self._stacks = tempfile.TemporaryFile()  # noqa: SIM115
        stacks = self._stacks.fileno()
        options = {"pass_fds": [stacks], "env": _DEFAULTS | os.environ}
        self.child = launch(setup.python, "durable_labs.replay.process", str(stacks), **options)
        self._process = psutil.Process(self.child.pid)
        self.child.link.send([setup, causes()])

    @property
    def is_busy(self) -> bool:
        return bool(self.jobs) or self._own_files is None

    def give(self, job: FileJob) -> None:
        self.jobs.append(job)
        self.child.link.send([job.file, job.skip])

    def hear(self, messages: list[Any]) -> Iterator[Replayed]:
        """The verdicts in these messages, or the one that its death amounts to."""
        self._watchdog.progress()
        for report in from_json(messages, list[Report]):
            match report.kind:
                case "loading":
                    self._started = True
                case "refused":
                    raise UsageError(report.text)
                case "failed":
                    raise KitError(f"The kit failed while it replayed.\n{report.text}")
                case "ready" if report.code:
                    self._own_files = set(report.code.files)
                    self._on_loaded(report.code)
                case "began":
                    self._replaying, self._reach = report.verdict, report.reach or Reach()
                case "verdict" if report.verdict:
                    yield self._advance(), report.verdict, report.reach or Reach()
                case "done":
                    self.jobs.popleft()
                case "spent":
                    self._is_spent = True
        if self.child.link.is_closed and not self._is_spent:
            yield from self._verdict_of_death()

    def watch(self) -> None:
        """Stop it if it spins, stalls or holds too much memory."""
        if not self.is_busy:
            self._watchdog.progress()
        size = self.jobs[0].file.size if self.jobs else 0
        cpu = (_TASK_SECONDS if self._replaying else _OTHER_SECONDS) + size / _FILE_BYTES_A_SECOND
        allowed = Allowance(cpu, STALL_SECONDS, MEMORY_BYTES + _BYTES_PER_FILE_BYTE * size)
        trouble = self._watchdog.look([self._process], allowed)
        with suppress(psutil.Error):
            if trouble and trouble.code != "exited":
                self._stop(trouble.code)
            elif self._own_files is not None:
                memory = usage_of(self._process).memory
                self._first_size = self._first_size or memory
                self.has_grown = memory > self._first_size + _LEAK_BYTES

    def _stop(self, cause: str) -> None:
        self._stopped_for = self._stopped_for or cause
        for _ in range(100):  # A loop that awaits spends most of its time in the SDK.
            self._process.send_signal(STACK_SIGNAL)
            time.sleep(0.01)
            if self._last_place():
                break
        self._process.kill()

    def _advance(self) -> FileJob:
        job, self._replaying = self.jobs[0], None
        self.jobs[0] = job._replace(skip=job.skip + 1)
        return job

    def _verdict_of_death(self) -> Iterator[Replayed]:
        if not self._started:
            raise UsageError(f"{self._python} did not start as Python 3.")
        finding = self._explain_end(self.child.end())
        raised = self._read_stacks().partition(RAISED)[2]
        if raised and not finding.place and not raised.startswith("SystemExit"):
            raise KitError(f"The kit failed while it replayed.\n{self._read_stacks()}")
        happened = finding.message.partition("\n")[0]
        if self._own_files is None:
            where = f"{finding.file}:{finding.line}: " if finding.place else ""
            raise UsageError(f"{where}The code cannot be loaded. {happened}")
        if verdict := self._replaying:
            verdict.problems = [Problem("crashed", None, finding)]
            job = self._advance()
            if verdict.index is None:
                self.jobs.popleft()
            yield job, verdict, self._reach
        elif self.jobs:
            job = self.jobs.popleft()
            yield job, Verdict(job.file.name).unreadable(f"reading it failed. {happened}"), Reach()

    def _read_stacks(self) -> str:
        return os.pread(self._stacks.fileno(), 10**7, 0).decode(errors="replace")

    def _last_place(self) -> Place | None:
        is_own = is_project_file if self._own_files is None else self._own_files.__contains__
        return first_place(places_in(self._read_stacks()), is_own)

    def _explain_end(self, status: int) -> Finding:
        place = self._last_place()
        match self._stopped_for:
            case "memory":
                fix = "Look for a loop that keeps adding to a list or a string."
                return Finding("memory", "It was stopped at more than 1 GB of memory.", fix).at(
                    place
                )
            case "stalled":
                return explain("stalled", f"It did nothing for {STALL_SECONDS} seconds.", place)
            case "spin":
                return explain("spin", "It used too much CPU time at a stretch.", place)
        how = self._read_stacks().partition(RAISED)[2] or (
            f"exit status {status}" if status >= 0 else signal.Signals(-status).name
        )
        return explain("exited", f"The process ended with {how}.", place)
