"""The kit against benchmarks/baseline, a pytest suite written as the SDK documents.

Times are of whole processes, taking turns with the baseline. Nothing is remembered, except where
a row says unchanged.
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

from timing import ENVIRONMENT, LABS, ROOT, medians, seconds

from durable_labs.course import Course
from durable_labs.course.variants import wrong_variants

COURSE = Course(ROOT)
THREE_WEIGHTS = COURSE.select(["101", "203", "301"])
ROWS = ("failure", "cold", "warm", "track", "course", "untouched", "unchanged", "labs")
MAKE_GRADE = ["make", "grade", f"LABS={shlex.join(LABS)}"]
PATIENCE = 120
EDITING = 0.2
"""Seconds between the prompt of `labs watch` and the save."""


def pytest(*files):
    return seconds([sys.executable, "-m", "pytest", "-q", *files], cwd=ROOT / "benchmarks/baseline")


def one_test():
    return pytest("test_one.py")


def same_scenarios(*labs):
    return pytest(*(f"test_{lab.id}.py" for lab in labs))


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
        for lab in COURSE.labs:
            shutil.copy(lab.solution, lab.exercise(self._solved))
        # Both sides compile their bytecode before anything counts.
        pytest("--collect-only")
        from_solutions(COURSE.labs[0])

    def failure(self):
        def median_lab():
            return statistics.median(map(self._save_wrong, COURSE.labs))

        yield "`labs watch`: save to first failure, median lab", *self._long(median_lab), 0.5

    def cold(self):
        for lab in THREE_WEIGHTS:
            yield f"Lab {lab.id}, cold", *self._like_for_like(from_solutions, lab), 1

    def warm(self):
        for lab in THREE_WEIGHTS:
            yield f"Lab {lab.id}, warm in `watch`", *self._like_for_like(self._save_right, lab), 0.5

    def track(self):
        labs = COURSE.select(["foundations"])
        yield "The first track", *self._like_for_like(from_solutions, *labs), 0.5

    def course(self):
        """In the solved workspace, so that `unchanged` need not grade it all again."""
        grade = partial(seconds, [*LABS, "grade", "--fresh"], self._solved)
        yield "The whole course", *self._long(grade), 90

    def untouched(self):
        workspace = self._new_workspace()
        # Make exits with 2 for a crash as well, so first see that the grading itself works.
        seconds([*LABS, "grade"], self._new_workspace(), exits=(1,))
        yield self._quick("`make grade`, untouched", MAKE_GRADE, workspace, exits=(2,))
        yield self._quick("`labs list`, untouched", [*LABS, "list"], workspace)
        yield self._quick("`labs hint`", [*LABS, "hint"], workspace)
        yield self._quick("`labs --help`", [*LABS, "--help"], workspace)

    def unchanged(self):
        seconds(MAKE_GRADE, self._solved)
        yield self._quick("`make grade`, solved and unchanged", MAKE_GRADE, self._solved)
        yield self._quick("`labs list`, solved and unchanged", [*LABS, "list"], self._solved)

    def each_lab(self):
        measures = [partial(from_solutions, lab) for lab in COURSE.labs]
        return dict(zip(COURSE.labs, medians(*measures, rounds=self._course_rounds), strict=True))

    def _like_for_like(self, ours, *labs):
        return medians(partial(ours, *labs), partial(same_scenarios, *labs), rounds=self._rounds)

    def _long(self, ours):
        """Ours has few rounds, so each is set against several one-test runs."""

        def steady():
            return medians(one_test, rounds=self._rounds)[0]

        return medians(ours, steady, rounds=self._course_rounds)

    def _quick(self, what, command, workspace, exits=(0,)):
        ours = partial(seconds, command, workspace, exits)
        return what, *medians(ours, one_test, rounds=self._rounds), 0.3

    def _new_workspace(self):
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        return shutil.copytree(self._untouched, folder, symlinks=True, dirs_exist_ok=True)

    def _save_wrong(self, lab):
        wrong = next(variant for variant in wrong_variants(lab) if variant.name != "stub")
        return self._save(lab, wrong.answer.source, "Try:")

    def _save_right(self, lab):
        return self._save(lab, lab.solution.read_text("utf-8"), r"(?<!\d)(\d+) / \1 points")

    def _save(self, lab, text, awaited):
        """Seconds from the save until the screen shows what is awaited, before the next prompt."""
        workspace = self._new_workspace()
        draft = workspace / "draft"
        draft.write_text(text, "utf-8")
        with watching(lab, workspace) as terminal:
            began = time.perf_counter()
            draft.replace(lab.exercise(workspace))
            shown = read_until(terminal, f"{awaited}|q quit")
            took = time.perf_counter() - began
        if shown == "q quit":
            sys.exit(f"labs watch graded lab {lab.id} without showing {awaited!r}.")
        return took


def print_row(what, ours, baseline, target):
    ratio = ours / baseline
    verdict = "met" if ratio <= target else "missed"
    cells = what, f"{ours:.2f} s", f"{baseline:.2f} s", f"{ratio:.2f}", f"≤ {target:g}", verdict
    print(f"| {' | '.join(cells)} |", flush=True)


def print_labs(times):
    """The last row of the first table, and then a table of its own."""
    middle = statistics.median(times[lab] for lab in COURSE.select(["orders", "batches"]))
    print_row("Median lab of tracks 2 and 3, against lab 103", middle, times[COURSE.one("103")], 3)
    print("\n| Lab | From solutions |\n|---|--:|")
    for lab, took in times.items():
        print(f"| {lab.id} {lab.title} | {took:.2f} s |")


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
        print("| What | Ours | Baseline | Ratio | Target | |\n|---|--:|--:|--:|--:|---|")
        for name in (name for name in ROWS if name in options.rows or not options.rows):
            if name == "labs":
                print_labs(bench.each_lab())
            else:
                for row in getattr(bench, name)():
                    print_row(*row)


if __name__ == "__main__":
    main()
