"""A host's life: what it sets up, and the requests that it answers."""

import asyncio
import faulthandler
import gc
import inspect
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any, NoReturn

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.finding import Place, causes, explain, explain_error
from durable_labs.history.commands import issued_commands, recorded_commands, to_wire
from durable_labs.history.steps import History
from durable_labs.history.values import decode
from durable_labs.host import breakpoints, calls, hazards, sandbox, source, tracing
from durable_labs.host.activity_work import ActivityWork
from durable_labs.host.calls import Refused
from durable_labs.host.channel import Channel
from durable_labs.host.definitions import workflow_definition, workflows_in
from durable_labs.host.gate import Gate
from durable_labs.host.nursery import Wires
from durable_labs.host.payloads import decode_in_place
from durable_labs.host.replay import Replays
from durable_labs.host.sleeps import Sleeps
from durable_labs.host.stacks import dump_on_exit, stack_of
from durable_labs.host.workers import Built, Service, worker_for

Request = dict[str, Any]
"""The arguments of `do_call`."""

_WARM_UP = """
from dataclasses import dataclass
from datetime import timedelta
from temporalio import activity, workflow

@workflow.defn
class WarmUp:
    @workflow.run
    async def run(self) -> None: ...
"""


def warm_up() -> None:
    """Do once, in the parent, what the first worker of every host would otherwise do."""

    async def prepare() -> None:
        for cls in workflows_in(source.import_source("warm_up.py", _WARM_UP)):
            tracing.traced_runner().prepare_workflow(workflow_definition(cls))

    sandbox.compile_dataclasses_once()
    asyncio.run(prepare())
    causes()  # Reading this later, from inside a workflow, would count as its I/O.


def run(wires: Wires) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        os.dup2(wires.output.fileno(), stream.fileno())
    stacks = wires.stacks.fileno()
    leave = dump_on_exit(stacks)
    faulthandler.register(signal.SIGUSR1, stacks)
    _show_only_the_learners_logs()
    quiet = TelemetryConfig(logging=None)
    Runtime.set_default(Runtime(telemetry=quiet, worker_heartbeat_interval=None))
    try:
        # Not asyncio.run: it would wait for the learner's tasks to agree to stop.
        asyncio.new_event_loop().run_until_complete(Host().serve(wires))
    except BaseException as error:
        os.write(stacks, stack_of(error).encode())
    leave(0)


def _show_only_the_learners_logs() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: source.is_own(record.pathname))
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s", handlers=[handler])
    workflow.logger.workflow_info_on_message = activity.logger.activity_info_on_message = False


