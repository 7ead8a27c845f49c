import asyncio
import os
import socket
import stat

import pytest

from durable_labs.errors import KitError
from durable_labs.processes.fork_server import ForkServer, Sockets, receive


class Unanswered(ForkServer):
    """The test plays the fork server."""

    def _start(self):
        ours, self.requests = socket.socketpair()
        return ours

    def send(self, descriptors):
        self.sent = descriptors
        super().send(descriptors)


@pytest.fixture
async def asked():
    server = Unanswered("", {})
    starting = asyncio.create_task(server.start_child())
    await asyncio.sleep(0.01)
    yield server, starting
    server.close()
    server.requests.close()


async def test_sockets_stay_open_while_they_are_on_their_way(asked):
    """Or macOS can discard them."""
    server, starting = asked
    assert [stat.S_ISSOCK(os.fstat(it).st_mode) for it in server.sent] == [True] * 4
    theirs = Sockets(*(socket.socket(fileno=it) for it in receive(server.requests, 4)[1]))
    theirs.lease.send(b"123\n")
    pid, ours = await starting
    for end in theirs:
        end.close()
    assert (pid, [end.recv(1) for end in ours]) == (123, [b""] * 4)
    for end in ours:
        end.close()


async def test_a_fork_server_that_dies_is_not_waited_for(asked):
    server, starting = asked
    server.requests.close()
    with pytest.raises(KitError):
        await asyncio.wait_for(starting, 30)
