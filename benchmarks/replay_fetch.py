"""`labs replay --address` beside the SDK's `list_workflows().map_histories()` loop."""

import argparse
import asyncio
import json
import shutil
import sys
import tempfile
from pathlib import Path

import replay_orders as orders
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from timing import LABS, ROOT, compare


async def fill(client, size):
    at_once = asyncio.Semaphore(20)

    async def order(number):
        argument = orders.Order(number, [f"item-{number}"], 199 + number)
        async with at_once:
            await client.execute_workflow("Checkout", argument, id=f"o{number}", task_queue="bench")

    async with Worker(
        client,
        task_queue="bench",
        workflows=[orders.Checkout],
        activities=orders.Checkout.steps,
        workflow_runner=UnsandboxedWorkflowRunner(),
        debug_mode=True,
    ):
        await asyncio.gather(*map(order, range(size)))
    while (await client.count_workflows("ExecutionStatus='Completed'")).count < size:
        await asyncio.sleep(0.2)


async def main(size, folder):
    temporal = shutil.which("temporal") or str(ROOT / ".venv/temporal/bin/temporal")
    async with await WorkflowEnvironment.start_local(dev_server_existing_path=temporal) as server:
        await fill(server.client, size)
        address = server.client.service_client.config.target_host
        code = ROOT / "benchmarks/replay_orders.py"
        sdk = [sys.executable, ROOT / "benchmarks/replay_sdk.py", address, folder / "sdk.json"]
        labs = [
            *LABS,
            "replay",
            "--address",
            address,
            "--code",
            code,
            "--json",
            folder / "labs.json",
        ]
        print(f"Fetching and replaying {size:,} runs from a dev server")
        await asyncio.to_thread(compare, {"the SDK's loop": sdk, "labs replay": labs})
    verdicts = [
        row["verdict"] for row in json.loads((folder / "labs.json").read_text())["histories"]
    ]
    return verdicts == ["ok"] * size and json.loads((folder / "sdk.json").read_text()) == []


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="runs")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not asyncio.run(main(parser.parse_args().size, Path(scratch))))