class Host:
    """Each `do_` method answers a request. A reply with a finding means that it failed."""

    _channel: Channel
    _gate: Gate
    _module: ModuleType
    _work: ActivityWork
    _service: Service

    def __init__(self) -> None:
        self._worker: asyncio.Task[None] | None = None
        self._client: Client | None = None
        self._undo: dict[str, str | None] = {}
        """What the environment variables were, before the last load set them."""

    async def serve(self, wires: Wires) -> None:
        self._channel = await Channel.open(wires.channel, self._answer)
        self._gate = Gate(self._channel)
        self._gate.install()
        breakpoints.install()
        hazards.install()
        Sleeps(self._gate).install()
        self._work = ActivityWork(self._gate)
        RPCError.__init__ = self._noting_unsupported(RPCError.__init__)  # type: ignore[method-assign]
        tracing.alarm = lambda finding: self._channel.tell("alarm", finding=finding)
        calls.progress = lambda: self._channel.tell("progress")
        calls.ask_judge = self._gate.ask
        await self._channel.reading

    async def _answer(self, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"result": await getattr(self, f"do_{method}")(**arguments)}
        except Refused as refusal:
            return {"finding": refusal.args[0]}
        except Exception as error:
            place = source.raised_at(error)
            if method in ("call", "serve"):
                code, subject = "function-raised", f"`{arguments['name']}` raised"
            elif place and arguments.get("converter"):
                code, subject = "function-raised", "The data converter raised"
            elif place or method in ("load", "work"):
                code, subject = "load-error", "Loading the file raised"
            else:
                return {"error": traceback.format_exc()}
            return {"finding": explain_error(source.describe(error), code, subject, place)}

    async def do_load(
        self, path: str, text: str, folder: str, environment: dict[str, str | None]
    ) -> list[str | None]:
        """Import a lab file afresh, and name its workflow types."""
        if self._worker:
            self._worker.cancel()
        tracing.traces.clear()
        os.chdir(folder)
        undo = self._undo
        self._undo = {name: undo.get(name, os.environ.get(name)) for name in environment}
        for name, value in (undo | environment).items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        breakpoints.read_environment()
        source.own_files.add(path)
        try:
            self._module = source.import_source(path, text)
        except SyntaxError as error:
            place = Place(path, error.lineno or 1)
            raise Refused(explain("syntax-error", f"{error.msg}.", place)) from None
        definitions = [workflow_definition(cls) for cls in workflows_in(self._module)]
        for definition in definitions:
            if not definition.sandboxed:
                place = Place(path, inspect.getsourcelines(definition.cls)[1])
                raise Refused(explain("sandbox-off", "This workflow is not sandboxed.", place))
        return [definition.name for definition in definitions]

    async def do_work(
        self, server: dict[str, Any], queue: str, cached: bool, converter: Request | None = None
    ) -> None:
        self._report_wedged_runs()
        # A host that works outlives no server, so one connection serves every scenario.
        self._client = self._client or await Client.connect(**server)
        client = Client(
            self._client.service_client,
            namespace=server["namespace"],
            data_converter=await self._converter(converter),
        )
        worker = worker_for(self._module, client, queue, self._gate, cached)
        self._worker = asyncio.create_task(worker.run())

    async def do_serve(self, name: str, server: dict[str, Any], cached: bool) -> list[Built]:
        """Run the lab's function that makes its own workers. The process ends when that does."""
        self._report_wedged_runs()
        self._service = Service(self._gate, cached)
        main = calls.call(self._module, name, [{"client": server}], None)
        built = await self._service.start(main, await Client.connect(**server))

        def leave(main: asyncio.Task[Any]) -> None:
            if error := not main.cancelled() and main.exception():
                said, place = source.describe(error), source.raised_at(error)
                tracing.alarm(explain_error(said, "function-raised", f"`{name}` raised", place))
            self._channel.close()

        if any(worker.polling for worker in built):
            self._service.main.add_done_callback(leave)
        return built

    async def do_drain(self, queue: str, seconds: float) -> None:
        """Wait until a queue's worker is shutting down, and then skip this process's own timers."""
        await self._service.draining(queue)
        await self._service.settle()
        loop = asyncio.get_running_loop()
        time = loop.time
        loop.time = lambda: time() + seconds  # type: ignore[method-assign]
        await self._service.settle()

    async def do_outlive(self) -> None:
        """Never answers, so that the judge can wait for the process to end."""
        await asyncio.Future()

    async def do_replay(
        self, histories: list[dict[str, str]], any_ids: bool, converter: Request | None = None
    ) -> list[Any]:
        """What the code asks for on each replay. The judge compares that with the history."""
        made, events = await self._converter(converter), list(map(calls.unpacked, histories))
        if made.payload_codec:
            for history in events:
                await decode_in_place(history, made.payload_codec)
        replies = []
        plain = replace(made, payload_codec=None)
        async with Replays.of(workflows_in(self._module), plain) as replays:
            for packed, history in zip(histories, events, strict=True):
                run = History(packed["id"], history.events)
                failure, issued = await replays.run(run, any_ids=any_ids)
                # A codec may write one value in many ways, and only this process can undo it.
                recorded = recorded_commands(run) if made.payload_codec else []
                replies.append(
                    {
                        "failure": failure,
                        "issued": list(map(to_wire, issued)),
                        "recorded": list(map(to_wire, recorded)),
                    }
                )
        return replies

    async def do_call(self, name: str, args: list[Any], driver: list[str] | None) -> Any:
        result = await calls.call(self._module, name, args, driver)
        return decode(DataConverter.default.payload_converter.to_payload(result))

    async def do_inspect(self) -> dict[str, Any]:
        """Source lines and suspicions for every run, with which the judge explains a failure."""
        return {
            run_id: {
                "steps": [[c.kind, c.id, c.place] for c in issued_commands(trace.issued)],
                "place": trace.place,
                "error": trace.error,
                "suspicions": trace.suspicions,
            }
            for run_id, trace in tracing.traces.items()
        }

    async def do_working(self) -> bool:
        """Whether any activity has something to do besides waiting for the judge."""
        return await self._work.is_under_way()

    async def do_suspended(self) -> Place | None:
        """Where the learner's code is awaiting something, outside workflows."""
        # Not `all_tasks`: a driver may run the learner's code on a loop of its own.
        tasks = [it for it in gc.get_objects() if issubclass(type(it), asyncio.Task)]
        places = filter(None, (source.suspended_at(task.get_coro()) for task in tasks))
        return min(places, default=None)  # The tasks come in no fixed order.

    async def _converter(self, request: Request | None) -> DataConverter:
        return await calls.call(self._module, **request) if request else DataConverter.default

    def _noting_unsupported(self, init: Callable[..., None]) -> Callable[..., None]:
        """The code may catch the error, so the judge is told of it as it is made."""

        def noting(error: RPCError, *args: Any, **named: Any) -> None:
            init(error, *args, **named)
            if error.status == RPCStatusCode.UNIMPLEMENTED and (place := source.here()):
                self._channel.tell("unsupported", message=error.message, place=place)

        return noting

    def _report_wedged_runs(self) -> None:
        tracing.wedged = lambda run, why: self._channel.tell("wedged", run_id=run, message=why)
