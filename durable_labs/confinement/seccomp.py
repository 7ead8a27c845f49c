"""A filter, built by libseccomp, for the system calls that namespaces and limits do not cover."""

import ctypes
import errno
import mmap
import os
import socket

_REFUSED = (
    # Memory that would belong to no process, where it could not be counted.
    *("memfd_create", "memfd_secret", "shmget", "semget", "msgget"),
    # The user's keyrings.
    *("add_key", "request_key", "keyctl"),
    # A named pipe would block a judge that opened it.
    *("mknod", "mknodat"),
    # It makes calls that this filter does not see.
    "io_uring_setup",
)
_FAMILIES = {socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, getattr(socket, "AF_NETLINK", 16)}
_ALLOW, _REFUSE = 0x7FFF0000, 0x50000 | errno.EPERM
_EQUAL, _GREATER, _MASKED_EQUAL = 4, 6, 7


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("argument", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("first", ctypes.c_uint64),
        ("second", ctypes.c_uint64),
    )


def filter_calls() -> None:
    """From now on, for this process and its children. Calls of another architecture kill it."""
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise OSError("libseccomp was not found. Install your system's package of it") from None
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))

    def refuse(call: str, *when: _Comparison) -> None:
        number = library.seccomp_syscall_resolve_name(call.encode())
        if number == -1:
            raise OSError(f"libseccomp is too old to know {call}")
        comparisons = (_Comparison * len(when))(*when)
        _check(library.seccomp_rule_add_array(context, _REFUSE, number, len(when), comparisons))

    for call in _REFUSED:
        refuse(call)
    refuse("socket", _Comparison(0, _GREATER, max(_FAMILIES)))
    for family in set(range(max(_FAMILIES))) - _FAMILIES:
        refuse("socket", _Comparison(0, _EQUAL, family))
    shared = mmap.MAP_SHARED | mmap.MAP_ANONYMOUS
    refuse("mmap", _Comparison(3, _MASKED_EQUAL, shared, shared))
    _check(library.seccomp_load(context))
    library.seccomp_release(context)


def _check(status: int) -> None:
    if status < 0:
        raise OSError(-status, f"libseccomp: {os.strerror(-status)}")
