"""Grade other people's code, each answer in a cell of its own, on every core."""

import contextlib
import itertools
import json
import os
import pickle
import shutil
import subprocess
import sys
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path

from durable_labs import machine
from durable_labs.classroom.cells.policy import Policy
from durable_labs.errors import KitError, UsageError
from durable_labs.grading import Job
from durable_labs.report.result import LabResult


def require_confinement() -> None:
    """Raise a UsageError where bubblewrap cannot confine."""
    machine.require_limits()
    if obstacle := obstacle_to(Policy("sandbox")):
        raise UsageError(
            f"Submissions cannot be confined on this machine: {obstacle}\n"
            "They are other people's code, and would run with all your rights. "
            "On a machine that is itself disposable, add --unconfined."
        )


def obstacle_to(policy: Policy) -> str | None:
    """Why a cell cannot be set up here, found by setting one up."""
    if sys.platform != "linux":
        return "that needs Linux."
    if policy.isolation == "sandbox" and not shutil.which("bwrap"):
        return "bwrap was not found. Install your system's bubblewrap package."
    done = subprocess.run(_proctor(policy), input=_opening(policy, trial=True), capture_output=True)
    said = done.stderr.decode(errors="replace").strip()
    return (said or "the sandbox did not start.") if done.returncode else None


def grade_submissions(
    submissions: Iterable[Sequence[Job]], *, confined: bool
) -> Iterator[list[LabResult]]:
    """Each submission's results, lazily and in order. Any process or thread may call it."""
    return grade_under(Policy("sandbox" if confined else "none"), submissions)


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
    jobs = itertools.chain([first], jobs)
    pipe = subprocess.PIPE
    proctor = subprocess.Popen(_proctor(policy), stdin=pipe, stdout=pipe, start_new_session=True)
    assert proctor.stdin and proctor.stdout
    with contextlib.suppress(BrokenPipeError), proctor:
        proctor.stdin.write(_opening(policy, trial=False))
        proctor.stdin.flush()
        for line in proctor.stdout:
            if not line.endswith(b"\n"):
                break
            if result := json.loads(line):
                yield LabResult.from_json(result)
            else:
                pickle.dump(next(jobs, None), proctor.stdin)
                proctor.stdin.flush()
    if proctor.wait():
        raise KitError(f"The grading process ended early, with status {proctor.returncode}.")


def _opening(policy: Policy, trial: bool) -> bytes:
    return pickle.dumps((policy, os.geteuid() == 0, trial))


def _proctor(policy: Policy) -> list[str]:
    command = [sys.executable, "-P", "-m", "durable_labs.classroom.cells.proctor"]
    if policy.isolation != "sandbox":
        return command
    # This outer layer hides nothing. It gives the right to make namespaces, and it guards the
    # interpreter, which a host can reach through /proc/self/exe.
    python = str(Path(sys.executable).resolve())
    outer = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", python, python, "--cap-add", "ALL"]
    as_root = ["--unshare-user", "--uid", "0", "--gid", "0"] if os.geteuid() else []
    return [*outer, *as_root, *command]
