import asyncio
import uuid
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from kit import COURSE
from real import running
from temporalio.client import ScheduleOverlapPolicy, WorkflowExecutionStatus, WorkflowFailureError

from durable_labs.services import mail, operation

pytestmark = pytest.mark.slow


@pytest.fixture
def outbox(monkeypatch):
    """Fresh services for this test, and the emails that they send."""
    states = {mail.Outbox: mail.Outbox()}
    monkeypatch.setattr(operation, "_local_states", states)
    return states[mail.Outbox].sent


def addresses(count):
    return [f"reader{number}@example.com" for number in range(count)]


async def until(condition):
    async with asyncio.timeout(90):
        while not await condition():
            await asyncio.sleep(0.05)


async def test_mail_lets_other_tasks_run_while_it_sends(outbox):
    sending = asyncio.create_task(mail.send("reader@example.com", "Hello"))
    await asyncio.sleep(0)
    assert not outbox
    await sending
    assert [email.to for email in outbox] == ["reader@example.com"]


def test_the_four_strategies_share_one_live_input():
    live = [COURSE.one(lab).front_matter["live"] for lab in ("301", "302", "303", "304")]

    assert len({it["workflow"] for it in live}) == len({it["id"] for it in live}) == 4
    assert all(it["args"] == live[0]["args"] for it in live)
    assert len(set(live[0]["args"][0]["addresses"])) == 100


async def test_each_strategy_sends_the_mailing(dev_server, outbox):
    labs, to = ("301", "302", "303", "304"), addresses(12)

    async def send(lab):
        async with running(lab, dev_server) as real:
            workflow = COURSE.one(lab).front_matter["live"]["workflow"]
            run = await real.start(workflow, {"subject": lab, "addresses": ["nobody", *to]})
            return await run.result()

    assert await asyncio.gather(*map(send, labs)) == [12] * 4
    for lab in labs:
        assert sorted(email.to for email in outbox if email.subject == lab) == sorted(to)


@pytest.mark.parametrize(("how", "status"), [("terminate", "TERMINATED"), ("cancel", "CANCELED")])
async def test_children_finish_after_their_parent_is_stopped(dev_server, monkeypatch, how, status):
    held, gate = [], asyncio.Event()

    async def send(to, subject, key):
        held.append(to)
        await gate.wait()

    async def both_are_sending():
        return len(set(held)) == 2

    monkeypatch.setattr(mail, "send", send)
    async with running("304", dev_server) as real:
        mailing = {"subject": "Hello", "addresses": addresses(4), "batch_size": 2}
        parent = await real.start("FanOutWorkflow", mailing)
        await until(both_are_sending)
        await getattr(parent, how)()
        with pytest.raises(WorkflowFailureError):
            await parent.result()
        gate.set()

        children = [real.client.get_workflow_handle(f"{parent.id}-batch-{n}") for n in (0, 1)]
        assert [await child.result() for child in children] == [2, 2]
        assert (await parent.describe()).status == WorkflowExecutionStatus[status]


@asynccontextmanager
async def endpoint():
    """Gives its URL, the bodies that it has received, and a gate that holds back its answers."""
    bodies, gate = [], asyncio.Event()

    async def receive(request):
        bodies.append(await request.json())
        await gate.wait()
        return web.Response(status=202)

    app = web.Application()
    app.router.add_post("/mailings", receive)
    async with Server(app) as server:
        yield str(server.make_url("/mailings")), bodies, gate


async def test_the_schedule_numbers_issues_and_skips_overlaps(dev_server):
    async with running("305", dev_server) as real, endpoint() as (url, bodies, gate):
        await real.module.create_schedule(real.client, real.queue, url)
        schedule = real.client.get_schedule_handle("newsletter-schedule")
        # Paused, it fires only when triggered, whatever second of the minute this is.
        await schedule.pause()
        await real.module.create_schedule(real.client, real.queue, url)
        described = await schedule.describe()
        assert described.schedule.state.paused
        assert described.schedule.policy.overlap == ScheduleOverlapPolicy.SKIP
        first, second = described.info.next_action_times[:2]
        assert (second - first).total_seconds() == 60

        async def has(condition):
            return condition((await schedule.describe()).info)

        await schedule.trigger()
        await until(lambda: has(lambda info: bodies and info.running_actions))
        await schedule.trigger()
        await until(lambda: has(lambda info: info.num_actions_skipped_overlap))
        gate.set()
        await until(lambda: has(lambda info: not info.running_actions))
        assert bodies == [{"issue": 1}]

        async def has_fired_again():
            await schedule.trigger()
            await asyncio.sleep(0.5)
            return len(bodies) > 1

        await until(has_fired_again)
        await schedule.delete()
        assert bodies[:2] == [{"issue": 1}, {"issue": 2}]


async def test_the_server_accepts_the_cron_workflow(dev_server):
    async with running("305", dev_server) as real:
        # No worker polls this queue, so that a minute which ends meanwhile sends nothing.
        await real.module.start_cron(real.client, str(uuid.uuid4()), "unused")
        run = real.client.get_workflow_handle("newsletter-cron")
        described = await run.describe()
        await run.terminate()

    assert described.execution_time.second == 0
    assert 0 <= (described.execution_time - described.start_time).total_seconds() <= 61


async def test_a_long_list_is_sent_over_several_runs(dev_server, outbox):
    to = addresses(24)
    operation._local_states[mail.MailingList] = mail.MailingList(["nobody", *to])
    async with running("306", dev_server) as real:
        run = await real.start("LongMailingWorkflow", {"subject": "Hello", "page_size": 10})

        assert await run.result() == 24
        assert (await run.describe()).run_id != run.first_execution_run_id
    assert sorted(email.to for email in outbox) == sorted(to)
