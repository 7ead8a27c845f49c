import asyncio
import re
import uuid

import pytest
from kit import COURSE
from real import running
from temporalio.client import WorkflowFailureError, WorkflowUpdateFailedError
from temporalio.exceptions import ApplicationError

from durable_labs.services import mail, notices

pytestmark = pytest.mark.slow


async def until(look, expected):
    """Queries and lists catch up in their own time."""
    for _ in range(600):
        if (seen := await look()) == expected:
            break
        await asyncio.sleep(0.05)
    assert seen == expected


def spy(monkeypatch, service, name):
    """The second argument of each call to a service: a notice's text or an email's subject."""
    texts = []

    async def note(to, text, *, key=None):
        if "beyond repair" in text:
            raise ApplicationError(text, non_retryable=True)
        texts.append(text)

    monkeypatch.setattr(service, name, note)
    return texts


async def test_the_mailbox_keeps_order_across_runs(dev_server, monkeypatch):
    shown, user = spy(monkeypatch, notices, "post"), str(uuid.uuid4())
    async with running("501", dev_server) as real:
        monkeypatch.setattr(real.module, "TASK_QUEUE", real.queue)
        for number in range(1, 13):
            await real.module.send(real.client, user, f"m{number}")
        box = real.client.get_workflow_handle(f"mailbox-{user}")
        await box.signal("close")

        assert await box.result() == 12
        assert shown == [f"{number}. m{number}" for number in range(1, 13)]
        last = (await box.fetch_history()).events[0].workflow_execution_started_event_attributes
        assert last.continued_execution_run_id


async def test_signup_verifies_once_and_records_no_rejection(dev_server):
    async with running("502", dev_server) as real:
        run = await real.start("SignupWorkflow", {"email": "ada@example.com", "code": "4711"})
        with pytest.raises(WorkflowUpdateFailedError):
            await run.execute_update("verify", "0000")
        answers = await asyncio.gather(*(run.execute_update("verify", "4711") for _ in range(2)))

        assert sorted(answers) == ["already verified", "done"]
        assert await run.query("status") == {"verified": True, "reminders": 0}
        accepted = "workflow_execution_update_accepted_event_attributes"
        assert sum(event.HasField(accepted) for event in (await run.fetch_history()).events) == 2
        await run.terminate()


async def test_the_list_filters_of_the_lesson_find_the_right_repairs(dev_server, monkeypatch):
    spy(monkeypatch, notices, "post")
    lesson = COURSE.one("503").lesson.read_text()
    filters = re.findall(r"^\|.*\| `(.+)` \|$", lesson, re.MULTILINE)
    async with running("503", dev_server) as real:

        async def repair(name, customer, device="laptop"):
            input = {"customer_id": customer, "device": device}
            return await real.start("RepairWorkflow", input, id=f"{real.queue}/{name}")

        async def found():
            lists = [
                real.client.list_workflows(f"TaskQueue = '{real.queue}' AND {filter}")
                for filter in filters
            ]
            return [{run.id.partition("/")[2] async for run in runs} for runs in lists]

        waiting = await repair("waiting", "c-42")
        other = await repair("other", "c-421")
        done, declined = await repair("done", "c-42"), await repair("declined", "c-42")
        failed = await repair("failed", "c-42", "phone, which is beyond repair")
        await done.signal("decide", True)
        await declined.signal("decide", False)
        assert [await done.result(), await declined.result()] == ["done", "declined"]
        with pytest.raises(WorkflowFailureError):
            await failed.result()

        ended_badly = {"declined", "failed"}
        await until(found, [{"waiting", "done", *ended_badly}, {"waiting", "other"}, ended_badly])
        await other.terminate()
        await until(found, [{"waiting", "done", *ended_badly}, {"waiting"}, ended_badly])
        await waiting.terminate()


async def test_the_interpreter_runs_its_auction(dev_server):
    async with running("504", dev_server) as real:
        run = await real.start("StateMachine", {"state": "bidding"})
        bids = [run.execute_update("rpc", {"name": "bid", "input": 100}) for _ in range(2)]
        assert sorted(await asyncio.gather(*bids)) == ["leading", "too low"]
        await run.signal("send", {"channel": "hammer"})

        assert await run.result() == 100


async def test_a_signup_keeps_its_path_when_the_flag_flips(dev_server, monkeypatch):
    subjects = spy(monkeypatch, mail, "send")
    async with running("505", dev_server) as real:

        async def sent():
            return len(subjects)

        runs = []
        for flag in ("off", "on"):
            monkeypatch.setenv("SIGNUP_TERMS", flag)
            data = {"email": "bob@example.com"}
            runs.append(await real.start("StateMachine", {"state": "submit", "data": data}))
            await until(sent, len(runs))
        for run, channels in zip(runs, [["verify"], ["verify", "terms"]], strict=True):
            for channel in channels:
                await run.signal("send", {"channel": channel})
            assert await run.result() == "verified"

        assert subjects == ["Verify", "Verify and accept the terms", "Welcome", "Welcome"]
