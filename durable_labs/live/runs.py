"""One run, and the commands that act on it. Each is one call of the SDK's client."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from rich.console import Console
from temporalio.client import (
    Client,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowHandle,
    WorkflowQueryFailedError,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import RawValue
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.course import LabSpec
from durable_labs.errors import UsageError
from durable_labs.history.standing import standing
from durable_labs.history.steps import History
from durable_labs.history.summary import VALUE_LIMIT, Summary
from durable_labs.history.values import decode, show_duration, show_failure, show_payloads
from durable_labs.live import ADDRESS, QUEUE, defaults
from durable_labs.live.connection import connected, fetch_history
from durable_labs.live.description import describe
from durable_labs.live.terminal import note, print_answer, show_command
from durable_labs.report.summary import print_events, print_summary

LONGEST_TASK = timedelta(seconds=120)
"""The server cuts any longer workflow task timeout down to this."""
_NO_ANSWER = (RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED)


@dataclass(frozen=True)
class LiveRun:
    """The latest run with this workflow ID. Commands that can fall short give an exit code."""

    client: Client
    lab: LabSpec
    id: str

    @classmethod
    @asynccontextmanager
    async def at(cls, address: str, lab: LabSpec, workflow_id: str) -> AsyncIterator[Self]:
        async with connected(address) as client:
            run = cls(client, lab, workflow_id)
            try:
                yield run
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:
                    raise
                state = "is over" if "completed" in error.message else "has not been started"
                raise UsageError(
                    f"{workflow_id!r} {state}. `labs live start {lab.id}` starts a run."
                ) from None

    async def start(self, name: str | None, inputs: Sequence[str], debug: bool) -> None:
        call = defaults.call(self.lab, "workflow", name, inputs)
        slow = ["--task-timeout", f"{LONGEST_TASK.seconds}s"] if debug else []
        self._show("start", "--task-queue", QUEUE, *slow, "--type", call.name, *_inputs(call))
        try:
            handle = await self.client.start_workflow(
                call.name,
                args=call.args,
                id=self.id,
                task_queue=QUEUE,
                task_timeout=LONGEST_TASK if debug else None,
            )
        except WorkflowAlreadyStartedError:
            raise UsageError(
                f"{self.id!r} is still running, and an ID has one open run at a time.\n"
                f"End it with `labs live stop {self.lab.id}`, or give this one another --id."
            ) from None
        print_answer(f"Started {call.name} as {self.id}, run {handle.result_run_id}.")

    async def signal(self, name: str | None, inputs: Sequence[str]) -> None:
        call = defaults.call(self.lab, "signal", name, inputs)
        self._show("signal", "--name", call.name, *_inputs(call))
        await self._handle.signal(call.name, args=call.args)
        print_answer(f"Sent {call.name} to {self.id}.")

    async def query(self, name: str | None, inputs: Sequence[str], timeout: float) -> int:
        call = defaults.call(self.lab, "query", name, inputs)
        self._show("query", "--name", call.name, *_inputs(call))
        asked = self._handle.query(call.name, args=call.args, result_type=RawValue)
        return await self._answer(asked, timeout)

    async def update(self, name: str | None, inputs: Sequence[str], timeout: float) -> int:
        call = defaults.call(self.lab, "update", name, inputs)
        self._show("update execute", "--name", call.name, *_inputs(call))
        asked = self._handle.execute_update(call.name, args=call.args, result_type=RawValue)
        return await self._answer(asked, timeout)

    async def result(self, timeout: float | None) -> int:
        self._show("result")
        if (history := await self._history()).open:
            note(*standing(history))
        try:
            print_answer(_json(await asyncio.wait_for(self._handle.result(), timeout)))
        except WorkflowFailureError:
            run = (await self._history()).workflow
            why = f": {show_failure(run.failure)}" if run.failure else "."
            note(f"{run.status.capitalize()}{why}")
        except TimeoutError:
            note(f"No result after {show_duration(timeout or 0)}. The run goes on.")
        else:
            return 0
        return 1

    async def describe(self) -> None:
        self._show("describe")
        description = await self._handle.describe()
        history = await fetch_history(self.client, self.id, description.run_id)
        print_answer(*describe(description, history))

    async def history(self, whole: bool, events: bool) -> None:
        self._show("show")
        summary = Summary(await self._history(), limit=None if whole else VALUE_LIMIT)
        if events:
            print_events(summary, Console(), lambda _: True)
        else:
            print_summary(summary, Console())

    async def stop(self, cancel: bool) -> None:
        self._show("cancel" if cancel else "terminate")
        if (await self._handle.describe()).status != WorkflowExecutionStatus.RUNNING:
            print_answer(f"{self.id} is over already.")
        elif cancel:
            await self._handle.cancel()
            print_answer(f"Asked {self.id} to cancel.")
        else:
            await self._handle.terminate(reason="labs live stop")
            print_answer(f"Terminated {self.id}.")

    @property
    def _handle(self) -> WorkflowHandle[Any, Any]:
        return self.client.get_workflow_handle(self.id, result_type=RawValue)

    async def _history(self) -> History:
        return await fetch_history(self.client, self.id)

    async def _answer(self, asked: Awaitable[Any], timeout: float) -> int:
        """Print a handler's answer. Unlike a signal, it takes a worker with working code."""
        try:
            print_answer(_json(await asyncio.wait_for(asked, timeout)))
        except WorkflowQueryFailedError as error:
            note(f"The query failed: {error.message}")
        except WorkflowUpdateFailedError as error:
            note(f"The update was rejected or failed: {error.cause}")
        except (TimeoutError, WorkflowUpdateRPCTimeoutOrCancelledError, RPCError) as error:
            if isinstance(error, RPCError) and error.status not in _NO_ANSWER:
                raise
            note(
                f"No answer came. Is `labs live worker {self.lab.id}` running?",
                f"If it is, `labs live describe {self.lab.id}` shows what the run waits for.",
            )
        else:
            return 0
        return 1

    def _show(self, verb: str, *options: str) -> None:
        address = self.client.service_client.config.target_host
        where = ["--address", address] if address != ADDRESS else []
        show_command(
            "temporal", "workflow", *verb.split(), *where, "--workflow-id", self.id, *options
        )


def _inputs(call: defaults.Invocation) -> list[str]:
    return [word for value in call.args for word in ("--input", json.dumps(value))]


def _json(answer: RawValue | None) -> str:
    """The value or, where only a codec could read it, its encoding and size."""
    if answer and isinstance(decode(answer.payload), bytes):
        return show_payloads([answer.payload])
    return json.dumps(answer and decode(answer.payload), ensure_ascii=False)
