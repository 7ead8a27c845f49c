"""Lab 101, answered plainly by a model that had the stub and the contract, but no solution."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import activity, workflow


@dataclass
class MathInput:
    a: int
    b: int


@activity.defn
async def add(input: MathInput) -> int:
    return input.a + input.b


@workflow.defn
class MathWorkflow:
    @workflow.run
    async def run(self, input: MathInput) -> int:
        return await workflow.execute_activity(
            add, input, start_to_close_timeout=timedelta(seconds=10)
        )
