"""What grading needs of the machine. Where that is lacking, no failure is the learner's."""

import os
import re
import resource
import sys
import tempfile
from pathlib import Path

from durable_labs.errors import KitError

_GB = 1024**3
_LEAST = {
    resource.RLIMIT_NOFILE: (128, "128 open files (ulimit -n)"),
    resource.RLIMIT_AS: (8 * _GB, "8 GB of address space (ulimit -v)"),
    resource.RLIMIT_DATA: (2 * _GB, "2 GB of data (ulimit -d)"),
    resource.RLIMIT_FSIZE: (_GB // 16, "files of 64 MB (ulimit -f)"),
    resource.RLIMIT_CPU: (120, "120 s of processor time (ulimit -t)"),
}
_SPARE_BYTES, _SPARE_FILES = 1_000_000, 20
_SHORTAGE = re.compile(
    "No space left on device|Disk quota exceeded|disk is full|disk I/O error|Too many open files"
    "|Cannot allocate memory|Resource temporarily unavailable|can't start new thread|MemoryError"
)
_CHANGE_PYTHON = ("PYTHONWARNINGS", "PYTHONOPTIMIZE", "PYTHONDEVMODE", "PYTHONASYNCIODEBUG")


def restart_in_plain_python() -> None:
    """These settings turn warnings into errors, or remove assertions, in every process."""
    if any(os.environ.get(name) for name in _CHANGE_PYTHON):
        environment = {name: it for name, it in os.environ.items() if name not in _CHANGE_PYTHON}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)


def require_limits() -> None:
    """Raise each limit that is too low or, where that is not allowed, raise KitError."""
    for kind, (least, words) in _LEAST.items():
        soft, hard = resource.getrlimit(kind)
        if _is_below(hard, least):
            raise KitError(f"Grading needs {words}, and this shell allows less.")
        if _is_below(soft, least):
            resource.setrlimit(kind, (least, hard))


def _is_below(limit: int, least: int) -> bool:
    return limit != resource.RLIM_INFINITY and limit < least


def require_room(folder: Path) -> None:
    """Raise KitError unless a lab's files would fit in this folder."""
    disk = os.statvfs(folder)
    try:
        if disk.f_files and disk.f_favail < _SPARE_FILES:
            raise OSError(0, "It has room for no more files")
        with tempfile.TemporaryFile(dir=folder) as file:  # Only writing shows a quota.
            file.write(bytes(_SPARE_BYTES))
    except OSError as error:
        raise KitError(
            f"The temporary folder {tempfile.gettempdir()} is full: {error.strerror}. "
            "Make room there, or name another in TMPDIR."
        ) from None


def tells_of_shortage(message: str) -> bool:
    """Whether an error could come from a machine that is short of something."""
    return bool(_SHORTAGE.search(message))
