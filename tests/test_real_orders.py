"""These labs wait on real timers, so their scenarios run side by side."""

import asyncio
import logging
import uuid

import pytest
from real import running
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError

from durable_labs.history.steps import History
from durable_labs.services import Unavailable, catalog, notices, operation, payments

pytestmark = pytest.mark.slow


class OutsideWorld:
    """Serves the services from records of its own, and loses the replies in `lost`, once each."""

    def __init__(self):
        self.states, self.calls, self.lost = {}, [], []

    async def __call__(self, name, arguments):
        self.calls.append((name, *arguments.values()))
        result = operation.find(name).apply(self.states, arguments)
        for start in self.lost:
            if self.calls[-1][: len(start)] == start:
                self.lost.remove(start)
                raise Unavailable("the connection dropped")
        return result

    def told(self, user):
        return [notice.text for notice in self.states[notices.Board].posted if notice.to == user]

    def fetched(self, supplier):
        return [call[2] for call in self.calls if call[:2] == ("catalog.fetch", supplier)]


async def steps(run):
    return History(run.id, (await run.fetch_history()).events)


async def quotes(address, world):
    async with running("201", address) as real:
        slow = {"kilograms": 2, "delay": 10}
        quick, patient, priced, heavy = [
            await real.start("QuickQuoteWorkflow", slow),
            await real.start("PatientQuoteWorkflow", slow | {"delay": 4}),
            await real.start("PatientQuoteWorkflow", {"kilograms": 2, "delay": 0}),
            await real.start("PatientQuoteWorkflow", {"kilograms": 31, "delay": 0}),
        ]
        assert await priced.result() == "700 cents"
        assert await heavy.result() == "no quote: too heavy"
        assert await quick.result() == await patient.result() == "no quote: timed out"
        assert (await steps(quick)).activities[0].attempts == 1
        assert (await steps(patient)).activities[0].attempts > 1


async def charges(address, world):
    async with running("202", address) as real:
        world.lost.append(("payments.charge", "paid"))
        paid = await real.start("PaymentWorkflow", {"order_id": "paid", "card": "visa", "cents": 5})
        assert await paid.result() == "charge-1"
        assert (await steps(paid)).activities[0].attempts == 2
        assert world.states[payments.Ledger].paid("paid") == 5

        payment = {"order_id": "unpaid", "card": "declined", "cents": 5}
        declined = await real.start("PaymentWorkflow", payment)
        with pytest.raises(WorkflowFailureError) as failure:
            await declined.result()
        assert failure.value.cause.type == "PaymentFailed"
        assert "the card was declined" in failure.value.cause.message
        assert (await steps(declined)).activities[0].attempts == 1


async def sandwiches(address, world):
    async with running("203", address) as real:
        silent = await real.start("SandwichWorkflow", {"customer": "cy", "filling": "egg"})
        paying = await real.start("SandwichWorkflow", {"customer": "di", "filling": "ham"})
        await paying.signal("payment", True)
        assert await paying.result() == "served"
        assert await silent.result() == "lent"
        assert world.told("di") == ["Enjoy your ham on rye."]
        assert world.told("cy") == ["Here is your egg on rye. Pay us next time."]


async def delivery(address, world):
    async with running("204", address) as real:
        id = str(uuid.uuid4())
        order = {"user": "ada", "order_id": id, "restaurant": "diner", "items": ["soup", "pie"]}
        run = await real.start("OrderWorkflow", order)
        await run.signal("decision", True)
        assert await run.result() == "delivered"
        assert [child.id for child in (await steps(run)).children] == [f"delivery-{id}"]
        assert world.told("diner") == [f"{id} for ada: soup, pie"]
        assert world.told("ada") == [f"{id}: at the door", f"{id}: delivered"]


async def imports(address, world):
    async with running("207", address) as real:
        shop = world.states[catalog.Catalog] = catalog.Catalog()
        shop.feeds["short"] = [["a", "b"], ["c"], ["d", "e", "f"]]
        world.lost.append(("catalog.save", "short", 2))
        resumed = await real.start("ImportWorkflow", {"supplier": "short"})
        cancelled = await real.start("ImportWorkflow", {"supplier": "long"})
        assert await resumed.result() == 6
        assert world.fetched("short") == [0, 1, 2, 2, 3]

        await cancelled.cancel()
        with pytest.raises(WorkflowFailureError):
            await cancelled.result()
        assert (await cancelled.describe()).status == WorkflowExecutionStatus.CANCELED
        assert (await steps(cancelled)).activities[0].status == "cancelled"
        assert len(shop.saved["long"]) < len(shop.feeds["long"])


async def test_the_main_scenarios(dev_server, monkeypatch, caplog):
    world = OutsideWorld()
    monkeypatch.setattr(operation, "remote", world)
    caplog.set_level(logging.INFO, "temporalio.workflow")

    async with asyncio.timeout(120), asyncio.TaskGroup() as group:
        for scenario in (quotes, charges, sandwiches, delivery, imports):
            group.create_task(scenario(dev_server, world))

    stages = [record.args[0] for record in caplog.records if record.msg.startswith("Courier")]
    assert stages == ["on the way", "at the door"]
