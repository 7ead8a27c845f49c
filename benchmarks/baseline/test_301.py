"""Lab 301. The worker is shut down, not killed, so its attempt fails instead of timing out.

`mail.send` is mocked, as the real one takes its time outside the grader. Where the grader lets
an attempt time out, the mock raises at once: the SDK cannot skip time while an activity runs.
"""

import asyncio
from collections import Counter

import lab301_one_by_one as lab
import pytest
from drawing import draws
from hypothesis import example, given
from hypothesis import strategies as st
from support import activities, events, passing_worker, recorded, replay, start, until, worker
from temporalio.client import WorkflowFailureError

SUBJECT = "Spring sale"
NAMES = ("plum", "fig", "pear", "apple", "lime", "date", "kiwi", "cherry", "melon", "grape")


class Mail:
    def __init__(self):
        self.reset()

    def reset(self):
        self.calls, self.sent = Counter(), {}
        self.bad, self.outages, self.replies = [], {}, {}
        self.error, self.loses_replies = None, False

    async def send(self, to, subject, *, key):
        self.calls[to] += 1
        if to in self.bad:
            raise lab.mail.BadAddress("there is no such mailbox")
        if self.calls[to] <= self.outages.get(to, 0):
            if self.loses_replies:
                self.sent.setdefault(key, (to, subject))
            raise self.error
        self.sent.setdefault(key, (to, subject))
        if to in self.replies:
            await self.replies[to].wait()


@pytest.fixture
def mail(monkeypatch):
    mock = Mail()
    monkeypatch.setattr(lab.mail, "send", mock.send)
    return mock


def addresses(count):
    return [f"{NAMES[i % 10]}{i // 10 or ''}@example.com" for i in range(count)]


async def mailing(env, to, id=None):
    return await start(env, "OneByOneWorkflow", {"subject": SUBJECT, "addresses": to}, id=id)


async def assert_sent(run, mail, to):
    good = [address for address in to if address not in mail.bad]
    assert await run.result() == len(good)
    assert list(mail.sent.values()) == [(address, SUBJECT) for address in good]
    history = await run.fetch_history()
    assert activities(history) == [("send_email", {"to": it, "subject": SUBJECT}) for it in to]
    return history


@draws(2)
@example(count=3)
@example(count=1)
@example(count=0)
@given(count=st.integers(2, 7))
async def test_sends_and_counts_each_email(served, mail, count):
    mail.reset()
    to = addresses(count)
    await assert_sent(await mailing(served, to), mail, to)


async def test_sends_one_at_a_time_in_order(served, mail):
    to = addresses(4)
    mail.replies = {address: asyncio.Event() for address in to}
    run = await mailing(served, to)
    for count, address in enumerate(to, 1):
        await until(lambda address=address: mail.calls[address])
        assert len(activities(await run.fetch_history())) == count
        mail.replies[address].set()
    await assert_sent(run, mail, to)


async def test_sends_a_hundred_emails(served, mail):
    to = addresses(101)
    await assert_sent(await mailing(served, to), mail, to)


async def test_skips_a_bad_address(served, mail):
    to = [*addresses(5), "nowhere", "Root+sale@localhost"]
    mail.bad = [*to[1::3], "nowhere"]
    history = await assert_sent(await mailing(served, to), mail, to)
    assert len(events(history, "activity_task_failed")) == 3
    assert mail.calls == Counter(to)


async def test_gives_an_outage_three_attempts(served, mail):
    to, chained = addresses(3), ConnectionError("the gateway gave up")
    chained.__cause__ = ConnectionResetError("connection reset by peer")
    for error, loses_replies in [
        (ConnectionError("the service is down"), False),
        (chained, False),
        (ConnectionError("the proxy said: BadAddress?"), False),
        (TimeoutError(), False),
        (ConnectionError("the reply was lost"), True),
        (RuntimeError("no sockets"), False),
    ]:
        mail.reset()
        mail.error, mail.loses_replies = error, loses_replies
        mail.outages = {to[0]: 2, to[1]: float("inf")}
        with pytest.raises(WorkflowFailureError):
            await (await mailing(served, to)).result()
        assert mail.calls == {to[0]: 3, to[1]: 3}


async def test_sends_nothing_twice_after_a_crash(env, mail):
    to = addresses(3)
    mail.replies = {to[1]: asyncio.Event()}
    async with passing_worker(env, lab):
        run = await mailing(env, to)
        await until(lambda: mail.calls[to[1]])
    mail.replies.clear()
    async with worker(env, lab):
        await assert_sent(run, mail, to)
        assert mail.calls[to[1]] == 2
        await (await mailing(env, to[:1], run.id)).result()
    assert len(mail.sent) == 4


async def test_replays_recorded_and_own_runs(served, mail):
    to = addresses(3)
    mail.bad = to[1::3]
    history = await assert_sent(await mailing(served, to), mail, to)
    await replay(lab, *recorded(301), history)
