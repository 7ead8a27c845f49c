"""Start a process, by forking or from a command. No other module does either for long."""

import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from durable_labs.sdk import runtime


def fork(run: Callable[[], object]) -> int:
    """Gives the ID of a child that calls `run`, and then ends with status 0, or 1 if it raised."""
    # A child gets none of its parent's threads, and so would wait for ever on their locks.
    assert threading.active_count() == 1 or "debugpy" in sys.modules, "a thread is running"
    assert not runtime.exists(), "this process has an SDK runtime"
    if pid := os.fork():
        return pid
    status, leave = 1, os._exit
    try:
        run()
        status = 0
    finally:
        leave(status)


def module_command(module: str, *arguments: str) -> list[str]:
    """The command that runs one of the kit's modules, with nothing from the current folder."""
    return [sys.executable, "-P", "-m", module, *arguments]


def spawn(command: Sequence[str], **options: Any) -> tuple[subprocess.Popen[bytes], socket.socket]:
    """A process, and our end of the socket that is its standard input."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, **options
        )
    return process, ours


def parent_socket() -> socket.socket:
    """In a spawned process, the other end. It stops being standard input, which others inherit."""
    connection = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return connection
