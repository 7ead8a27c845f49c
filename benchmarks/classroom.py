"""`labs class grade` against running the hand-written suite, baseline/, once for each student.

Every lab file is distinct, nothing is remembered, and the class run is confined. The two are
compared on right answers, because a wrong one can hang that suite. The kit is also timed on a mixed
class, where one file in four is a wrong variant.
"""

import argparse
import contextlib
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from timing import ENVIRONMENT, LABS, ROOT, WITH_BASELINE, baseline, medians, seconds

sys.path.insert(0, str(ROOT / "tests"))
from classes import gradebook, write_files
from kit import COURSE

from durable_labs.course.variants import wrong_variants

TARGET = 4


def make_class(folder, labs, size, mixed):
    """Small and large classes have the same mix: it repeats every 20 students."""
    for number in range(size):
        draw, files = random.Random(number % 20), {}
        for place, lab in enumerate(labs):
            source = lab.solution.read_text()
            if mixed and (number + place) % 4 == 3:
                source = draw.choice(wrong_variants(lab)).answer.source
            files[lab.file_name] = f"{source}\nSTUDENT = {number}\n"
        write_files(folder / f"student{number}", files)
    return folder


def watch(command):
    """Seconds, and the peak resident MB of the command itself and of all its processes."""
    began, own, total = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, cwd=ROOT, env=ENVIRONMENT, stdout=log, stderr=log)
        while True:
            with contextlib.suppress(psutil.Error):
                sizes = [p.memory_info().rss for p in (process, *process.children(recursive=True))]
                own, total = max(own, sizes[0]), max(total, sum(sizes))
            with contextlib.suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                code = process.wait(0.25)
                break
        if code:
            log.seek(0)
            sys.exit(f"{command} exited with {code}\n{log.read()}")
    return time.perf_counter() - began, own / 1e6, total / 1e6


def suite_for_each(labs, students):
    files = [f"test_{lab.id}.py" for lab in labs]
    return sum(baseline(*files, "-o", f"pythonpath={shlex.quote(str(it))}") for it in students)


def class_command(sent, labs):
    command = [*LABS, "class", "grade", sent, "--out", f"{sent}-out", "--seed", "0"]
    return [*command, "--labs", *(lab.id for lab in labs)]


def compare(scratch, size):
    labs = COURSE.select(WITH_BASELINE)
    right = make_class(scratch / "right", labs, size, mixed=False)
    mixed = make_class(scratch / "mixed", labs, size, mixed=True)
    baseline("--collect-only")  # Its bytecode is compiled before anything counts.
    # Half before and half after, so that a drift in the machine's speed hurts both alike.
    students = sorted(right.iterdir())
    theirs = suite_for_each(labs, students[::2])
    ours = seconds(class_command(right, labs))
    theirs += suite_for_each(labs, students[1::2])
    scores = {row["score"] for row in gradebook(Path(f"{right}-out")).values()}
    if scores != {str(sum(check.points for lab in labs for check in lab.checks))}:
        sys.exit(f"Not every right answer got full marks: {scores}")
    verdict = "met" if theirs / ours >= TARGET else "missed"
    print(f"{size} students, labs {', '.join(WITH_BASELINE)}")
    print(f"  the suite for each {theirs:7.1f} s")
    print(f"  labs class grade   {ours:7.1f} s  {theirs / ours:.2f}x as fast; {TARGET}: {verdict}")
    print(f"  a mixed class      {seconds(class_command(mixed, labs)):7.1f} s")
    [again] = medians(lambda: seconds(class_command(mixed, labs)), rounds=3)
    print(f"  unchanged rerun    {again:7.1f} s", flush=True)


def grow(scratch, sizes):
    labs = COURSE.select(["103"])
    for size in sizes:
        sent = make_class(scratch / f"class{size}", labs, size, mixed=True)
        took, own, total = watch(class_command(sent, labs))
        print(f"{size} students, lab 103: {took:.1f} s, {own:.0f} MB itself, {total:.0f} MB in all")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=20, help="default 20")
    parser.add_argument(
        "--grow", action="store_true", help="instead, time lab 103 for these and ten times as many"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.grow:
            grow(Path(scratch), [options.students, 10 * options.students])
        else:
            compare(Path(scratch), options.students)


if __name__ == "__main__":
    main()
