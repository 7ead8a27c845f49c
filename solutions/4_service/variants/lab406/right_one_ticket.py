"""The director's ticket replaces the manager's."""

import asyncio
import os
import sys
from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, exceptions, workflow
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

with workflow.unsafe.imports_passed_through():
    from durable_labs.services import tickets

APPROVERS = ("manager", "director")
DEADLINE = timedelta(hours=24)


@dataclass
class Expense:
    id: str
    amount: int


@dataclass
class Question:
    approver: str
    expense: Expense


@dataclass
class Decision:
    approved: bool


@dataclass
class Outcome:
    status: str
    by: str | None


@activity.defn
async def ask(question: Question) -> Decision:
    token = activity.info().task_token.hex()
    key = question.expense.id
    await tickets.assign(question.approver, f"Approve {question.expense.id}?", token, key=key)
    activity.raise_complete_async()


async def answer(client: Client, token: str, decision: Decision) -> bool:
    try:
        await client.get_async_activity_handle(task_token=bytes.fromhex(token)).complete(decision)
    except RPCError as error:
        if error.status == RPCStatusCode.NOT_FOUND:
            return False
        raise
    return True


@workflow.defn
class ApproveExpense:
    @workflow.run
    async def run(self, expense: Expense) -> Outcome:
        for approver in APPROVERS:
            try:
                decision = await workflow.execute_activity(
                    ask, Question(approver, expense), schedule_to_close_timeout=DEADLINE
                )
            except exceptions.ActivityError as error:
                if not isinstance(error.cause, exceptions.TimeoutError):
                    raise
                continue
            return Outcome("approved" if decision.approved else "rejected", approver)
        return Outcome("expired", None)


async def main(token: str, verdict: str) -> None:
    client = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "127.0.0.1:7233"))
    counted = await answer(client, token, Decision(approved=verdict == "yes"))
    print("Thank you." if counted else "This ticket is closed.")


if __name__ == "__main__":
    if sys.argv[2:] not in (["yes"], ["no"]):
        sys.exit(f"Usage: python {sys.argv[0]} TOKEN yes|no")
    asyncio.run(main(*sys.argv[1:]))
