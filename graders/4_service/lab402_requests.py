"""A driver that serves the lab's app on loopback, and sends it real requests."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, closing, suppress
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from aiohttp.typedefs import Handler
from temporalio.client import Client, Interceptor, OutboundInterceptor

from durable_labs.host import calls

Json = dict[str, Any]
Send = Callable[[Json], Coroutine[Any, Any, Json]]

_PATIENCE = 2
"""Seconds for a route that waits in some way that cannot be seen. Nothing fails when they pass."""


@asynccontextmanager
async def _serving(lab: ModuleType, client: Client, queue: str) -> AsyncIterator[Send]:
    """Gives a function that sends one request."""
    notes: dict[str, Json] = {}
    current = ContextVar[Json]("note")
    start = client.workflow_service.start_workflow_execution

    async def noting(*args: Any, **options: Any) -> Any:
        current.get({})["started_at"] = calls.here()
        return await start(*args, **options)

    client.workflow_service.start_workflow_execution = noting  # type: ignore[method-assign]

    @web.middleware
    async def take_notes(request: web.Request, handler: Handler) -> web.StreamResponse:
        note = notes[request.headers["X-Request-Id"]]
        current.set(note)
        note["route"] = calls.defined_at(request.match_info.handler)
        try:
            return await handler(request)
        except web.HTTPException:
            raise
        except Exception as error:
            note["error"], note["raised_at"] = calls.describe(error), calls.raised_at(error)
            raise

    async def send(request: Json) -> Json:
        id = str(len(notes))
        note = notes[id] = dict.fromkeys(("route", "started_at", "error", "raised_at"))
        headers = request["headers"] | {"X-Request-Id": id, "Content-Type": "application/json"}
        method, path = request["line"].split()
        async with http.request(method, path, headers=headers, data=request["body"]) as response:
            return note | {"status": response.status, "text": await response.text(errors="replace")}

    app = lab.create_app(client, queue)
    app.middlewares.insert(0, take_notes)
    async with TestClient(TestServer(app, host="127.0.0.1")) as http:
        yield send


async def serve(lab: ModuleType, client: Client, queue: str, requests: list[Json]) -> list[Json]:
    async with _serving(lab, client, queue) as send:
        return [await send(request) for request in requests]


async def serve_together(
    lab: ModuleType, client: Client, queue: str, requests: list[Json]
) -> list[Json]:
    """Keep the database locked until every request is waiting for a workflow, or answered."""
    waiting = asyncio.Event()

    class Notice(OutboundInterceptor):
        def fetch_workflow_history_events(self, input: Any) -> Any:
            waiting.set()
            return super().fetch_workflow_history_events(input)

    class Noticing(Interceptor):
        def intercept_client(self, next: OutboundInterceptor) -> OutboundInterceptor:
            return Notice(next)

    config = client.config()
    config["interceptors"] = [Noticing()]
    client = Client(**config)
    async with _serving(lab, client, queue) as send:
        tasks = []
        with closing(sqlite3.connect("users.db")) as db:
            db.execute("BEGIN IMMEDIATE")
            for request in requests:
                waiting.clear()
                tasks.append(asyncio.create_task(send(request)))
                tasks[-1].add_done_callback(lambda _: waiting.set())
                with suppress(TimeoutError):
                    await asyncio.wait_for(waiting.wait(), _PATIENCE)
        return await asyncio.gather(*tasks)


async def serve_through_an_outage(
    lab: ModuleType, client: Client, queue: str, requests: list[Json]
) -> list[Json]:
    """The app reaches Temporal through a relay, which hangs up after the first request."""
    host, _, port = client.service_client.config.target_host.rpartition(":")
    writers: list[asyncio.StreamWriter] = []
    down = False

    async def pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writers.append(writer)
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if down:
            writer.transport.abort()
            return
        answers, questions = await asyncio.open_connection(host, port)
        await asyncio.gather(pipe(reader, questions), pipe(answers, writer))

    relay = await asyncio.start_server(forward, "127.0.0.1", 0)
    address = f"127.0.0.1:{relay.sockets[0].getsockname()[1]}"
    relayed = await Client.connect(address, namespace=client.namespace)
    async with _serving(lab, relayed, queue) as send:
        replies = [await send(requests[0])]
        down = True
        for writer in writers:
            writer.transport.abort()
        replies += [await send(request) for request in requests[1:]]
    relay.close()
    return replies
