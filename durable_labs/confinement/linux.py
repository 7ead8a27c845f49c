"""The system calls that Python 3.11 does not wrap."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

NEW_MOUNTS, NEW_USERS, NEW_NETWORK = 0x20000, 0x10000000, 0x40000000

_NO_SUID, _NO_DEVICES, _NO_SYMLINKS, _RECURSIVE, _PRIVATE = 2, 4, 256, 1 << 14, 1 << 18
_SET_NO_NEW_PRIVILEGES, _SET_INTERFACE_FLAGS = 38, 0x8914


def _call(name: str, *arguments: object) -> None:
    words = [ctypes.c_ulong(it) if isinstance(it, int) else it for it in arguments]
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*words) < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def unshare(namespaces: int) -> None:
    _call("unshare", namespaces)
    if namespaces & NEW_MOUNTS:
        _call("mount", None, b"/", None, _RECURSIVE | _PRIVATE, None)
    if namespaces & NEW_NETWORK:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", 1))


def join(namespace: int) -> None:
    _call("setns", namespace, 0)


def mount_scratch(folder: Path, size: int, files: int) -> None:
    """Links in it are not followed, so a host cannot steer what a judge writes there."""
    options = f"size={size},nr_inodes={files},mode=1777".encode()
    flags = _NO_SUID | _NO_DEVICES | _NO_SYMLINKS
    _call("mount", b"tmpfs", bytes(folder), b"tmpfs", flags, options)


def drop_privileges() -> None:
    """Give up every capability, and every way to gain one."""
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))
    _call("prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
