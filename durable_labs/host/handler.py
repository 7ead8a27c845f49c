"""A host's answers to the judge's requests."""

import asyncio
import gc
import inspect
import os
import socket
import traceback
from types import ModuleType
from typing import Any, assert_never

from temporalio.client import Client
from temporalio.converter import DataConverter
from temporalio.worker import Worker

from durable_labs.history.commands import issued_commands, recorded_commands
from durable_labs.history.packing import unpack
from durable_labs.history.values import decode
from durable_labs.host import calls, determinism, silent_mistakes
from durable_labs.host.activity_work import ActivityWork
from durable_labs.host.breakpoints import Breakpoints
from durable_labs.host.calls import CannotDo
from durable_labs.host.judge_calls import JudgeCalls
from durable_labs.host.learner_main import LearnerMain
from durable_labs.host.sleeps import Sleeps
from durable_labs.host.workers import worker_for
from durable_labs.model.causes import explain, explain_error
from durable_labs.model.finding import Place
from durable_labs.model.records import from_json
from durable_labs.processes.channel import Channel
from durable_labs.protocol import messages as m
from durable_labs.sdk.definitions import workflow_definition, workflows_in
from durable_labs.text import describe
from durable_labs.tracing import source
from durable_labs.tracing.replayer import Replays
from durable_labs.tracing.runner import Tracer


