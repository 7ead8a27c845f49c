"""Hand jobs to a supervisor, which grades each in a container of its own, on every core."""

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from durable_labs import machine
from durable_labs.confinement.messages import Graded, NextJob, Opening
from durable_labs.confinement.policy import Policy
from durable_labs.errors import KitError, UsageError
from durable_labs.grading.job import Job, PackedJob
from durable_labs.model.records import from_json, to_json
from durable_labs.model.result import LabResult
from durable_labs.processes.child import Child
from durable_labs.processes.start import module_command


def require_confinement() -> None:
    """Raise a UsageError where bubblewrap cannot confine."""
    machine.require_limits()
    if obstacle := obstacle_to(Policy("container")):
        raise UsageError(
            f"Submissions cannot be confined on this machine: {obstacle}\n"
            "They are other people's code, and would run with all your rights. "
            "On a machine that is itself disposable, add --unconfined."
        )


def obstacle_to(policy: Policy) -> str | None:
    """Why code cannot be confined in this way here, found by trying."""
    if sys.platform != "linux":
        return "that needs Linux."
    if policy.isolation == "container" and not shutil.which("bwrap"):
        return "bwrap was not found. Install your system's bubblewrap package."
    with tempfile.TemporaryFile() as errors:
        trial = _supervisor(policy, trial=True, stderr=errors)
        with trial as supervisor, contextlib.suppress(EOFError):
            supervisor.link.receive()
            return None
        errors.seek(0)
        return errors.read().decode(errors="replace").strip() or "the container did not start."


def grade_submissions(
    submissions: Iterable[Sequence[Job]], *, confined: bool
) -> Iterator[list[LabResult]]:
    """Each submission's results, lazily and in order. Any process or thread may call it."""
    return grade_under(Policy("container" if confined else "none"), submissions)


def grade_under(policy: Policy, submissions: Iterable[Sequence[Job]]) -> Iterator[list[LabResult]]:
    sizes = deque[int]()

    def jobs() -> Iterator[Job]:
        for submission in submissions:
            sizes.append(len(submission))
            yield from submission

    with contextlib.closing(_grade(policy, jobs())) as results:
        for first in results:
            while not (size := sizes.popleft()):
                yield []
            yield [first, *itertools.islice(results, size - 1)]
    yield from ([] for _ in sizes)


def _grade(policy: Policy, jobs: Iterator[Job]) -> Generator[LabResult]:
    if (first := next(jobs, None)) is None:
        return
    machine.require_limits()
    jobs, unanswered = itertools.chain([first], jobs), 0
    with _supervisor(policy, trial=False) as supervisor:
        has_all = False
        while unanswered or not has_all:
            try:
                graded = from_json(supervisor.link.receive(), Graded)
            except EOFError:
                status = supervisor.end()
                raise KitError(f"The grading process ended early, with status {status}.") from None
            if graded.result:
                unanswered -= 1
                yield graded.result
            elif job := next(jobs, None):
                unanswered += 1
                supervisor.link.send(to_json(NextJob(str(job.lab.root), PackedJob.of(job))))
            else:
                has_all = True
                supervisor.link.send(None)


@contextlib.contextmanager
def _supervisor(policy: Policy, trial: bool, **options: Any) -> Iterator[Child]:
    command = module_command("durable_labs.confinement.supervisor")
    if policy.isolation == "container":
        # This outer layer hides nothing. It gives the right to make namespaces, and it guards the
        # interpreter, which a host can reach through /proc/self/exe.
        python = str(Path(sys.executable).resolve())
        outer = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", python, python, "--cap-add", "ALL"]
        as_root = ["--unshare-user", "--uid", "0", "--gid", "0"] if os.geteuid() else []
        command = [*outer, *as_root, *command]
    supervisor = Child.spawn(command, **options)
    try:
        supervisor.link.send(Opening(policy, os.geteuid() == 0, trial))
        yield supervisor
    finally:
        supervisor.end()
