"""Child workflow with a TaskGroup, string names, a Queue, one background deadline timer, uuid4
keys and limits of exactly 2 minutes.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from temporalio import activity, workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import mail, payments, shipping, stock


@dataclass
class Order:
    id: str
    items: dict[str, int]
    """The quantity of each item."""
    cents: int
    email: str
    address: str


POLICY = RetryPolicy(
    initial_interval=timedelta(seconds=5),
    maximum_interval=timedelta(minutes=2),
    non_retryable_error_types=["OutOfStock", "CardDeclined", "Undeliverable"],
)


class Phase(StrEnum):
    UNPAID = "unpaid"
    PAID = "paid"
    SHIPPING = "shipping"
    CLOSING = "closing"


@activity.defn(name="stock.reserve")
async def reserve_item(order_id: str, item: str, quantity: int) -> None:
    await stock.reserve(order_id, item, quantity)


@activity.defn(name="stock.release")
async def release_all(order_id: str) -> None:
    await stock.release(order_id)


@activity.defn(name="payments.charge")
async def charge_card(order_id: str, card: str, cents: int, key: str) -> str:
    return await payments.charge(order_id, card, cents, key=key)


@activity.defn(name="payments.refund")
async def refund_order(order_id: str) -> None:
    await payments.refund(order_id)


@activity.defn(name="shipping.ship")
async def ship_order(order_id: str, address: str) -> str:
    return await shipping.ship(order_id, address)


@activity.defn(name="mail.send")
async def send_mail(to: str, subject: str, key: str) -> None:
    await mail.send(to, subject, key=key)


async def call(name: str, *args: object) -> bool:
    """True if the service agreed, False if it refused."""
    try:
        await workflow.execute_activity(
            name,
            args=args,
            start_to_close_timeout=timedelta(minutes=2),
            retry_policy=POLICY,
            summary=name,
        )
    except ActivityError as error:
        if (
            isinstance(error.cause, ApplicationError)
            and error.cause.type in POLICY.non_retryable_error_types
        ):
            return False
        raise
    return True


@workflow.defn
class ReserveStock:
    @workflow.run
    async def run(self, order: Order) -> bool:
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(call("stock.reserve", order.id, i, q))
                for i, q in order.items.items()
            ]
        return all(task.result() for task in tasks)


@workflow.defn
class FulfilmentWorkflow:
    @workflow.init
    def __init__(self, order: Order) -> None:
        self.order = order
        self.phase = Phase.UNPAID
        self.inbox: asyncio.Queue[str] = asyncio.Queue()
        self.cancelled = asyncio.Event()
        self.window_closed = False

    @workflow.signal(name="pay")
    async def on_card(self, card: str) -> None:
        if not self.window_closed:
            await self.inbox.put(card)

    @workflow.signal(name="cancel_order")
    async def on_cancel(self) -> None:
        self.cancelled.set()

    @workflow.query(name="status")
    def phase_now(self) -> Phase:
        return self.phase

    @workflow.update(name="change_address")
    async def on_move(self, address: str) -> str:
        if self.phase not in (Phase.UNPAID, Phase.PAID):
            raise ApplicationError("Too late", type="TooLate")
        previous, self.order.address = self.order.address, address
        return previous

    async def close_window(self) -> None:
        end = workflow.info().workflow_start_time + timedelta(hours=24)
        await asyncio.sleep(max((end - workflow.now()).total_seconds(), 0.001))
        self.window_closed = True

    async def fulfil(self) -> str:
        order = self.order
        if not await workflow.execute_child_workflow(
            ReserveStock.run, order, id=f"reserve-{order.id}"
        ):
            return "out_of_stock"
        while True:
            await workflow.wait_condition(
                lambda: self.cancelled.is_set() or self.window_closed or not self.inbox.empty()
            )
            if self.cancelled.is_set():
                return "cancelled"
            if self.inbox.empty():
                return "expired"
            if await call(
                "payments.charge",
                order.id,
                self.inbox.get_nowait(),
                order.cents,
                str(workflow.uuid4()),
            ):
                break
        self.phase = Phase.PAID
        with suppress(TimeoutError):
            async with asyncio.timeout(3600):
                await self.cancelled.wait()
        if self.cancelled.is_set():
            return "cancelled"
        self.phase = Phase.SHIPPING
        return (
            "shipped" if await call("shipping.ship", order.id, order.address) else "undeliverable"
        )

    @workflow.run
    async def run(self, order: Order) -> str:
        window = asyncio.create_task(self.close_window())
        outcome = await self.fulfil()
        window.cancel()
        self.phase = Phase.CLOSING
        workflow.logger.info("Order %s is %s", order.id, outcome)
        if outcome != "shipped":
            await asyncio.gather(call("payments.refund", order.id), call("stock.release", order.id))
        await call("mail.send", order.email, outcome, str(workflow.uuid4()))
        await workflow.wait_condition(workflow.all_handlers_finished)
        return outcome
