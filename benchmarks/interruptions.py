"""Interrupt the kit as a laptop does, and see that no point is lost and nothing is left behind.

`pauses` stops every process of `make grade FROM=solutions` for 45 s, at three random moments.
`saves` saves a lab 600 times under `labs watch`, faster than it can be graded.
"""

import argparse
import contextlib
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from stability import left_behind
from timing import ENVIRONMENT, LABS, ROOT

from durable_labs.course import Course, stubs


def send(number, processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def pauses(environment, chance):
    command = ["make", "grade", "FROM=solutions"]
    with psutil.Popen(command, cwd=ROOT, env=environment) as make:
        for _ in range(3):
            time.sleep(chance.uniform(2, 10))
            assert make.poll() is None, "the grading ended before its third pause"
            family = [make, *make.children(recursive=True)]
            send(signal.SIGSTOP, family)
            time.sleep(45)
            send(signal.SIGCONT, family)
        return make.wait()


def saves(environment, chance):
    lab = Course(ROOT).one("103")
    with tempfile.TemporaryDirectory() as workspace:
        answer = lab.exercise(Path(workspace))
        answer.parent.mkdir(parents=True)
        answer.write_text(stubs.pristine(lab))
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        command = [*LABS, "watch", lab.id]
        with subprocess.Popen(command, cwd=workspace, env=environment, **options) as watch:
            for number in range(600):
                time.sleep(chance.uniform(0.02, 0.3))
                answer.write_text(f"{lab.solution.read_text()}# {number}\n")
            assert watch.poll() is None, "`labs watch` ended by itself"
            watch.send_signal(signal.SIGINT)
    return 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["pauses", "saves"])
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupt = {"pauses": pauses, "saves": saves}[options.kind]
    with tempfile.TemporaryDirectory() as scratch:
        status = interrupt(ENVIRONMENT | {"TMPDIR": scratch}, random.Random(options.seed))
        left = left_behind(scratch)
    print(f"exit {status}, and left behind: {left or 'nothing'}")
    return bool(status or left)


if __name__ == "__main__":
    sys.exit(main())
