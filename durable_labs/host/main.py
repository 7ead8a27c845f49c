"""The fork server for hosts. It imports the SDK once, and never creates a runtime."""

import asyncio
import logging
import os
import socket
import sys
from functools import partial

from durable_labs.processes import fork_server, start, untrusted
from durable_labs.processes.fork_server import Sockets
from durable_labs.processes.warm import importing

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
    """Do once what the first worker of every host would otherwise do."""
    with importing():
        from durable_labs.host import handler  # noqa: F401
        from durable_labs.model.causes import causes
        from durable_labs.sdk.definitions import workflow_definition, workflows_in
        from durable_labs.tracing import source
        from durable_labs.tracing.runner import Tracer

        async def prepare() -> None:
            for cls in workflows_in(source.import_source("warm_up.py", _WARM_UP)):
                Tracer().sandbox().prepare_workflow(workflow_definition(cls))

        asyncio.run(prepare())
        causes()  # Reading this later, from inside a workflow, would count as its I/O.


def serve(requests: socket.socket) -> None:
    fork_server.serve(requests, _be_a_host)


def _be_a_host(sockets: Sockets) -> None:
    from temporalio import activity, workflow

    from durable_labs.host.handler import RequestHandler
    from durable_labs.tracing import source

    for stream in (sys.stdout, sys.stderr):
        os.dup2(sockets.output.fileno(), stream.fileno())
    own_logs = logging.StreamHandler()
    own_logs.addFilter(lambda record: source.is_own(record.pathname))
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s", handlers=[own_logs])
    workflow.logger.workflow_info_on_message = activity.logger.activity_info_on_message = False
    untrusted.run(partial(RequestHandler.serve, sockets.channel), sockets.stacks.fileno())


if __name__ == "__main__":
    warm_up()
    serve(start.parent_socket())
