"""Skipping time on a real time-skipping server, with no worker and no learner's code."""

import socket
import sys
from contextlib import closing
from datetime import timedelta

import pytest
from temporalio.api.testservice.v1 import LockTimeSkippingRequest

from durable_labs.judge.budget import Budget
from durable_labs.judge.failure import RetryScenario
from durable_labs.judge.running.hosts import Hosts
from durable_labs.judge.running.server import Server
from durable_labs.judge.timing.clock import NEAR, Clock
from durable_labs.judge.timing.time_skipper import TimeSkipper

DAY = 86400


@pytest.fixture
async def client():
    with closing(await Server.start()) as server:
        yield await server.connect("default")


@pytest.mark.parametrize(
    ("held", "idle", "leaked"),
    [(0, 0, False), (2, 2, False), (2, 0, True), (3, 1, True)],
    ids=["no locks", "idle locks", "leaked locks", "both"],
)
async def test_it_stops_at_the_target_whatever_locks_are_held(client, held, idle, leaked):
    for _ in range(held):
        await client.test_service.lock_time_skipping(LockTimeSkippingRequest())
    clock = Clock(client)
    target = await clock.now() + DAY

    await clock.skip_to(target, idle)

    assert target - NEAR < await clock.now() < target + 5
    assert clock.leaked or not leaked


async def test_it_never_goes_back(client):
    clock = Clock(client)
    now = await clock.now()
    await clock.skip_to(now - DAY, 0)
    assert now <= await clock.now() < now + 5


async def test_lending_a_lock_that_is_not_held_voids_the_scenario(client):
    clock = Clock(client)
    for _ in range(20):  # The server objects only if the extra sleep comes before the leap.
        try:
            await clock.skip_to(await clock.now() + DAY, 5)
        except RetryScenario:
            return
    pytest.fail("No skip was refused.")


async def test_time_goes_from_deadline_to_deadline(client):
    hosts = Hosts(answer=None)
    hosts.begin(Budget())
    skipper = TimeSkipper(client, hosts, set())
    for days in (1, 3):
        delay = timedelta(days=days)
        await client.start_workflow("Any", id=str(days), task_queue="q", start_delay=delay)
    began = await skipper.read_clock()

    def begun():
        return [run.workflow_id for run in skipper.runs.values() if run.task]

    assert await skipper.until(lambda _: begun())
    assert (begun(), round((skipper.now() - began) / DAY)) == (["1"], 1)
    assert not await skipper.until(lambda _: False, limit=began + 2 * DAY)
    assert (begun(), round((skipper.now() - began) / DAY)) == (["1"], 2)
    assert not await skipper.until(lambda _: False)
    assert (begun(), round((skipper.now() - began) / DAY)) == (["1", "3"], 3)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can do it")
async def test_a_servers_port_is_kept_from_others_before_it_listens():
    with (
        closing(Server()) as server,
        socket.socket() as another,
        pytest.raises(OSError, match="use"),
    ):
        another.bind(("127.0.0.1", int(server.address.rpartition(":")[2])))
