import socket

import pytest

from durable_labs.judge import check

CAUGHT = {
    "workflow-clock": [
        *("gmtime", "gmtime of None", "strftime", "ctime", "asctime"),
        *("a library's clock", "a library's localtime"),
    ],
    "workflow-random": [
        *("unseeded", "seeded with None", "unseeded on import", "SystemRandom"),
        *("a library's random", "a library's urandom"),
    ],
    "workflow-io": [
        *("in environ", "environ listed", "a library's getenv", "io.open", "stat", "to_thread"),
    ],
}


@check(task=1, points=1)
async def test_only_what_cannot_be_replayed_is_reported(lab):
    run = await lab.start("Probes")
    reported = {name: codes for name, codes in (await run.result()).items() if codes}
    assert reported == {name: [code] for code, names in CAUGHT.items() for name in names}


@check(task=1, points=1)
async def test_a_workflow_is_stopped_before_it_connects(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        run = await lab.start("Dialler", server.getsockname()[1])
        await run.returns(["workflow-io"])
        with pytest.raises(BlockingIOError):
            server.accept()
