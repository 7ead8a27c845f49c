"""Run Temporal's dev server."""

import asyncio
import errno
import os
import signal
import socket
from pathlib import Path

from durable_labs.binary import HOW_TO_GET_DEV_SERVER
from durable_labs.binary import find_temporal as find_temporal
from durable_labs.course import find_workspace
from durable_labs.errors import UsageError
from durable_labs.files import lock
from durable_labs.live import HOST, PORT
from durable_labs.live.terminal import note, show_command

_SETTINGS = [
    # So that `labs live sql` can read while the server writes.
    "--sqlite-pragma=journal_mode=wal",
    "--sqlite-pragma=synchronous=normal",
    # Otherwise a wedged run can take ten minutes to notice repaired code.
    '--dynamic-config-value=history.workflowTaskRetryMaxInterval="1s"',
    "--dynamic-config-value=frontend.enableServerVersionCheck=false",
]


def default_database() -> Path:
    return find_workspace() / ".labs" / "live" / "temporal.db"


def listen(port: int, option: str) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        why = "busy" if error.errno == errno.EADDRINUSE else "not open to you"
        raise UsageError(
            f"Port {port} is {why}. If this command is running in another terminal, use that.\n"
            f"Otherwise choose another port with {option}."
        ) from None


def serve(port: int, ui_port: int, database: Path, attributes: dict[str, str]) -> None:
    with listen(port, "--port"), listen(ui_port, "--ui-port"):
        _claim(database)
    options = [f"--search-attribute={name}={kind}" for name, kind in attributes.items()]
    options += _SETTINGS
    if port != PORT:
        note(f"In your other terminals: export TEMPORAL_ADDRESS={HOST}:{port}")
    if not (temporal := find_temporal()):
        asyncio.run(_download_and_serve(port, ui_port, database, options))
        return
    command = ["temporal", "server", "start-dev", f"--ip={HOST}", f"--port={port}"]
    command += [f"--ui-port={ui_port}", f"--db-filename={database}", *options]
    show_command(*command)
    try:
        # In place of this process, so that no server is left behind however it is ended.
        os.execv(temporal, command)
    except OSError as error:
        raise UsageError(
            f"Cannot run {temporal}: {error.strerror}.\n{HOW_TO_GET_DEV_SERVER}"
        ) from None


def _claim(database: Path) -> None:
    """Two servers on one file would fight over its runs. The lock ends with the server."""
    try:
        os.set_inheritable(lock(Path(f"{database}.lock")), True)
    except BlockingIOError:
        raise UsageError(f"Another server is using {database}. Stop it, or give --db.") from None
    except OSError as error:
        raise UsageError(f"Cannot write {database}: {error.strerror}.") from None


async def _download_and_serve(port: int, ui_port: int, database: Path, options: list[str]) -> None:
    from temporalio.testing import WorkflowEnvironment

    try:
        server = await WorkflowEnvironment.start_local(
            ip=HOST,
            port=port,
            ui=True,
            ui_port=ui_port,
            download_dest_dir=str(database.parent),
            dev_server_database_filename=str(database),
            dev_server_extra_args=options,
        )
    except RuntimeError:
        raise UsageError(
            f"`temporal` was not found, and the SDK could not download it.\n{HOW_TO_GET_DEV_SERVER}"
        ) from None
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with server:
        await stop.wait()
