"""Everything an activity does in the world passes the judge: starting, calling, sleeping, ending.

That is how a check makes a call fail or holds it open, and why an activity's sleep takes no time.
"""

import asyncio
import concurrent.futures
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any
from weakref import WeakSet

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from durable_labs.finding import explain
from durable_labs.host import heartbeats, source, tracing
from durable_labs.host.channel import Channel

_MAX_PAYLOAD = 2 * 2**20
"""The time-skipping server does not enforce this limit, and hangs on twice as much."""

_gated = ContextVar("gated", default=False)
in_gated_activity = _gated.get
"""False in the activities of a learner's own tests, whose servers have clocks of their own."""


class Gate(Interceptor):
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._loop = asyncio.get_running_loop()
        self.awaited = set[concurrent.futures.Future[Any]]()
        """The answers that activities are waiting for, or have yet to pick up."""
        self.asked = 0
        self.tasks = WeakSet[Any]()
        """Those of activities."""

    def install(self) -> None:
        import_module("durable_labs.services.operation").remote = self._call_service  # type: ignore[attr-defined]
        heartbeats.install()

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _GatedActivity(next, self)

    def send(self, method: str, **arguments: Any) -> concurrent.futures.Future[Any]:
        """Ask the judge from any thread, on behalf of the activity that is running."""
        arguments = {"attempt": _attempt(), "place": source.here()} | arguments
        return asyncio.run_coroutine_threadsafe(self._channel.ask(method, **arguments), self._loop)

    async def ask(self, method: str, **arguments: Any) -> dict[str, Any]:
        """The judge's reply, unless it says to raise an error."""
        arguments.setdefault("place", source.here())
        with self._awaiting(self._heartbeats_delivered()) as delivered:
            await asyncio.wrap_future(delivered)
        with self._awaiting(self.send(method, **arguments)) as answer:
            reply: dict[str, Any] = await asyncio.wrap_future(answer)
        if error := reply.get("error"):
            if error["module"].startswith("durable_labs.services"):
                raise getattr(import_module(error["module"]), error["type"])(error["message"])
            raise ApplicationError(
                error["message"], type=error["type"], non_retryable=error["non_retryable"]
            )
        return reply

    def ask_in_thread(self, method: str, is_woken: Callable[[], bool], **arguments: Any) -> None:
        """Block until the judge replies, or until `is_woken`."""
        self._block_on(self._heartbeats_delivered(), lambda: False)
        if not is_woken():
            self._block_on(self.send(method, **arguments), is_woken)

    def _block_on(self, future: concurrent.futures.Future[Any], stop: Callable[[], bool]) -> None:
        with self._awaiting(future):
            # The SDK cancels a thread by raising in it, which cannot interrupt a long wait.
            while not (concurrent.futures.wait([future], timeout=0.005).done or stop()):
                pass

    @contextmanager
    def _awaiting(
        self, future: concurrent.futures.Future[Any]
    ) -> Iterator[concurrent.futures.Future[Any]]:
        self.asked += 1
        self.awaited.add(future)
        try:
            yield future
        finally:
            future.cancel()
            self.awaited.discard(future)

    def _heartbeats_delivered(self) -> concurrent.futures.Future[None]:
        token = activity.info().task_token if activity.in_activity() else b""
        return asyncio.run_coroutine_threadsafe(heartbeats.delivered(token), self._loop)

    async def _call_service(self, name: str, arguments: dict[str, Any]) -> Any:
        return (await self.ask("service", name=name, arguments=arguments))["result"]


class _GatedActivity(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, gate: Gate) -> None:
        super().__init__(next)
        self._gate = gate

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        place = source.defined_at(input.fn)
        detached = False
        _gated.set(True)
        self._gate.tasks.add(asyncio.current_task())
        try:
            reply = await self._gate.ask("begin", name=activity.info().activity_type, place=place)
            result = reply["result"] if "result" in reply else await super().execute_activity(input)
            if (size := activity.payload_converter().to_payload(result).ByteSize()) > _MAX_PAYLOAD:
                happened = f"`{activity.info().activity_type}` returned {size / 2**20:.1f} MB."
                tracing.alarm(explain("payload-limit", happened, place))
            await self._gate.ask("finish", place=place)
            return result
        except activity._CompleteAsyncError:
            detached = True
            raise
        finally:
            self._gate.send("end", detached=detached)


def _attempt() -> list[Any] | None:
    if not activity.in_activity():
        return None
    info = activity.info()
    return [info.workflow_run_id, info.activity_id, info.attempt]
