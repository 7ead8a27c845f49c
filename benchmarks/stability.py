"""Grade the solutions under many seeds, half of them on busy cores.

Fails if a grade differs between runs, or if a process or a temporary file is left behind.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from timing import ENVIRONMENT, LABS, ROOT


@contextlib.contextmanager
def busy_cores(count):
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def processes_using(scratch):
    found = psutil.process_iter(["environ"])
    return [p for p in found if (p.info["environ"] or {}).get("TMPDIR") == scratch]


def left_behind(scratch):
    deadline = time.monotonic() + 5
    while processes_using(scratch) and time.monotonic() < deadline:
        time.sleep(0.05)
    return [*processes_using(scratch), *Path(scratch).iterdir()]


def run(command, busy):
    """The command's exit code and output, and whatever it left behind."""
    with tempfile.TemporaryDirectory() as scratch, busy_cores(os.cpu_count() * busy):
        environment = ENVIRONMENT | {"TMPDIR": scratch}
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        return done, left_behind(scratch)


def shortfalls(output):
    labs = json.loads(output)["labs"]
    return [(lab["id"], c) for lab in labs for c in lab["checks"] if c["status"] != "passed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labs", nargs="*")
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--variants", action="store_true", help="run `labs verify` instead")
    parser.add_argument("--as-is", action="store_true", help="add no load to the machine")
    options = parser.parse_args()
    command = ["verify"] if options.variants else ["grade", "--from=solutions", "--json=-"]

    differed = 0
    for seed in range(options.first_seed, options.first_seed + options.runs):
        began, busy = time.perf_counter(), seed % 2 == 0 and not options.as_is
        done, left = run([*LABS, *command, *options.labs, f"--seed={seed}"], busy)
        took = time.perf_counter() - began
        load = os.getloadavg()[0]
        print(f"seed {seed:3}  load {load:4.1f} {took:6.1f} s  exit {done.returncode}", flush=True)
        if done.returncode or left:
            differed += 1
            print(done.stdout if options.variants else shortfalls(done.stdout), done.stderr, left)
    print(f"{differed} of {options.runs} runs differed or left something behind")
    return differed > 0


if __name__ == "__main__":
    sys.exit(main())
