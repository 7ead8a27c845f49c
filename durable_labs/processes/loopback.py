"""Keep another process's listening socket to the loopback interface."""

import contextlib
import ctypes
import os
import socket
import sys
from pathlib import Path

_PIDFD_GETFD = 438
"""The system call's number, which is the same on every architecture."""


def keep_to_loopback(pid: int) -> bool:
    """False where the system does not allow it: it takes Linux 5.7, and the right to debug."""
    if sys.platform != "linux":
        return False
    kept = False
    with contextlib.suppress(OSError, AttributeError), open(os.pidfd_open(pid)) as process:  # noqa: PTH123
        for link in Path(f"/proc/{pid}/fd").iterdir():
            copy = ctypes.CDLL(None).syscall(_PIDFD_GETFD, process.fileno(), int(link.name), 0)
            if copy >= 0:
                kept |= _bind_if_listening(copy)
    return kept


def _bind_if_listening(descriptor: int) -> bool:
    try:
        listener = socket.socket(fileno=descriptor)
    except OSError:
        os.close(descriptor)
        return False
    with listener:
        if not listener.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
            return False
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        return True
