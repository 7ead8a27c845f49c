"""The process that forks a judge, in a cell of its own, for each job that its caller hands it.

Jobs come down standard input, pickled, as it asks for them. Only JSON goes back.
"""

import contextlib
import fcntl
import json
import os
import pickle
import select
import signal
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from durable_labs.binary import server_binary
from durable_labs.classroom.cells.cell import Cell
from durable_labs.classroom.cells.policy import TRIAL, Policy
from durable_labs.course import Course
from durable_labs.errors import KitError
from durable_labs.grading import Job, Judges
from durable_labs.host.nursery import Nurseries
from durable_labs.processes.keeper import ScratchFolder
from durable_labs.report.result import CheckResult


class CellJudges(Judges):
    def __init__(self, policy: Policy, scratch: Path, root: bool) -> None:
        super().__init__(policy.parallel)
        self._policy, self._scratch, self._root = policy, scratch, root

    def start_nurseries(self, trial: bool = False) -> Nurseries:
        """Ancestors, whose environment holds nothing of the user's."""
        environment = {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.defpath]),
            "PYTHONPATH": os.pathsep.join(sys.path),
            "HOME": "/tmp",
            "LANG": "C.UTF-8",
            "LABS_TEST_SERVER": server_binary(),
        }
        if trial:
            environment[TRIAL] = "1"
        kept = {name: os.environ[name] for name in {"LD_LIBRARY_PATH"} & os.environ.keys()}
        return Nurseries.start(f"{__package__}.ancestor", environment | kept)

    def enter_cell(self, ancestors: Nurseries, course: Path) -> Cell:
        return Cell(self._policy, ancestors, course, self._scratch, self._root)

    def sit(self, job: Job, on_check: Callable[[CheckResult], None]) -> None:
        cell = self.enter_cell(self.warm_up(), job.lab.root)
        self._nurseries, warden = cell.nurseries, cell.warden
        try:
            super().sit(job, lambda check: on_check(warden.review(check) if warden else check))
        finally:
            if warden:
                warden.stop_hosts()


def main() -> None:
    policy, root, trial = pickle.load(sys.stdin.buffer)
    with (
        contextlib.closing(ScratchFolder()) as scratch,
        CellJudges(policy, scratch.path, root) as judges,
    ):
        if trial:
            _try_a_cell(judges)
        _follow_caller()
        with contextlib.closing(judges.grade(_jobs())) as results:
            for result in results:
                print(json.dumps(result.to_json(histories=True)), flush=True)


def _jobs() -> Iterator[Job]:
    while True:
        print(json.dumps(None), flush=True)
        if (job := pickle.load(sys.stdin.buffer)) is None:
            return
        yield job


def _follow_caller() -> None:
    """End as soon as standard input closes. A thread to watch it would make forking unsafe."""
    closed = select.poll()
    closed.register(0, select.POLLHUP)
    signal.signal(signal.SIGIO, lambda *_: closed.poll(0) and sys.exit(1))
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)


def _try_a_cell(judges: CellJudges) -> NoReturn:
    if (pid := os.fork()) == 0:  # The scratch folder cannot be removed from inside the cell.
        try:
            judges.enter_cell(judges.start_nurseries(trial=True), Course.find().root)
            os._exit(0)
        except (KitError, OSError) as error:
            print(error, file=sys.stderr)
        finally:
            os._exit(1)
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


if __name__ == "__main__":
    try:
        main()
    except (EOFError, BrokenPipeError):  # The caller has gone.
        os._exit(1)
    except KitError as error:
        sys.exit(str(error))
