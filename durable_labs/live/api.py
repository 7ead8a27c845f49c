"""An HTTP front that starts labs' workflows, with a worker behind each route."""

import asyncio
import json
import signal
import uuid
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from temporalio.client import Client
from temporalio.converter import value_to_type
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Worker

from durable_labs.course import Course, LabSpec
from durable_labs.errors import UsageError
from durable_labs.history.standing import standing
from durable_labs.live import HOST, QUEUE, defaults
from durable_labs.live.code import side_by_side
from durable_labs.live.connection import connected, fetch_history
from durable_labs.live.logs import show_logs
from durable_labs.live.server import listen
from durable_labs.live.terminal import note
from durable_labs.sdk.definitions import workflow_definition
from durable_labs.text import describe

_PATIENCE = 10
_STATUS = {RPCStatusCode.NOT_FOUND: 404, RPCStatusCode.INVALID_ARGUMENT: 400}


class Api:
    def __init__(self, client: Client, workers: dict[LabSpec, Worker]) -> None:
        self._client, self._workers = client, workers

    def routes(self, course: Course) -> list[web.RouteDef]:
        table = [web.get("/health", self._health), web.get("/runs/{id}", self._run)]
        for path, lab in defaults.routes(course).items():
            table.append(web.post(path, partial(self._start_one, lab)))
            if message := defaults.live(lab).get("signal"):
                route = f"{path}/{{id}}/{message['name']}"
                table.append(web.post(route, partial(self._signal, lab)))
        for prefix, labs in defaults.route_groups(course).items():
            table.append(web.post(f"{prefix}/all", partial(self._start_all, labs)))
        return table

    async def _health(self, _: web.Request) -> web.Response:
        serving = await self._client.service_client.check_health(timeout=timedelta(seconds=3))
        return web.json_response({"ok": serving}, status=200 if serving else 503)

    async def _run(self, request: web.Request) -> web.Response:
        history = await fetch_history(self._client, request.match_info["id"])
        run = history.workflow
        return web.json_response(
            {
                "id": history.workflow_id,
                "status": "running" if history.open else run.status,
                "result": run.result if run.status == "completed" else None,
                "standing": [line.strip() for line in standing(history)],
            },
            dumps=partial(json.dumps, default=repr),
        )

    async def _start_one(self, lab: LabSpec, request: web.Request) -> web.Response:
        [run] = await self._start([lab], request)
        return web.json_response(run, status=202)

    async def _start_all(self, labs: Sequence[LabSpec], request: web.Request) -> web.Response:
        return web.json_response(await self._start(labs, request), status=202)

    async def _start(self, labs: Sequence[LabSpec], request: web.Request) -> list[dict[str, str]]:
        fields = defaults.parse(await _body(request) or "{}")
        if not isinstance(fields, dict):
            raise UsageError("The body must be a JSON object, or empty.")
        calls = {lab: self._checked(lab, fields) for lab in labs}
        runs = []
        for lab, call in calls.items():
            name = f"{defaults.live(lab)['id']}-{uuid.uuid4().hex[:8]}"
            queue = self._workers[lab].task_queue
            await self._client.start_workflow(call.name, args=call.args, id=name, task_queue=queue)
            runs.append({"id": name, "url": f"/runs/{name}"})
        return runs

    def _checked(self, lab: LabSpec, fields: dict[str, Any]) -> defaults.Invocation:
        """The lab's input with these fields changed. Input of the wrong type starts no run."""
        call = defaults.call(lab, "workflow")
        value = call.args[0] | fields
        for definition in map(workflow_definition, self._workers[lab].config()["workflows"]):
            if definition.name == call.name and definition.arg_types:
                try:
                    value_to_type(definition.arg_types[0], value)
                except (TypeError, ValueError) as error:
                    raise UsageError(describe(error)) from None
        return defaults.Invocation(call.name, [value])

    async def _signal(self, lab: LabSpec, request: web.Request) -> web.Response:
        body, name = await _body(request), request.match_info["id"]
        default = defaults.call(lab, "signal")
        call = defaults.call(lab, "signal", inputs=[body]) if body else default
        # A worker drops a signal that it cannot decode, and the sender would never know.
        if list(map(type, call.args)) != list(map(type, default.args)):
            raise UsageError(f"The body must be empty, or like {json.dumps(default.args)[1:-1]}.")
        await self._client.get_workflow_handle(name).signal(call.name, args=call.args)
        return web.json_response({"id": name, "url": f"/runs/{name}"}, status=202)


async def _body(request: web.Request) -> str:
    return (await request.read()).decode(errors="replace")


@web.middleware
async def _errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await asyncio.wait_for(handler(request), _PATIENCE)
    except UsageError as error:
        status, message = 400, str(error)
    except (RPCError, TimeoutError) as error:
        status, message = 503, "The server does not answer. Is `labs live server` running?"
        if isinstance(error, RPCError) and error.status in _STATUS:
            status, message = _STATUS[error.status], error.message
    except web.HTTPClientError as error:
        status, message = error.status, error.reason
    return web.json_response({"error": message}, status=status)


async def serve(course: Course, folder: Path | None, address: str, port: int) -> None:
    labs = list(defaults.routes(course).values())
    stop = asyncio.Event()
    with listen(port, "--port") as socket:
        async with (
            connected(address) as client,
            side_by_side(labs, folder, client, QUEUE) as workers,
        ):
            show_logs()
            routes = Api(client, workers).routes(course)
            app = web.Application(middlewares=[_errors])
            app.add_routes(routes)
            runner = web.AppRunner(app, access_log_format='"%r" %s')
            await runner.setup()
            await web.SockSite(runner, socket).start()
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            note(f"Serving http://{HOST}:{port}", *(f"  {r.method:4} {r.path}" for r in routes))
            await stop.wait()
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)  # A second one does not wait for workers.
            await runner.cleanup()
