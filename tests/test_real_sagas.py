import asyncio
import uuid
from datetime import timedelta
from functools import partial

import pytest
from real import import_solution, running
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from durable_labs.history.steps import History

pytestmark = pytest.mark.slow

THERE_AND_BACK = ["reserve_stock", "charge_card", "refund_card", "release_stock"]


def order(**fields):
    return {"id": str(uuid.uuid4()), "cents": 4200, "address": "1 Mill Lane"} | fields


def teapot(**fields):
    return order(item="teapot", quantity=1, card="visa", **fields)


def shorten(monkeypatch, lab, wait):
    """The sandbox would import the module afresh, with its real constants."""
    unsandboxed = partial(Worker, workflow_runner=UnsandboxedWorkflowRunner())
    monkeypatch.setattr("real.Worker", unsandboxed)
    monkeypatch.setattr(import_solution(lab), wait, timedelta(milliseconds=100))


async def history(run):
    return History(run.id, (await run.fetch_history()).events)


async def waiting_after(run, activity):
    """Until a timer has been set since that activity began."""
    async with asyncio.timeout(60):
        while True:
            steps = (await history(run)).steps
            if steps and steps[-1].kind == "timer" and activity in [s.name for s in steps]:
                return
            await asyncio.sleep(0.05)


async def test_the_saga_ships_or_undoes_everything(dev_server):
    async with running("205", dev_server) as real:
        good = teapot()
        shipped = await real.start("CheckoutWorkflow", good)
        refused = await real.start("CheckoutWorkflow", teapot(address="nowhere"))

        assert await shipped.result() == f"track-{good['id']}"
        with pytest.raises(WorkflowFailureError) as failure:
            await refused.result()
        assert failure.value.cause.cause.type == "Undeliverable"
        undone = (await history(refused)).activity_names[3:]
        assert undone == ["cancel_shipment", "refund_card", "release_stock"]


async def test_an_order_ships_once_it_is_packed(dev_server, monkeypatch):
    shorten(monkeypatch, "206", "PACKING")
    async with running("206", dev_server) as real:
        run = await real.start("CancellableOrderWorkflow", teapot())

        assert await run.result() == "shipped"
        past = await history(run)
        assert past.activity_names == ["reserve_stock", "charge_card", "ship_order"]
        assert [timer.status for timer in past.timers] == ["fired"]


async def test_a_signal_and_a_cancellation_both_undo_the_order(dev_server):
    async with running("206", dev_server) as real:
        runs = [await real.start("CancellableOrderWorkflow", teapot()) for _ in range(2)]
        for run in runs:
            await waiting_after(run, "charge_card")
        signalled, cancelled = runs
        await signalled.signal("cancel_order")
        await cancelled.cancel()

        assert await signalled.result() == "cancelled"
        with pytest.raises(WorkflowFailureError):
            await cancelled.result()
        assert (await cancelled.describe()).status == WorkflowExecutionStatus.CANCELED
        for run in runs:
            assert (await history(run)).activity_names == THERE_AND_BACK


async def test_a_paid_order_is_refunded_when_cancelled(dev_server):
    async with running("601", dev_server) as real:
        run = await real.start("FulfilmentWorkflow", order(items={"mug": 1}, email="a@example.com"))
        await waiting_after(run, "reserve_stock")
        assert await run.query("status") == "unpaid"
        await run.execute_update("change_address", "2 Quay Street")
        await run.signal("pay", "visa")
        await waiting_after(run, "charge_card")
        assert await run.query("status") == "paid"
        await run.signal("cancel_order")

        assert await run.result() == "cancelled"
        assert (await history(run)).activity_names == [*THERE_AND_BACK, "send_email"]


async def test_a_paid_order_ships_to_its_latest_address(dev_server, monkeypatch):
    shorten(monkeypatch, "601", "GRACE")
    async with running("601", dev_server) as real:
        run = await real.start("FulfilmentWorkflow", order(items={"mug": 1}, email="a@example.com"))
        await run.execute_update("change_address", "2 Quay Street")
        await run.signal("pay", "declined")
        await run.signal("pay", "visa")

        assert await run.result() == "shipped"
        past = await history(run)
        reserve, declined, charge, ship, email = past.activities
        assert (reserve.name, declined.status) == ("reserve_stock", "failed")
        assert charge.args[0]["card"] == "visa"
        assert (ship.name, ship.args[0]["address"]) == ("ship_order", "2 Quay Street")
        assert email.args[0]["outcome"] == "shipped"