class RequestHandler:
    _channel: Channel
    _judge: JudgeCalls
    _tracer: Tracer
    _work: ActivityWork
    _module: ModuleType
    _main: LearnerMain

    def __init__(self) -> None:
        self._worker: asyncio.Task[None] | None = None
        self._client: Client | None = None
        self._undo: dict[str, str | None] = {}
        """What the environment variables were, before the last load set them."""

    @classmethod
    async def serve(cls, connection: socket.socket) -> None:
        self = cls()
        self._channel = await Channel.open(connection, self._reply)
        self._judge = judge = JudgeCalls(self._channel)
        breakpoints = Breakpoints()
        self._tracer = Tracer(judge.report, activate=breakpoints.activate)
        breakpoints.install()
        self._work = ActivityWork(judge)
        judge.install()
        determinism.install()
        silent_mistakes.install(judge)
        Sleeps(judge).install()
        await self._channel.reading

    async def _reply(self, message: object) -> m.HostReply:
        request: m.HostRequest = from_json(message, m.HostRequest)  # type: ignore[arg-type]
        try:
            return m.HostReply(await self._answer(request))
        except CannotDo as refusal:
            return m.HostReply(finding=m.HostFinding.of(refusal.finding))
        except Exception as error:
            place = source.raised_at(error)
            if isinstance(request, m.CallFunction | m.RunMain):
                code, subject = "function-raised", f"`{request.name}` raised"
            elif isinstance(request, m.RunWorker):
                code, subject = "function-raised", f"`{request.function.name}` raised"
            elif place and getattr(request, "converter", None):
                code, subject = "function-raised", "The data converter raised"
            elif place or isinstance(request, m.Load | m.StartWorker):
                code, subject = "load-error", "Loading the file raised"
            else:
                return m.HostReply(error=traceback.format_exc())
            finding = explain_error(describe(error), code, subject, place)
            return m.HostReply(finding=m.HostFinding.of(finding))

    async def _answer(self, request: m.HostRequest) -> Any:
        match request:
            case m.Load():
                return self._load(request)
            case m.CallFunction():
                result = await calls.call(self._module, request)
                return decode(DataConverter.default.payload_converter.to_payload(result))
            case m.StartWorker():
                return await self._start_worker(request)
            case m.RunMain():
                return await self._run_main(request)
            case m.RunWorker():
                return await self._run_worker(request)
            case m.SkipShutdown():
                return await self._main.skip_shutdown(request.queue, request.seconds)
            case m.NeverAnswer():
                return await asyncio.Future()
            case m.Replay():
                return await self._replay(request)
            case m.RunTests():
                from durable_labs.host.learner_tests import run_tests  # It imports pytest.

                return await run_tests(self._module, request, self._judge)
            case m.GetTraces():
                return self._traces()
            case m.IsWorking():
                return await self._work.is_under_way()
            case m.WhereSuspended():
                return _suspended_place()
            case _:
                assert_never(request)

    def _load(self, request: m.Load) -> list[str | None]:
        if self._worker:
            self._worker.cancel()
        self._tracer.traces.clear()
        os.chdir(request.folder)
        self._set_environment(request.environment)
        for name, service in request.services.items():
            source.serve(name, *service)
        path = request.code.path
        source.own_files.add(path)
        try:
            self._module = source.import_source(*request.code)
        except SyntaxError as error:
            place = Place(path, error.lineno or 1)
            raise CannotDo(explain("syntax-error", f"{error.msg}.", place)) from None
        definitions = [workflow_definition(cls) for cls in workflows_in(self._module)]
        for definition in definitions:
            if not definition.sandboxed:
                place = Place(path, inspect.getsourcelines(definition.cls)[1])
                raise CannotDo(explain("sandbox-off", "This workflow is not sandboxed.", place))
        return [definition.name for definition in definitions]

    def _set_environment(self, environment: dict[str, str | None]) -> None:
        undo = self._undo
        self._undo = {name: undo.get(name, os.environ.get(name)) for name in environment}
        for name, value in (undo | environment).items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    async def _start_worker(self, request: m.StartWorker) -> None:
        self._tracer.on_task_failed = self._judge.tell_task_failed
        # A host that works outlives no server, so one connection serves every scenario.
        self._client = self._client or await calls.connect(request.connection)
        client = Client(
            self._client.service_client,
            namespace=request.connection.namespace,
            data_converter=await self._converter(request.converter),
        )
        worker = worker_for(self._module, client, request, self._judge, self._tracer)
        self._worker = asyncio.create_task(worker.run())

    async def _run_main(self, request: m.RunMain) -> list[m.WorkerInfo]:
        self._tracer.on_task_failed = self._judge.tell_task_failed
        self._main = LearnerMain(self._judge, self._tracer, request.cached)
        call = m.CallFunction(request.name, [m.Argument(connection=request.connection)])
        client = await calls.connect(request.connection)
        workers = await self._main.start(calls.call(self._module, call), client)

        def leave(main: asyncio.Task[Any]) -> None:
            if error := not main.cancelled() and main.exception():
                subject, place = f"`{request.name}` raised", source.raised_at(error)
                self._judge.report(
                    explain_error(describe(error), "function-raised", subject, place)
                )
            self._channel.close()

        if any(worker.polling for worker in workers):
            self._main.task.add_done_callback(leave)
        return workers

    async def _run_worker(self, request: m.RunWorker) -> m.WorkerInfo:
        self._tracer.on_task_failed = self._judge.tell_task_failed
        main, call = LearnerMain(self._judge, self._tracer, request.cached), request.function
        call.arguments.insert(0, m.Argument(connection=request.connection))
        worker = await calls.call(self._module, call)
        if not isinstance(worker, Worker):
            happened = f"`{call.name}` returned a {type(worker).__name__}, and not a Worker."
            raise CannotDo(explain("wrong-result", happened))
        self._worker = asyncio.create_task(worker.run())
        return main.info_of(worker)

    async def _replay(self, request: m.Replay) -> list[m.Replayed]:
        converter, replies = await self._converter(request.converter), []
        workflows = workflows_in(self._module)
        async with Replays.of(
            workflows, self._tracer, converter, passthrough=["services"]
        ) as replays:
            for history in map(unpack, request.histories):
                outcome, issued = await replays.run(history, any_ids=request.any_ids)
                decoded = recorded_commands(history) if request.converter else []
                outcome = outcome or await replays.decode([*decoded, *issued], history)
                reply = m.Replayed(
                    [m.PackedCommand.of(command) for command in issued],
                    [m.PackedCommand.of(command) for command in decoded],
                )
                if outcome and outcome.finding:
                    reply.verdict, reply.event_id = outcome.verdict, outcome.event_id
                    reply.finding = m.HostFinding.of(outcome.finding)
                replies.append(reply)
        return replies

    def _traces(self) -> dict[str, m.RunTrace]:
        return {
            run_id: m.RunTrace(
                [(it.kind, it.id, it.place) for it in issued_commands(trace.issued)],
                trace.place,
                m.HostFinding.of(trace.error) if trace.error else None,
                list(map(m.HostFinding.of, trace.suspicions)),
                list(trace.calls.items()),
            )
            for run_id, trace in self._tracer.traces.items()
        }

    async def _converter(self, call: m.CallFunction | None) -> DataConverter:
        return await calls.call(self._module, call) if call else DataConverter.default


def _suspended_place() -> Place | None:
    # Not `all_tasks`: a driver may run the learner's code on a loop of its own.
    tasks = [it for it in gc.get_objects() if issubclass(type(it), asyncio.Task)]
    # They come in no fixed order, and an activity that waits is seldom why the rest does.
    places = [
        (task in JudgeCalls.installed.tasks, place)
        for task in tasks
        if isinstance(task.get_loop(), asyncio.BaseEventLoop)  # A workflow's loop is not one.
        and (place := source.suspended_at(task.get_coro()))
    ]
    return min(places)[1] if places else None
