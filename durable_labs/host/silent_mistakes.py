"""Catch the mistakes that Temporal lets pass, at the line that makes them."""

import asyncio
import functools
import socket
import sys
import warnings
from collections.abc import Callable
from types import CoroutineType
from typing import Any

from temporalio import activity, workflow
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.host.judge_calls import JudgeCalls
from durable_labs.model.causes import explain
from durable_labs.protocol.messages import Unsupported
from durable_labs.sdk.signals import on_undecodable_signal
from durable_labs.tracing import recorder, source

_BLOCKING = {"socket.connect": "a blocking connection", "sqlite3.connect": "a sqlite3 connection"}


def install(judge: JudgeCalls) -> None:
    sys.set_coroutine_origin_tracking_depth(2)
    sys.addaudithook(functools.partial(_audit, judge))
    warnings._warn_unawaited_coroutine = functools.partial(_dropped, judge)  # type: ignore[attr-defined]
    warnings.filterwarnings("always", category=workflow.UnfinishedSignalHandlersWarning)
    warnings.filterwarnings("always", category=workflow.UnfinishedUpdateHandlersWarning)
    warnings._showwarnmsg = functools.partial(_warned, judge)  # type: ignore[attr-defined]
    for kind in (asyncio.Lock, asyncio.Semaphore):
        _note_holders(kind)
    on_undecodable_signal(functools.partial(_dropped_signal, judge))
    activity.defn = _noticing_direct_calls(judge, activity.defn)
    unrestricted = _noticing_learners(judge, workflow.unsafe.sandbox_unrestricted)
    workflow.unsafe.sandbox_unrestricted = staticmethod(unrestricted)  # type: ignore[method-assign]
    RPCError.__init__ = _noticing_unsupported(judge, RPCError.__init__)  # type: ignore[method-assign]


def in_async_activity() -> bool:
    return activity.in_activity() and asyncio._get_running_loop() is not None


def _audit(judge: JudgeCalls, event: str, args: tuple[Any, ...]) -> None:
    if event in _BLOCKING and in_async_activity() and _blocks(args[0]):
        judge.report_here("blocking-call", f"An async activity uses {_BLOCKING[event]} here.")


def _blocks(target: object) -> bool:
    return not isinstance(target, socket.socket) or target.getblocking()


def _dropped(judge: JudgeCalls, coroutine: "CoroutineType[Any, Any, Any]") -> None:
    # One that is dropped on a later line may have been meant for a path that was not taken.
    finding = recorder.never_awaited(coroutine)
    if finding and finding.place == source.here():
        judge.report(finding)


def _warned(judge: JudgeCalls, warning: warnings.WarningMessage) -> None:
    if warning.category.__name__.startswith("Unfinished"):
        happened = "The workflow ended while a signal or update handler was still running."
        _report_at_main(judge, "unfinished-handler", happened)
    elif source.is_own(warning.filename):
        print(f"{warning.category.__name__}: {warning.message}", file=sys.stderr)


def _dropped_signal(judge: JudgeCalls, error: BaseException | None) -> None:
    _report_at_main(
        judge, "unhandled-signal", f"A signal's value did not fit its handler: {error}."
    )


def _report_at_main(judge: JudgeCalls, code: str, happened: str) -> None:
    run = recorder.active.get()
    judge.report(explain(code, happened, run.main_place() if run else None))


def _note_holders(kind: Any) -> None:
    """Tell a workflow's recorder who holds this kind of lock."""
    acquire, release = kind.acquire, kind.release

    async def acquire_and_note(lock: object) -> Any:
        acquired = await acquire(lock)
        run, task = recorder.active.get(), asyncio.current_task()
        if run and task and (place := source.here()):
            run.holders.append(recorder.Holder(lock, task, place))
        return acquired

    def release_and_note(lock: object) -> None:
        release(lock)
        if (run := recorder.active.get()) and (held := [h for h in run.holders if h.lock is lock]):
            own = [h for h in held if h.task is asyncio.current_task(run.loop)]
            run.holders.remove((own or held)[0])

    kind.acquire, kind.release = acquire_and_note, release_and_note


def _noticing_direct_calls(judge: JudgeCalls, defn: Callable[..., Any]) -> Any:
    """An `activity.defn` that reports a call to the sandbox's own copy of an activity."""

    def decorate(function: Any = None, **options: Any) -> Any:
        if function is None:
            return functools.partial(decorate, **options)
        defn(function, **options)
        if not workflow.unsafe.in_sandbox():
            return function

        @functools.wraps(function)
        def called(*args: Any, **kwargs: Any) -> Any:
            happened = f"The workflow calls `{function.__name__}` as a plain function."
            judge.report_here("direct-call", happened)
            return function(*args, **kwargs)

        return called

    return decorate


def _noticing_learners(judge: JudgeCalls, unrestricted: Callable[[], Any]) -> Callable[[], Any]:
    def called() -> Any:
        if source.is_own(sys._getframe(1).f_code.co_filename):
            judge.report_here("sandbox-off", "The sandbox is turned off here.")
        return unrestricted()

    return called


def _noticing_unsupported(judge: JudgeCalls, init: Callable[..., None]) -> Callable[..., None]:
    """A constructor that tells the judge of the error as it is made, for the code may catch it."""

    def init_and_tell(error: RPCError, *args: Any, **named: Any) -> None:
        init(error, *args, **named)
        if error.status == RPCStatusCode.UNIMPLEMENTED and (place := source.here()):
            judge.tell(Unsupported(error.message, place))

    return init_and_tell
