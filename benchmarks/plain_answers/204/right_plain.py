"""Lab 204, answered plainly by a model that had the stub and the contract, but no solution."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import notices

TIMEOUT = timedelta(seconds=30)
TIME_TO_DECIDE = timedelta(seconds=30)
PREPARING = timedelta(seconds=3)
RIDING = timedelta(seconds=4)


@dataclass
class Order:
    user: str
    order_id: str
    restaurant: str
    items: list[str]


@dataclass
class News:
    user: str
    order_id: str
    text: str


@activity.defn
async def announce_order(order: Order) -> None:
    text = f"{order.order_id} for {order.user}: {', '.join(order.items)}"
    await notices.post(order.restaurant, text, key=order.order_id)


@activity.defn
async def announce(news: News) -> None:
    text = f"{news.order_id}: {news.text}"
    await notices.post(news.user, text, key=text)


async def tell_user(order: Order, text: str) -> None:
    """A step for either workflow: run `announce` with this text."""
    news = News(order.user, order.order_id, text)
    await workflow.execute_activity(announce, news, start_to_close_timeout=TIMEOUT)


@workflow.defn
class DeliveryWorkflow:
    @workflow.run
    async def run(self, order: Order) -> None:
        parent = workflow.get_external_workflow_handle(workflow.info().parent.workflow_id)
        await parent.signal("progress", "on the way")
        await workflow.sleep(RIDING)
        await tell_user(order, "at the door")
        await parent.signal("progress", "at the door")


@workflow.defn
class OrderWorkflow:
    def __init__(self) -> None:
        self.accepted: bool | None = None

    @workflow.signal
    def decision(self, accepted: bool) -> None:
        self.accepted = accepted

    @workflow.signal
    def progress(self, stage: str) -> None:
        workflow.logger.info("Courier: %s", stage)

    @workflow.run
    async def run(self, order: Order) -> str:
        await workflow.execute_activity(announce_order, order, start_to_close_timeout=TIMEOUT)
        try:  # noqa: SIM105
            await workflow.wait_condition(lambda: self.accepted is not None, timeout=TIME_TO_DECIDE)
        except TimeoutError:
            pass
        if not self.accepted:
            await tell_user(order, "rejected")
            return "rejected"
        await workflow.sleep(PREPARING)
        await workflow.execute_child_workflow(
            DeliveryWorkflow.run, order, id=f"delivery-{order.order_id}"
        )
        await tell_user(order, "delivered")
        return "delivered"
