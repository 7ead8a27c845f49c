"""A process that imports slow modules once, and forks a copy of itself for each request."""

import asyncio
import contextlib
import os
import selectors
import signal
import socket
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from durable_labs.errors import KitError
from durable_labs.processes import cores, start

_REQUEST = struct.Struct("i")
"""The core that the asker keeps to."""


class Sockets(NamedTuple):
    """One end of each of a forked process's connections."""

    channel: socket.socket
    output: socket.socket
    """Its standard output and standard error."""
    stacks: socket.socket
    """Where it writes its stack when signalled, and as it dies."""
    lease: socket.socket
    """The fork server writes the process's ID here, and kills the process when this closes."""


class ForkServer:
    """A handle on one. Forked judges share it, and it ends with the last of them."""

    runs_as_another_user = False
    trusted = True
    """Whether a child that talks nonsense shows a fault of the kit, rather than an attack on it."""

    def __init__(self, module: str, environment: Mapping[str, str]) -> None:
        self._module, self._environment = module, environment
        self._socket = self._start()

    def _start(self) -> socket.socket:
        command = start.module_command(self._module)
        process, connection = start.spawn(command, env=self._environment, start_new_session=True)
        process.returncode = 0  # It ends by itself, which is not worth waiting for.
        return connection

    async def start_child(self) -> tuple[int, Sockets]:
        """A new child's ID, and our ends of its connections."""
        ours, theirs = zip(*(socket.socketpair() for _ in Sockets._fields), strict=True)
        sockets = Sockets(*ours)
        try:
            self.send([end.fileno() for end in theirs])
            return await _read_id(sockets.lease, self._socket), sockets
        except BaseException:
            for end in ours:
                end.close()
            raise
        finally:  # No sooner: macOS can discard a socket that is closed while it is on its way.
            for end in theirs:
                end.close()

    def send(self, descriptors: Sequence[int]) -> None:
        request = _REQUEST.pack(cores.kept_to())
        try:
            socket.send_fds(self._socket, [request], descriptors)
        except OSError:  # A child killed it. On macOS that need not be a ConnectionError.
            self._socket.close()
            self._socket = self._start()
            socket.send_fds(self._socket, [request], descriptors)

    def close(self) -> None:
        self._socket.close()


async def _read_id(lease: socket.socket, requests: socket.socket) -> int:
    """We still hold the lease's other end, so only `requests` can show that the server has died."""
    lease.setblocking(False)
    answer = asyncio.ensure_future(asyncio.get_running_loop().sock_recv(lease, 32))
    try:
        while not (await asyncio.wait([answer], timeout=0.05))[0]:
            if _has_ended(requests):
                raise KitError("A host for the lab's code could not be started.")
        return int(answer.result())
    finally:
        answer.cancel()
        asyncio.get_running_loop().remove_reader(lease)


def _has_ended(connection: socket.socket) -> bool:
    try:
        return not connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except OSError as error:
        return not isinstance(error, BlockingIOError)


def receive(requests: socket.socket, most: int) -> tuple[int, list[int]] | None:
    """The core and the descriptors of the next request, or None once no more can come."""
    request, descriptors, *_ = socket.recv_fds(requests, _REQUEST.size, most)
    return (_REQUEST.unpack(request)[0], descriptors) if descriptors else None


def serve(requests: socket.socket, run: Callable[[Sockets], object]) -> None:
    """Be the fork server, until it has no askers and no children."""
    selector = selectors.PollSelector()
    selector.register(requests, selectors.EVENT_READ)

    def become_child(sockets: Sockets, core: int) -> None:
        os.setsid()
        cores.keep_to(core)
        for key in selector.get_map().values():
            os.close(key.fd)
        sockets.lease.close()
        run(sockets)

    while selector.get_map():
        for key, _ in selector.select():
            if key.fileobj is not requests:
                selector.unregister(key.fileobj)
                _end(*key.data)
            elif request := receive(requests, len(Sockets._fields)):
                core, descriptors = request
                sockets = Sockets(*(socket.socket(fileno=it) for it in descriptors))
                pid = start.fork(partial(become_child, sockets, core))
                for theirs in (sockets.channel, sockets.output, sockets.stacks):
                    theirs.close()
                with contextlib.suppress(OSError):  # The asker has gone.
                    sockets.lease.send(b"%d\n" % pid)
                selector.register(sockets.lease, selectors.EVENT_READ, (pid, sockets.lease))
            else:
                selector.unregister(requests)


def _end(pid: int, lease: socket.socket) -> None:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    lease.close()
