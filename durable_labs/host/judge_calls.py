"""A host's calls to the judge, and the interceptor that makes them for each activity.

An activity asks the judge when it begins, calls a service, sleeps and ends. That is how a check
makes a call fail or holds it open.
"""

import asyncio
import concurrent.futures
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, ClassVar
from weakref import WeakSet

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import (
    ActivityInboundInterceptor,
    ActivityOutboundInterceptor,
    ExecuteActivityInput,
    Interceptor,
)

from durable_labs.model.causes import explain
from durable_labs.model.finding import Finding
from durable_labs.model.records import from_json
from durable_labs.processes.channel import Channel
from durable_labs.protocol import messages as m
from durable_labs.sdk import heartbeats
from durable_labs.services.operation import send_calls_to
from durable_labs.tracing import source

Pending = concurrent.futures.Future[Any]

_MAX_PAYLOAD = 2 * 2**20
"""The time-skipping server does not enforce this limit, and hangs on twice as much."""

_judged = ContextVar("judged", default=False)
in_judged_activity = _judged.get
"""False in the activities of a learner's own tests, whose servers have clocks of their own."""


class JudgeCalls(Interceptor):
    installed: ClassVar["JudgeCalls"]

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._loop = asyncio.get_running_loop()
        self.awaited = set[Pending]()
        """The replies that activities are waiting for, or have yet to pick up."""
        self.asked = 0
        self.tasks = WeakSet[Any]()
        """Those of activities."""

    def install(self) -> None:
        JudgeCalls.installed = self
        send_calls_to(self._call_service)
        heartbeats.install()

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _JudgedActivity(next, self)

    # Telling, from any thread and from workflow code too

    def tell(self, message: m.JudgeRequest) -> None:
        self._channel.tell(message)

    def report(self, finding: Finding) -> None:
        self.tell(m.Mistake(m.HostFinding.of(finding)))

    def report_here(self, code: str, happened: str) -> None:
        """Report a mistake, if it is the learner's code that is running."""
        if place := source.here():
            self.report(explain(code, happened, place))

    def progress(self) -> None:
        self.tell(m.Progress())

    def tell_task_failed(self, run_id: str, message: str) -> None:
        self.tell(m.TaskFailed(run_id, message))

    # Asking, on behalf of the activity that is running

    def send(self, request: m.FromCode) -> Pending:
        request.attempt, request.place = _attempt(), request.place or source.here()
        return asyncio.run_coroutine_threadsafe(self._channel.ask(request), self._loop)

    async def ask(self, request: m.FromCode) -> m.JudgeReply:
        """The judge's reply, unless it says to raise an error."""
        request.place = request.place or source.here()
        with self._awaiting(self._heartbeats_delivered()) as delivered:
            await asyncio.wrap_future(delivered)
        with self._awaiting(self.send(request)) as answer:
            reply = from_json(await asyncio.wrap_future(answer), m.JudgeReply)
        if reply.error:
            raise _exception(reply.error)
        return reply

    def ask_in_thread(self, request: m.FromCode, is_woken: Callable[[], bool]) -> None:
        """Block until the judge replies, or until `is_woken`."""
        self._block_on(self._heartbeats_delivered(), lambda: False)
        if not is_woken():
            self._block_on(self.send(request), is_woken)

    def _block_on(self, future: Pending, stop: Callable[[], bool]) -> None:
        with self._awaiting(future):
            # The SDK cancels a thread by raising in it, which cannot interrupt a long wait.
            while not (concurrent.futures.wait([future], timeout=0.005).done or stop()):
                pass

    @contextmanager
    def _awaiting(self, future: Pending) -> Iterator[Pending]:
        self.asked += 1
        self.awaited.add(future)
        try:
            yield future
        finally:
            future.cancel()
            self.awaited.discard(future)

    def _heartbeats_delivered(self) -> Pending:
        token = activity.info().task_token if activity.in_activity() else b""
        return asyncio.run_coroutine_threadsafe(heartbeats.delivered(token), self._loop)

    async def _call_service(self, name: str, arguments: dict[str, Any]) -> Any:
        return (await self.ask(m.CallService(name, arguments))).result


class _JudgedActivity(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, judge: JudgeCalls) -> None:
        super().__init__(next)
        self._judge = judge

    def init(self, outbound: ActivityOutboundInterceptor) -> None:
        super().init(_NotedHeartbeats(outbound, self._judge))

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        judge, name, place = self._judge, activity.info().activity_type, source.defined_at(input.fn)
        completes_later = False
        _judged.set(True)
        judge.tasks.add(asyncio.current_task())
        try:
            reply = await judge.ask(m.BeginActivity(name, place=place))
            result = reply.result if reply.has_result else await super().execute_activity(input)
            if (size := activity.payload_converter().to_payload(result).ByteSize()) > _MAX_PAYLOAD:
                happened = f"`{name}` returned {size / 2**20:.1f} MB."
                judge.report(explain("payload-limit", happened, place))
            await judge.ask(m.FinishActivity(place=place))
            return result
        except _complete_async_error():
            completes_later = True
            raise
        finally:
            judge.send(m.EndActivity(completes_later))


class _NotedHeartbeats(ActivityOutboundInterceptor):
    """Tells the judge of a heartbeat that is unlike the one before."""

    def __init__(self, next: ActivityOutboundInterceptor, judge: JudgeCalls) -> None:
        super().__init__(next)
        self._judge = judge
        self._last: object = None

    def heartbeat(self, *details: Any) -> None:
        if (kind := (source.here(), bool(details))) != self._last:
            self._last = kind
            self._judge.send(m.Heartbeat(bool(details)))
        super().heartbeat(*details)


def _exception(error: m.ErrorToRaise) -> Exception:
    made: Exception
    if error.service_module:
        made = getattr(import_module(error.service_module), error.type)(error.message)
    else:
        made = ApplicationError(error.message, type=error.type, non_retryable=error.non_retryable)
    made.__cause__ = _exception(error.cause) if error.cause else None
    return made


def _complete_async_error() -> type[BaseException]:
    try:
        activity.raise_complete_async()
    except BaseException as error:
        return type(error)


def _attempt() -> m.Attempt | None:
    if not activity.in_activity():
        return None
    info = activity.info()
    return m.Attempt(info.workflow_run_id or "", info.activity_id, info.attempt)
