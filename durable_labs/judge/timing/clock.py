"""The only owner of the time-skipping server's clock.

The server counts locks: one to begin with, and one for each pending workflow task and activity.
While any is held its clock runs in real time; with none it leaps to the next timer. So the judge
skips by lending back the locks that it knows to be idle, for exactly the length of one sleep.
"""

import asyncio
from datetime import timedelta

from google.protobuf.empty_pb2 import Empty
from temporalio.api.testservice.v1 import SleepRequest
from temporalio.client import Client
from temporalio.service import RPCError

from durable_labs.history.values import seconds
from durable_labs.judge.failure import RetryScenario

NEAR = 0.02
"""A deadline this close is waited for in real time."""
_OVERSHOOT = 0.5
_PATIENCE = 12
"""Round trips that the server answers without skipping before a lock is taken to have leaked."""


class Clock:
    def __init__(self, client: Client) -> None:
        self._service = client.test_service
        self.reached = 0.0
        """The latest time that the judge chose to go to."""
        self.leaked = False

    async def now(self) -> float:
        return seconds((await self._service.get_current_time(Empty())).time)

    async def skip_to(self, target: float, idle_locks: int) -> None:
        self.reached = max(self.reached, target)
        if idle_locks:
            # A timeout that fires while its lock is lent would leave the count too low.
            target -= NEAR * 0.75
        if target <= await self.now():
            return
        began = asyncio.get_running_loop().time()
        await self._sleep_until(target, 1 + idle_locks)
        if await self.now() > target + _OVERSHOOT + asyncio.get_running_loop().time() - began:
            raise RetryScenario("the clock overshot")

    async def _sleep_until(self, target: float, locks: int) -> None:
        """Each sleep lends one lock, which the server itself takes back at the target.

        A request to take it back could come too late on a busy machine. Correct code can leak
        locks, so more are lent until the clock moves.
        """
        sleeps: list[asyncio.Task[object]] = []
        try:
            while (left := target - await self.now()) > (NEAR if sleeps else 0):
                self.leaked |= bool(sleeps)
                request = SleepRequest()
                request.duration.FromTimedelta(timedelta(seconds=left))
                for _ in range(1 if sleeps else locks):
                    sleep = self._service.unlock_time_skipping_with_sleep(request)
                    sleeps.append(asyncio.create_task(sleep))
                for _ in range(_PATIENCE):
                    if not (await asyncio.wait(sleeps, timeout=0.003))[1]:
                        break
                    await self.now()
            await asyncio.gather(*sleeps)
        except RPCError:
            raise RetryScenario("the server had fewer locks than were lent") from None
        finally:
            for task in sleeps:
                task.cancel()
