import asyncio
import json
import socket

import pytest

from durable_labs.processes.channel import Channel


@pytest.mark.parametrize("fails_first", ["write", "read"])
def test_all_that_a_host_said_before_it_died_is_heard(fails_first):
    heard = []

    async def hear(request):
        heard.append(request)

    async def main():
        ours, theirs = socket.socketpair()
        channel = await Channel.open(ours, hear)
        if fails_first == "read":
            channel.tell("never read")
        for id in range(5):
            theirs.sendall(json.dumps({"id": id, "request": id}).encode() + b"\n")
        theirs.close()
        if fails_first == "write":
            channel.tell("too late")
        await channel.reading

    asyncio.run(main())
    assert heard == [0, 1, 2, 3, 4]
