"""Waits on a future for each risky call, and checks a call's arguments step by step."""

import asyncio
import json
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
    try:
        order_id = json.loads(reply.arguments)["order_id"]
    except (json.JSONDecodeError, KeyError, TypeError):
        return None
    return order_id if isinstance(order_id, str) and reply.tool in TOOLS else None


@workflow.defn
class AgentWorkflow:
    def __init__(self) -> None:
        self.open: dict[str, asyncio.Future[bool]] = {}

    @workflow.signal
    def decide(self, decision: Decision) -> None:
        if future := self.open.pop(decision.call_id, None):
            future.set_result(decision.approved)

    @workflow.run
    async def run(self, task: Task) -> str:
        turns = 0
        while True:
            if turns == PER_RUN:
                workflow.continue_as_new(task)
            turns += 1
            if task.spent >= task.budget:
                raise ApplicationError(f"Spent {task.spent} tokens", type="OverBudget")
            reply = await workflow.execute_activity(
                ask_model, [task.goal, *task.notes], start_to_close_timeout=TIMEOUT
            )
            task.spent += reply.tokens
            if not reply.tool:
                return reply.text
            outcome = await self.use_tool(reply)
            task.notes = [*task.notes, f"{reply.id}: {outcome}"][-WINDOW:]

    async def use_tool(self, reply: model.Reply) -> str:
        order_id = order_in(reply)
        if order_id is None:
            return "bad call"
        if reply.tool == "refund" and not await self.is_approved(reply):
            return "denied"
        tool = TOOLS[reply.tool]
        return await workflow.execute_activity(tool, order_id, start_to_close_timeout=TIMEOUT)

    async def is_approved(self, reply: model.Reply) -> bool:
        future = self.open[reply.id] = asyncio.Future()
        try:
            return await asyncio.wait_for(future, PATIENCE.total_seconds())
        except TimeoutError:
            self.open.pop(reply.id, None)
            return False
