"""The kit against benchmarks/baseline, a pytest suite written as the SDK documents.

Times are of whole processes, taking turns with the baseline. Nothing is remembered, except where
a row says unchanged. Where a row names no suite, the baseline is the unit: a run of one test.
"""

import argparse
import os
import pty
import re
import select
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from timing import ENVIRONMENT, LABS, ROOT, WITH_BASELINE, baseline, medians, seconds

from durable_labs.course import Course
from durable_labs.course.variants import wrong_variants

COURSE = Course(ROOT)
TIME_SKIPPING = [lab for lab in COURSE.labs if not lab.front_matter.get("dev_server")]
"""The other labs wait in real time."""
ROWS = ("labs", "course", "cold", "failure", "quick")
MAKE_GRADE = ["make", "grade", f"LABS={shlex.join(LABS)}"]
PATIENCE = 120
EDITING = 0.2
"""Seconds between the prompt of `labs watch` and the save."""


def one_test():
    return baseline("test_one.py")


def from_solutions(*labs):
    """With `--from`, nothing is remembered."""
    return seconds([*LABS, "grade", *(lab.id for lab in labs), "--from", "solutions"])


def read_until(terminal, pattern):
    shown = b""
    while not (found := re.search(pattern.encode(), shown)):
        try:
            more = select.select([terminal], [], [], PATIENCE)[0] and os.read(terminal, 65536)
        except OSError:  # How Linux says that the program has ended.
            more = b""
        if not more:
            sys.exit(f"labs watch never showed {pattern!r}:\n{shown.decode(errors='replace')}")
        shown += more
    return found[0].decode()


@contextmanager
def watching(lab, workspace):
    """The terminal of a `labs watch` that has graded the lab's stub and waits for a save."""
    terminal, its_end = pty.openpty()
    watch = subprocess.Popen(
        [*LABS, "watch", lab.id],
        cwd=workspace,
        env=ENVIRONMENT | {"TERM": "xterm"},
        stdin=its_end,
        stdout=its_end,
        stderr=its_end,
    )
    os.close(its_end)
    try:
        read_until(terminal, "q quit")
        time.sleep(EDITING)
        yield terminal
        os.write(terminal, b"q")
        while watch.poll() is None:  # It cannot quit while its output is blocked.
            with suppress(OSError):
                if select.select([terminal], [], [], 0.02)[0]:
                    os.read(terminal, 65536)
    finally:
        watch.kill()
        watch.wait()
        os.close(terminal)


class Bench:
    """Each group of rows is a method that yields (what, our time, the baseline's, target)."""

    def __init__(self, scratch, rounds):
        self._scratch = scratch
        self._rounds = rounds
        self._course_rounds = max(1, rounds // 3)
        self._untouched = scratch / "untouched"
        seconds([*LABS, "init", self._untouched])
        self._solved = self._new_workspace()
        for lab in TIME_SKIPPING:
            shutil.copy(lab.solution, lab.exercise(self._solved))
        self.by_lab = {}
        """More tables: for each heading, each lab's time in units."""
        # Both sides compile their bytecode before anything counts.
        baseline("--collect-only")
        from_solutions(COURSE.labs[0])

    def labs(self):
        times, unit = self._each_lab("From solutions", from_solutions)
        slowest = max(times, key=times.get)
        yield f"The slowest lab on the time-skipping server ({slowest.id})", times[slowest], unit, 5

    def course(self):
        """In the solved workspace, so that `quick` need not grade it all again."""
        command = [*LABS, "grade", *(lab.id for lab in TIME_SKIPPING), "--fresh"]
        grade, count = partial(seconds, command, self._solved), len(TIME_SKIPPING)
        took, unit = medians(grade, self._unit, rounds=self._course_rounds)
        yield f"The whole course, for each of its {count} such labs", took / count, unit, 1

    def cold(self):
        for lab in COURSE.select(WITH_BASELINE):
            ours, theirs = partial(from_solutions, lab), partial(baseline, f"test_{lab.id}.py")
            times = medians(ours, theirs, rounds=self._rounds)
            target = None if lab.id == "101" else 0.5
            yield f"Lab {lab.id} cold, against its hand-written suite", *times, target

    def failure(self):
        times, unit = self._each_lab("Save to first failure", self._save_wrong)
        what, slowest = "`watch`: save to first failure", max(times, key=times.get)
        yield f"{what}, median lab", statistics.median(times.values()), unit, 0.15
        yield f"{what}, slowest lab ({slowest.id})", times[slowest], unit, 1

    def quick(self):
        exits = (0,) if COURSE.labs == TIME_SKIPPING else (2,)  # The others are not started.
        seconds([*LABS, "grade"], self._solved, exits=(0, 1))
        yield self._quick("`make grade`, solved and unchanged", MAKE_GRADE, self._solved, exits)
        yield self._quick("`labs list`, solved and unchanged", [*LABS, "list"], self._solved)
        yield self._quick("`labs hint`, untouched", [*LABS, "hint"], self._new_workspace())

    def _unit(self):
        return medians(one_test, rounds=self._rounds)[0]

    def _each_lab(self, heading, measure):
        """Each lab's time, and the unit. A run of the one test follows every fifth lab."""
        samples, units = {lab: [] for lab in TIME_SKIPPING}, []
        for number, lab in enumerate(TIME_SKIPPING * self._course_rounds):
            samples[lab].append(measure(lab))
            if number % 5 == 0:
                units.append(one_test())
        times = {lab: statistics.median(taken) for lab, taken in samples.items()}
        unit = statistics.median(units)
        self.by_lab[heading] = {lab: took / unit for lab, took in times.items()}
        return times, unit

    def _quick(self, what, command, workspace, exits=(0,)):
        ours = partial(seconds, command, workspace, exits)
        return what, *medians(ours, one_test, rounds=self._rounds), 0.2

    def _new_workspace(self):
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        return shutil.copytree(self._untouched, folder, symlinks=True, dirs_exist_ok=True)

    def _save_wrong(self, lab):
        """Seconds from saving the lab's first wrong variant until the screen explains it."""
        wrong = next(variant for variant in wrong_variants(lab) if variant.name != "stub")
        workspace = self._new_workspace()
        draft = workspace / "draft"
        draft.write_text(wrong.answer.source, "utf-8")
        with watching(lab, workspace) as terminal:
            began = time.perf_counter()
            draft.replace(lab.exercise(workspace))
            shown = read_until(terminal, "Try:|q quit")
            took = time.perf_counter() - began
        if shown == "q quit":
            sys.exit(f"labs watch graded lab {lab.id} without showing a failure.")
        return took


def print_row(what, ours, theirs, target):
    ratio = ours / theirs
    verdict = f"{target:g}: {'met' if ratio <= target else 'missed'}" if target else "none"
    print(f"| {what} | {ours:.2f} s | {theirs:.2f} s | {ratio:.2f} | {verdict} |", flush=True)


def print_labs(heading, units):
    print(f"\n| Lab | {heading}, in units |\n|---|--:|")
    for lab, ratio in units.items():
        print(f"| {lab.id} {lab.title} | {ratio:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; default all")
    parser.add_argument(
        "--rounds", type=int, default=3, help="default 3; rows that cover every lab get a third"
    )
    options = parser.parse_args()
    if unknown := set(options.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.rounds)
        print("| What | Ours | Baseline | Ratio | Target |\n|---|--:|--:|--:|---|")
        for name in (name for name in ROWS if name in options.rows or not options.rows):
            for row in getattr(bench, name)():
                print_row(*row)
        for heading, units in bench.by_lab.items():
            print_labs(heading, units)


if __name__ == "__main__":
    main()
