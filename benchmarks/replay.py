"""`labs replay` beside the SDK's own loop, and how it grows with events and with files.

The histories are recorded from real runs the first time, and kept in .labs/benchmarks/replay.
With --python, both sides replay in that interpreter, on its SDK.
"""

import argparse
import asyncio
import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import replay_orders as orders
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from timing import ENVIRONMENT, LABS, ROOT, compare, medians, seconds

from durable_labs.history.files import read_history, to_json
from durable_labs.history.steps import History
from durable_labs.judge.running.server import Server

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--size", type=int, default=2000, help="histories, a multiple of 20")
parser.add_argument("--python", default=sys.executable)
OPTIONS = parser.parse_args()

DATA = ROOT / f".labs/benchmarks/replay/{OPTIONS.size}"
BATCH = OPTIONS.size // 20
"""Runs recorded at once. The last of 20 batches is run by older code, and must fail replay."""
ROUNDS = {"start-up": 0, "short": BATCH, "long": 10 * BATCH}


async def record():
    shutil.rmtree(DATA, ignore_errors=True)
    (DATA / "orders").mkdir(parents=True)
    server = await Server.start()
    client = await server.connect("default")

    async def run(workflow, argument, path):
        handle = await client.start_workflow(workflow, argument, id=path.stem, task_queue="bench")
        await handle.result()
        path.write_text(to_json(History(handle.id, (await handle.fetch_history()).events)))

    def order(number):
        items = [f"item-{number * 7 + index}" for index in range(1 + number % 5)]
        path = DATA / f"orders/order-{number:04}.json"
        return run("Checkout", orders.Order(number, items, 199 + number), path)

    try:
        async with Worker(
            client,
            task_queue="bench",
            workflows=[orders.Checkout, orders.Countdown],
            activities=orders.Checkout.steps,
            workflow_runner=UnsandboxedWorkflowRunner(),
            debug_mode=True,
        ):
            for name, rounds in ROUNDS.items():
                await run("Countdown", rounds, DATA / f"{name}.json")
            for batch in range(20):
                if batch == 19:
                    orders.Checkout.steps = (orders.reserve, orders.ship, orders.charge)
                await asyncio.gather(*map(order, range(batch * BATCH, (batch + 1) * BATCH)))
    finally:
        server.close()
    (DATA / "complete").touch()


def labs(*paths):
    code = ROOT / "benchmarks/replay_orders.py"
    return [
        *LABS,
        "replay",
        *paths,
        "--code",
        code,
        "--python",
        OPTIONS.python,
        "--json",
        DATA / "labs.out",
    ]


def verdicts():
    return json.loads((DATA / "labs.out").read_text())["histories"]


def side_by_side():
    sdk = [OPTIONS.python, ROOT / "benchmarks/replay_sdk.py", DATA / "orders", DATA / "sdk.out"]
    print(f"{OPTIONS.size:,} histories on {psutil.cpu_count()} cores")
    compare({"the SDK's loop": sdk, "labs replay": labs(DATA / "orders")}, exits=(0, 1))
    rows, failed = verdicts(), set(json.loads((DATA / "sdk.out").read_text()))
    agree = sum(
        row["verdict"]
        == ("nondeterministic" if read_history(ROOT / row["file"]).run_id in failed else "ok")
        for row in rows
    )
    print("  temporalio", json.loads((DATA / "labs.out").read_text())["temporalio"])
    print(f"  {agree:,} of {len(rows):,} verdicts agree; {len(failed)} are nondeterministic")
    return agree == len(rows) == 20 * BATCH and len(failed) == BATCH


def by_events():
    paths = [DATA / f"{name}.json" for name in ROUNDS]
    base, *times = medians(*(partial(seconds, labs(path)) for path in paths), rounds=3)
    print(f"One history, less {base:.2f} s of start-up")
    for path, took in zip(paths[1:], times, strict=True):
        events = len(read_history(path).events)
        each = (took - base) / events * 1e6
        print(f"  {events:6,} events  {took - base:5.2f} s  {each:4.0f} µs an event")


def by_files():
    print("Peak resident memory, of the command and its processes together")
    files = sorted((DATA / "orders").iterdir())
    for paths in (files[: 2 * BATCH], [DATA / "orders"], [DATA / "orders"] * 4):
        process = psutil.Popen(labs(*paths), env=ENVIRONMENT, stdout=subprocess.DEVNULL)
        peak = 0
        while process.poll() is None:
            with suppress(psutil.Error):
                family = (process, *process.children())
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        print(f"  {len(verdicts()):6,} files  {peak / 1e6:4.0f} MB")


if __name__ == "__main__":
    if not (DATA / "complete").exists():
        print("Recording the histories, once…", flush=True)
        asyncio.run(record())
    agreed = side_by_side()
    if OPTIONS.python == sys.executable:  # Older SDKs cannot replay these cancelled timers.
        by_events()
    by_files()
    sys.exit(not agreed)
