"""Does a whole turn in one loop, and trims the notes only when it sends them."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import model, notices

TIMEOUT = timedelta(minutes=2)
PATIENCE = timedelta(hours=1)
PER_RUN = 4
WINDOW = 3


@dataclass
class Task:
    """All that one run hands to the next."""

    goal: str
    budget: int
    spent: int = 0
    notes: list[str] = field(default_factory=list)


@dataclass
class Decision:
    call_id: str
    approved: bool


def activity_key() -> str:
    """The same for every attempt of one activity, and for no other activity."""
    info = activity.info()
    return f"{info.workflow_run_id}/{info.activity_id}"


@activity.defn
async def look_up(order_id: str) -> str:
    return f"{order_id} arrived broken"


@activity.defn
async def refund(order_id: str) -> str:
    """The risky tool."""
    await notices.post("accounts", f"Pay back {order_id}", key=activity_key())
    return f"{order_id} is refunded"


TOOLS = {"look_up": look_up, "refund": refund}


@activity.defn
async def ask_model(messages: list[str]) -> model.Reply:
    try:
        return await model.complete(messages, key=activity_key())
    except model.RateLimited as limit:
        delay = timedelta(seconds=limit.retry_after)
        raise ApplicationError("Rate limited", next_retry_delay=delay) from limit


def order_in(reply: model.Reply) -> str | None:
    """The order that a well-formed call names."""
    with suppress(ValueError):
        match json.loads(reply.arguments):
            case {"order_id": str(order_id)} if reply.tool in TOOLS:
                return order_id
    return None


@workflow.defn
class AgentWorkflow:
    def __init__(self) -> None:
        self.asking: str | None = None
        self.approved: bool | None = None

    @workflow.signal
    def decide(self, decision: Decision) -> None:
        if decision.call_id == self.asking and self.approved is None:
            self.approved = decision.approved

    @workflow.run
    async def run(self, task: Task) -> str:
        turns = 0
        while task.spent < task.budget:
            if turns == PER_RUN:
                workflow.continue_as_new(
                    Task(task.goal, task.budget, task.spent, task.notes[-WINDOW:])
                )
            turns += 1
            messages = [task.goal, *task.notes[-WINDOW:]]
            reply = await workflow.start_activity(
                ask_model, messages, start_to_close_timeout=timedelta(seconds=30)
            )
            if reply.tool == "":
                return reply.text
            task.spent += reply.tokens
            if (order_id := order_in(reply)) is None:
                outcome = "bad call"
            elif reply.tool == "look_up" or await self.is_approved(reply):
                outcome = await workflow.execute_activity(
                    reply.tool, order_id, start_to_close_timeout=TIMEOUT
                )
            else:
                outcome = "denied"
            task.notes.append(f"{reply.id}: {outcome}")
        raise ApplicationError("No tokens left", type="OverBudget", non_retryable=True)

    async def is_approved(self, reply: model.Reply) -> bool:
        self.asking, self.approved = reply.id, None
        with suppress(TimeoutError):
            await workflow.wait_condition(lambda: self.approved is not None, timeout=PATIENCE)
        self.asking = None
        return bool(self.approved)
