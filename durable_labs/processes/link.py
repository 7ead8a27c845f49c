"""Messages between processes, as lines of JSON on a socket."""

import dataclasses
import json
import socket
from collections import deque
from contextlib import suppress
from typing import Any


def encode(message: object) -> bytes:
    return json.dumps(message, default=dataclasses.asdict).encode() + b"\n"


class Link:
    """One end of a connection between a parent and its child. Its calls block."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.is_closed = False
        """Whether the other end has gone."""
        self._unread = bytearray()
        self._messages = deque[Any]()

    def send(self, message: object) -> None:
        """If the other end has gone, reading finds that out."""
        with suppress(OSError):  # On macOS it may be ENOTCONN or EPROTOTYPE.
            self.socket.sendall(encode(message))

    def read(self) -> list[Any]:
        """The whole messages that one read of the socket brings."""
        try:
            data = self.socket.recv(1 << 20)
        except ConnectionError:
            data = b""
        self.is_closed = not data
        self._unread += data
        if b"\n" not in data:
            return []
        *lines, self._unread = self._unread.split(b"\n")
        return [json.loads(line) for line in lines]

    def receive(self) -> Any:
        """The next message. Raises EOFError."""
        while not self._messages:
            if self.is_closed:
                raise EOFError
            self._messages += self.read()
        return self._messages.popleft()
