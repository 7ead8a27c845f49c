"""Clean up after a process however it ends, even by `kill -9`."""

import secrets
import subprocess
import tempfile
from pathlib import Path

_IGNORE_SIGNALS = "trap '' HUP INT PIPE TERM; "
_LONGEST_PATH = 60
"""A socket's whole path is limited to 104 bytes, and a SQLite file's to 512."""


class Keeper:
    """A shell that runs `before`, waits for its input to close, and then runs `after`."""

    def __init__(self, before: str, after: str, *arguments: str) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"{_IGNORE_SIGNALS}{before}; read _; {after}", "sh", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def read_line(self) -> bytes:
        assert self._shell.stdout
        return self._shell.stdout.readline()

    def close(self) -> None:
        if self._shell.returncode is None:
            self._shell.communicate(b"\n")


class ScratchFolder:
    """A temporary folder that is removed when it is closed, or when this process ends."""

    def __init__(self) -> None:
        parent = tempfile.gettempdir()
        if len(parent.encode()) > _LONGEST_PATH:
            parent = "/tmp"
        self.path = Path(parent, f"labs-{secrets.token_hex(6)}")
        # A process that is being killed can still write there for a moment.
        remove = 'rm -rf "$1" || { sleep 1; chmod -R u+rwx "$1"; rm -rf "$1"; }'
        self._keeper = Keeper('mkdir -m 700 "$1" 2>&1; echo', remove, str(self.path))
        if problem := self._keeper.read_line().strip():
            self.close()
            raise OSError(problem.decode(errors="replace"))

    def close(self) -> None:
        self._keeper.close()
