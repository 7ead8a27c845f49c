"""Labs 403 to 405 as a learner runs them, outside the grader."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import uuid

import psutil
import pytest
from kit import COURSE, LABS, ROOT, answer, eventually
from real import import_solution, running
from temporalio.client import Client, WorkflowFailureError

from durable_labs.history.steps import History

pytestmark = pytest.mark.slow


async def test_lab_403_finishes_a_render_on_sigterm(dev_server, tmp_path):
    queue = str(uuid.uuid4())
    edits = [('"labs"', repr(queue)), ('"render"', repr(f"{queue}-render"))]
    # The render lasts until shutdown begins, so the signal always finds it in flight.
    edits += [("asyncio.sleep(10)", "activity.wait_for_worker_shutdown()")]
    file = answer(tmp_path, "403", *edits)
    client = await Client.connect(dev_server)
    report = {"title": "sales", "email": "team@example.com"}
    run = await client.start_workflow("ReportWorkflow", report, id=queue, task_queue=queue)

    @contextlib.contextmanager
    def service():
        environment = os.environ | {"TEMPORAL_ADDRESS": dev_server}
        command = [sys.executable, file]
        with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as process:
            try:
                yield process
            finally:
                process.kill()

    with service() as first:
        rendering = asyncio.to_thread(any, (b"Rendering" in line for line in first.stderr))
        assert await asyncio.wait_for(rendering, 60)
        first.send_signal(signal.SIGTERM)
        assert first.wait(60) == 0
    [render] = History(run.id, (await run.fetch_history()).events).of("activity", "render")
    assert (render.status, render.attempts) == ("completed", 1)

    with service():
        assert await asyncio.wait_for(run.result(), 60) == "sales.pdf, 5 rows"


async def test_lab_404_cancels_a_trial(dev_server):
    async with running("404", dev_server) as real:
        run = await real.start("TrialWorkflow", real.module.TRIAL, start_signal="cancel")
        assert await run.result() == "cancelled"


def test_lab_404_passes_under_plain_pytest():
    command = [sys.executable, "-m", "pytest", "-pno:cacheprovider", COURSE.one("404").solution]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=200)
    assert "6 passed" in done.stdout, done.stdout


def test_lab_404_leaves_no_server_when_killed(tmp_path):
    mark = tmp_path / "waiting"
    wait = f"    open({str(mark)!r}, 'w').close()\n    await asyncio.Future()\n"
    line = '    assert await run.result() == "subscribed"\n'
    answer(tmp_path, "404", ("import shutil", "import asyncio, shutil"), (line, wait))
    command = [*LABS, "grade", "404", "--from", tmp_path]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as grading:
        try:
            eventually(mark.exists)
            family = psutil.Process(grading.pid).children(recursive=True)
            servers = [p for p in family if p.name().startswith("temporal-test")]
        finally:
            grading.kill()

    assert len(servers) == 2  # The judge's, and the test's.
    eventually(lambda: not any(map(alive, family)))


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("card", ["4000056655665556", "declined"])
async def test_lab_405_stores_no_plaintext(dev_server, card):
    converter = import_solution("405").make_converter({"a": os.urandom(32)}, "a")
    async with running("405", dev_server, data_converter=converter) as real:
        payment = {"order_id": str(uuid.uuid4()), "card": card, "cents": 1999}
        run = await real.start("PaymentWorkflow", payment)
        await run.signal("approve", "accounts")
        if card == "declined":
            with pytest.raises(WorkflowFailureError) as failure:
                await run.result()
            assert failure.value.cause.cause.message == "Card declined was declined"
        else:
            assert await run.result() == f"Charged {card}, approved by accounts"
        stored = b"".join(e.SerializeToString() for e in (await run.fetch_history()).events)

    assert b"binary/encrypted" in stored
    assert card.encode() not in stored
    assert b"accounts" not in stored


def test_lab_405_runs_as_a_script(dev_server):
    command = [sys.executable, COURSE.one("405").solution]
    environment = os.environ | {"TEMPORAL_ADDRESS": dev_server}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=100)
    assert "Charged 4242424242424242, approved by accounts" in done.stdout, done.stderr
