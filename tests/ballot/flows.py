"""A project that uses much of Temporal. Tests replace its comments and values."""

import asyncio
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.exceptions import FailureError

OPTIONS = {"start_to_close_timeout": timedelta(seconds=30)}
BONUS = 0


@activity.defn
async def store(value: dict) -> None: ...


@workflow.defn
class Archive:
    @workflow.run
    async def run(self, run_id: str) -> None:
        await workflow.execute_activity(store, {"run": workflow.info().run_id}, **OPTIONS)
        await workflow.execute_activity(store, {"again": workflow.info().run_id}, **OPTIONS)


@workflow.defn
class Ballot:
    def __init__(self) -> None:
        self.votes, self.closed = 0, False

    @workflow.signal
    def vote(self, choice: int) -> None:
        self.votes += 1

    @workflow.signal
    def close(self) -> None:
        self.closed = True

    @workflow.update
    def rename(self, title: str) -> None:
        self.title = title

    @workflow.run
    async def run(self) -> None:
        # first
        workflow.upsert_memo({"stage": "open"})
        await asyncio.gather(
            workflow.execute_local_activity(store, {}, **OPTIONS),
            workflow.execute_activity(store, {"seats": 3 + BONUS, "room": "a"}, **OPTIONS),
        )
        await workflow.execute_activity(store, {"id": str(workflow.uuid4())}, **OPTIONS)
        try:
            await workflow.get_external_workflow_handle("clerk").signal("opened")
        except FailureError:
            await workflow.wait_condition(lambda: self.closed)
        # closed
        workflow.continue_as_new("", workflow="Archive", memo={"kept": 1})
