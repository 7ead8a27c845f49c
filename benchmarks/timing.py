"""What the benchmarks share: whole-process timing, with compiled bytecode on both sides."""

import os
import resource
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

ROOT = Path(__file__).parents[1]
LABS = [sys.executable, "-m", "durable_labs"]
WITH_BASELINE = ("101", "203", "301")
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


def seconds(command, cwd=ROOT, exits=(0,)):
    began = time.perf_counter()
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    took = time.perf_counter() - began
    if done.returncode not in exits:
        sys.exit(f"{command} exited with {done.returncode}\n{done.stdout}{done.stderr}")
    return took


def baseline(*arguments):
    """Seconds for a pytest run of the hand-written suite."""
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    return seconds(command, cwd=ROOT / "benchmarks/baseline")


def medians(*measures, rounds=5):
    """The median of each measure. They take turns, so that a noisy moment hurts all alike."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def compare(commands, exits=(0,)):
    """Print how two named commands compare, in wall-clock time and CPU time."""
    cpu = {name: [] for name in commands}

    def measure(name):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        took = seconds(commands[name], exits=exits)
        cpu[name].append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        return took

    times = medians(*(partial(measure, name) for name in commands), rounds=3)
    for name, took in zip(commands, times, strict=True):
        print(f"  {name:15} {took:6.2f} s  ({statistics.median(cpu[name]):.1f} s of CPU)")
    print(f"  {times[0] / times[1]:.2f} times as fast: whole processes, median of 3")
