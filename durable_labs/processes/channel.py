"""Requests and replies in both directions, for processes that have event loops."""

import asyncio
import contextlib
import itertools
import json
import socket
import threading
from collections.abc import Awaitable, Callable
from typing import Any, Self

from durable_labs.model.records import to_json
from durable_labs.processes.link import encode

MAX_MESSAGE = 32 * 1024 * 1024

Handler = Callable[[Any], Awaitable[object]]


class Closed(Exception):
    """The other end has gone, or broke the protocol."""


class _ReadsToTheEnd(asyncio.StreamReaderProtocol):
    """A reader that keeps what the other end said just before it died, which asyncio drops."""

    def __init__(self, reader: asyncio.StreamReader, connection: socket.socket) -> None:
        super().__init__(reader)
        self._connection = connection

    def connection_lost(self, exc: Exception | None) -> None:
        with contextlib.suppress(OSError):
            if exc and (unread := self._connection.recv(MAX_MESSAGE)):
                self.data_received(unread)
        super().connection_lost(None)


class Channel:
    """Either end may ask. Giving up on a request cancels its handler at the other end."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.Transport, handler: Handler
    ) -> None:
        self._writer = writer
        self._handler = handler
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._ids = itertools.count(1)
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._handling: dict[int, asyncio.Task[None]] = {}
        self.reading = asyncio.create_task(self._read(reader))
        """Ends when the channel closes."""
        self.error: Exception | None = None
        """What a handler raised, which closes the channel."""

    @classmethod
    async def open(cls, connection: socket.socket, handler: Handler) -> Self:
        reader = asyncio.StreamReader(MAX_MESSAGE)
        writer, _ = await asyncio.get_running_loop().create_connection(
            lambda: _ReadsToTheEnd(reader, connection), sock=connection
        )
        return cls(reader, writer, handler)

    async def ask(self, request: object) -> Any:
        if self.reading.done():
            raise Closed
        id = next(self._ids)
        reply = self._replies[id] = self._loop.create_future()
        try:
            self._send({"id": id, "request": to_json(request)})
            return await reply
        except asyncio.CancelledError:
            self._send({"id": id, "cancel": True})
            raise
        finally:
            del self._replies[id]

    def tell(self, request: object) -> None:
        """Ask without waiting, from any thread, and from workflow code too."""
        message = {"id": next(self._ids), "request": to_json(request)}
        if threading.get_ident() == self._thread:
            self._send(message)
        else:
            self._loop.call_soon_threadsafe(self._send, message)

    def close(self) -> None:
        self._writer.abort()

    def _send(self, message: dict[str, Any]) -> None:
        if not self._writer.is_closing():
            self._writer.write(encode(message))

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
                while line := await reader.readline():
                    self._receive(json.loads(line))
                    await asyncio.sleep(0)  # A flood of messages must not starve the rest.
        finally:
            self.close()
            for task in self._handling.values():
                task.cancel()
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_exception(Closed())

    def _receive(self, message: dict[str, Any]) -> None:
        id = message["id"]
        if "request" in message:
            handling = self._handle(id, message["request"])
            self._handling[id] = asyncio.create_task(handling)
        elif "cancel" in message:
            if id in self._handling:
                self._handling[id].cancel()
        elif id in self._replies and not self._replies[id].done():
            self._replies[id].set_result(message["result"])

    async def _handle(self, id: int, request: Any) -> None:
        try:
            self._send({"id": id, "result": to_json(await self._handler(request))})
        except Exception as error:
            self.error = error
            self.close()
        finally:
            self._handling.pop(id, None)
