import asyncio
import uuid
from datetime import timedelta

import pytest
from aiohttp.test_utils import TestClient, TestServer
from real import running
from temporalio import workflow
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError

from durable_labs.services import Unavailable, operation

pytestmark = pytest.mark.slow

ADA = {"name": "Ada O'Neill", "email": "ada@example.com", "mobile": "555-0100"}


@pytest.fixture(autouse=True)
def own_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def calls(monkeypatch):
    """The arguments of the calls that activities make to services."""
    queue = asyncio.Queue()
    monkeypatch.setattr(operation, "remote", lambda _, arguments: queue.put(arguments))
    return queue


async def next_call(calls):
    return await asyncio.wait_for(calls.get(), 60)


async def test_the_user_store(dev_server):
    async with running("401", dev_server) as real:

        async def result(*args):
            return await (await real.start(*args)).result()

        user = await result("CreateUser", ADA)
        assert user == ADA | {"id": user["id"]}
        user["mobile"] = "555-0199"
        await result("UpdateUser", user)
        assert await result("ListUsers") == [user]
        assert await result("GetProfile", user["id"]) == {
            "user": user,
            "addresses": [],
            "orders": [],
        }
        with pytest.raises(WorkflowFailureError) as failure:
            await result("GetUser", "nobody")
        assert failure.value.cause.cause.type == "UserNotFound"


async def test_the_http_api(dev_server, calls):
    async with running("402", dev_server) as real:
        app = real.module.create_app(real.client, real.queue)
        async with TestClient(TestServer(app)) as http:

            async def post(key):
                reply = await http.post("/users", json=ADA, headers={"Idempotency-Key": key})
                return reply.status, await reply.json()

            key = str(uuid.uuid4())
            first, second = await asyncio.gather(post(key), post(key))
            status, user = first
            assert status == 201
            assert first == second == await post(key)
            assert await post(f"other-{key}") == (409, {"error": "EmailTaken"})
            assert await (await http.get("/users")).json() == [user]
            assert (await http.get("/users/nobody")).status == 404
            assert (await http.get("/health")).status == 200

        # The grading server ignores parent close policies, so only this shows the child living on.
        assert (await next_call(calls))["subject"] == "Welcome"
        welcome = await real.client.get_workflow_handle(f"welcome-{user['id']}").describe()
        assert welcome.status == WorkflowExecutionStatus.RUNNING


async def test_a_token_works_once_and_a_retry_replaces_it(dev_server, calls, monkeypatch):
    lost = []

    async def lose_first_reply(_, arguments):
        if not lost:
            lost.append(arguments)
            raise Unavailable
        await calls.put(arguments)

    monkeypatch.setattr(operation, "remote", lose_first_reply)
    async with running("406", dev_server) as real:
        answer, decision = real.module.answer, real.module.Decision
        run = await real.start("ApproveExpense", {"id": "e17", "amount": 250})
        ticket = await next_call(calls)

        assert ticket["key"] == lost[0]["key"]
        assert not await answer(real.client, lost[0]["token"], decision(False))
        assert await answer(real.client, ticket["token"], decision(True))
        assert not await answer(real.client, ticket["token"], decision(False))
        assert await run.result() == {"status": "approved", "by": "manager"}


async def test_silence_escalates_and_then_expires(dev_server, calls, monkeypatch):
    schedule = workflow.execute_activity

    def hurried(*args, schedule_to_close_timeout):
        return schedule(*args, schedule_to_close_timeout=timedelta(seconds=1))

    monkeypatch.setattr(workflow, "execute_activity", hurried)
    async with running("406", dev_server) as real:
        run = await real.start("ApproveExpense", {"id": "e17", "amount": 250})

        assert await run.result() == {"status": "expired", "by": None}
