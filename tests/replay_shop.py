"""A small project, and histories of it, for the tests of `labs replay`."""

import asyncio
import importlib
import json
import sys
from contextlib import asynccontextmanager

from kit import labs
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from durable_labs.history.files import to_json
from durable_labs.history.steps import History
from durable_labs.judge.running.server import Server

FILES = {
    "shop/__init__.py": "",
    "shop/models.py": """
from dataclasses import dataclass

@dataclass
class Order:
    name: str
    cents: int
""",
    "shop/flows.py": """
import os
import sys
import time
from datetime import timedelta

from temporalio import activity, workflow

from .models import Order

TIMEOUT = timedelta(seconds=30)

@activity.defn
async def charge(cents: int) -> str:
    return f"paid {cents}"

@workflow.defn
class Receipt:
    @workflow.run
    async def run(self, queue: str) -> None: ...

@workflow.defn
class Checkout:
    def __init__(self) -> None:
        self.approved = False

    @workflow.signal
    def approve(self) -> None:
        self.approved = True

    @workflow.run
    async def run(self, order: Order) -> str:
        # first
        paid = await workflow.execute_activity(charge, order.cents, start_to_close_timeout=TIMEOUT)
        await workflow.sleep(0.01)
        # waiting
        await workflow.wait_condition(lambda: self.approved)
        # approved
        info = workflow.info()
        await workflow.execute_child_workflow(
            Receipt.run, info.task_queue, id=f"{info.workflow_id}-receipt"
        )
        return f"{order.name} {paid}"
""",
    "shop/secret.py": """
import os

from temporalio.api.common.v1 import Payload
from temporalio.converter import DataConverter, PayloadCodec, WithSerializationContext

class Salted(PayloadCodec, WithSerializationContext):
    '''Like a cipher, it never encodes a value twice alike, and its key depends on the context.'''

    def __init__(self, key=b""):
        self.key = key

    def with_context(self, context):
        return Salted(f"{type(context)} {context.namespace} {context.workflow_id}".encode())

    async def encode(self, payloads):
        metadata = {"encoding": b"binary/salted", "key": self.key}
        return [
            Payload(metadata=metadata, data=os.urandom(8) + payload.SerializeToString())
            for payload in payloads
        ]

    async def decode(self, payloads):
        assert all(payload.metadata["key"] == self.key for payload in payloads)
        return [Payload.FromString(payload.data[8:]) for payload in payloads]

converter = DataConverter(payload_codec=Salted())
""",
}


def write_shop(folder, *edits):
    """The project, with each (old, new) replaced."""
    assert all(any(old in text for text in FILES.values()) for old, _ in edits)
    for name, text in FILES.items():
        for old, new in edits:
            text = text.replace(old, new)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def replay(folder, *args, code="shop/flows.py"):
    """The exit code, and the rows of the JSON report."""
    done = labs("replay", *args, "--code", code, "--json", "-", cwd=folder)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)["histories"]


def import_shop(folder):
    sys.path.insert(0, str(write_shop(folder)))
    try:
        return importlib.import_module("shop.flows"), importlib.import_module("shop.secret")
    finally:
        sys.path.pop(0)


@asynccontextmanager
async def working(flows, client, queue):
    async with Worker(
        client,
        task_queue=queue,
        workflows=[flows.Checkout, flows.Receipt],
        activities=[flows.charge],
        workflow_runner=UnsandboxedWorkflowRunner(),
        build_id="tests",
        debug_mode=True,
    ):
        yield


async def record(folder):
    """Write histories of real runs into `folder`/runs and `folder`/odd."""
    flows, secret = import_shop(folder)
    server = await Server.start()

    async def save(handle, name):
        path = folder / f"{name}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_text(to_json(History(handle.id, (await handle.fetch_history()).events)))

    async def start(client, name, queue):
        order = flows.Order(name, 45)
        return await client.start_workflow("Checkout", order, id=f"order-{name}", task_queue=queue)

    async def finish(client, name, queue, file):
        handle = await start(client, name, queue)
        await handle.signal("approve")
        await handle.result()
        await save(handle, file)

    try:
        client = await server.connect("default")
        salted = await Client.connect(server.address, data_converter=secret.converter)
        async with working(flows, salted, "salted"):
            await finish(salted, "eve", "salted", "odd/salted")
        async with working(flows, client, "shop"):
            for name in ("ada", "bob", "cy"):
                await finish(client, name, "shop", f"runs/{name}")
            await finish(client, "\x1b[2J[red]<b>", "shop", "odd/markup")
            parked = await start(client, "dee", "shop")
            while len((await parked.fetch_history()).events) < 15:
                await asyncio.sleep(0.02)
        await save(parked, "odd/parked")
        await parked.signal("approve")
        await save(parked, "odd/signalled")
        unseen = await start(client, "fay", "nobody")
        await save(unseen, "odd/unseen")
        await unseen.terminate()
        await save(unseen, "odd/terminated")
    finally:
        server.close()
