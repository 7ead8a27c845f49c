"""A workflow that runs one activity, so that an activity can be graded before its workflow."""

from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.common import RetryPolicy

RELAY = "labs-relay"


@activity.defn(name=RELAY)
async def keep_polling() -> None:
    """A worker with no activities would not poll for any, so none would fail as unregistered."""


@workflow.defn(name=RELAY, sandboxed=False)
class Relay:
    @workflow.run
    async def run(self, name: str, args: list[Any]) -> Any:
        return await workflow.execute_activity(
            name,
            args=args,
            start_to_close_timeout=timedelta(days=1),
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
