"""What hosts write, kept within a limit."""

import asyncio
import contextlib
import socket

MAX_OUTPUT = 64 * 1024


class Capture:
    """The first MAX_OUTPUT bytes read from some sockets. The rest is read and dropped."""

    def __init__(self) -> None:
        self._data = bytearray()

    def follow(self, wire: socket.socket) -> None:
        wire.setblocking(False)
        asyncio.get_running_loop().add_reader(wire, self.read, wire)

    def read(self, wire: socket.socket) -> None:
        with contextlib.suppress(BlockingIOError):
            if not (data := wire.recv(1 << 20)):
                asyncio.get_running_loop().remove_reader(wire)
            self._data += data[: MAX_OUTPUT + 1 - len(self._data)]

    @property
    def text(self) -> str:
        return self._data[:MAX_OUTPUT].decode(errors="replace")

    def take(self) -> str:
        text = self.text
        note = "\n[output cut at 64 KB]" if len(self._data) > MAX_OUTPUT else ""
        self._data.clear()
        return text + note
