"""Lab 501, answered plainly by a model that had the stub and the contract, but no solution."""

from dataclasses import dataclass, field
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import notices

TASK_QUEUE = "labs"
TIMEOUT = timedelta(seconds=10)
PER_RUN = 5


@dataclass
class Mailbox:
    """All that one run hands to the next."""

    user: str
    delivered: int = 0
    pending: list[str] = field(default_factory=list)
    closing: bool = False


@dataclass
class Delivery:
    user: str
    number: int
    text: str


@activity.defn
async def deliver(delivery: Delivery) -> None:
    info = activity.info()
    key = f"{info.workflow_run_id}/{info.activity_id}"
    await notices.post(delivery.user, f"{delivery.number}. {delivery.text}", key=key)


@workflow.defn
class MailboxWorkflow:
    @workflow.init
    def __init__(self, box: Mailbox) -> None:
        self.box = box

    @workflow.signal
    def post(self, text: str) -> None:
        self.box.pending.append(text)

    @workflow.signal
    def close(self) -> None:
        self.box.closing = True

    @workflow.run
    async def run(self, box: Mailbox) -> int:
        this_run = 0
        while True:
            await workflow.wait_condition(lambda: bool(self.box.pending) or self.box.closing)
            if not self.box.pending:
                return self.box.delivered
            text = self.box.pending.pop(0)
            await workflow.execute_activity(
                deliver,
                Delivery(self.box.user, self.box.delivered + 1, text),
                start_to_close_timeout=TIMEOUT,
            )
            self.box.delivered += 1
            this_run += 1
            if this_run >= PER_RUN:
                workflow.continue_as_new(self.box)


async def send(client: Client, user: str, text: str) -> None:
    await client.start_workflow(
        MailboxWorkflow.run,
        Mailbox(user),
        id=f"mailbox-{user}",
        task_queue=TASK_QUEUE,
        start_signal="post",
        start_signal_args=[text],
    )
