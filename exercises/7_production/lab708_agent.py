"""Lab 708: a durable agent."""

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
    # TODO Task 1: call `model.complete`, pay once, and respect its rate limit.
    raise NotImplementedError("Task 1: ask the model.")


@workflow.defn
class AgentWorkflow:
    # TODO Task 3: keep the call that waits for a person, and the decision on it.

    @workflow.signal
    def decide(self, decision: Decision) -> None:
        # TODO Task 3: take the first decision on the call that waits.
        raise NotImplementedError("Task 3: take the first decision on the call that waits.")

    @workflow.run
    async def run(self, task: Task) -> str:
        # TODO Task 4: keep to the budget, and continue as new after PER_RUN turns.
        # TODO Task 2: ask the model and run its tools, until it answers.
        raise NotImplementedError("Task 2: ask the model and run its tools, until it answers.")
