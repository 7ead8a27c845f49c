"""One time-skipping server process."""

import asyncio
import socket
import sys
from contextlib import ExitStack
from typing import Self

import psutil
from temporalio.client import Client
from temporalio.service import ConnectConfig, ServiceClient

from durable_labs.binary import server_binary
from durable_labs.errors import KitError
from durable_labs.processes.lifeline import Lifeline
from durable_labs.processes.loopback import keep_to_loopback
from durable_labs.sdk import runtime


class Server:
    def __init__(self) -> None:
        # While this is bound, no other judge is given the port, and so none takes our server for
        # its own. Only Linux lets the server bind it too.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self._port: int = self._reservation.getsockname()[1]
        if sys.platform != "linux":
            self._reservation.close()
        self.address = f"127.0.0.1:{self._port}"
        self._service: ServiceClient | None = None
        self.is_private = False
        """Whether only this machine can reach it."""
        start, stop = '"$@" >/dev/null </dev/null & echo $!', "kill -9 $!; wait"
        self._lifeline = Lifeline(start, stop, *self._command())

    @classmethod
    async def start(cls) -> Self:
        for _ in range(5):  # Another process can take the port before the server does.
            server = cls()
            with ExitStack() as unless_started:
                unless_started.callback(server.close)
                if await server._listens():
                    unless_started.pop_all()
                    return server
        raise KitError(f"The test server {server._program()} does not start.")

    async def connect(self, namespace: str) -> Client:
        self._service = self._service or await ServiceClient.connect(
            ConnectConfig(self.address, identity="judge", runtime=runtime.shared())
        )
        return Client(self._service, namespace=namespace)

    def close(self) -> None:
        self._lifeline.close()
        self._reservation.close()

    def _program(self) -> str:
        return server_binary()

    def _command(self) -> list[str]:
        return [self._program(), str(self._port)]

    async def _is_ready(self, process: psutil.Process) -> bool:
        self.is_private = keep_to_loopback(process.pid)
        return True

    async def _listens(self) -> bool:
        try:
            process = psutil.Process(int(self._lifeline.read_line()))
            while process.status() != psutil.STATUS_ZOMBIE:
                with socket.socket() as probe:
                    listens = probe.connect_ex(("127.0.0.1", self._port)) == 0
                if listens and await self._is_ready(process):
                    return True
                await asyncio.sleep(0.002)
        except psutil.NoSuchProcess:
            pass
        return False
