"""Clean up after this process however it ends, even by `kill -9`."""

import os
import secrets
import subprocess
import tempfile
from pathlib import Path
from typing import Self

_IGNORE_SIGNALS = "trap '' HUP INT PIPE TERM"
_LONGEST_PATH = 60
"""A socket's whole path is limited to 104 bytes, and a SQLite file's to 512."""

_held: set[subprocess.Popen[bytes]] = set()


class Lifeline:
    """A shell that runs `before`, waits for its input to close, and then runs `after`."""

    def __init__(self, before: str, after: str, *arguments: str) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", f"{_IGNORE_SIGNALS}; {before}; read _; {after}", "sh", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
            env=os.environ | {"PATH": f"{os.environ.get('PATH', '')}:{os.defpath}".lstrip(":")},
        )
        self.group = self._shell.pid
        _held.add(self._shell)

    @classmethod
    def for_group(cls) -> Self:
        """One that kills every process that has joined its `group`."""
        return cls("true", "kill -s KILL 0")

    def read_line(self) -> bytes:
        assert self._shell.stdout
        return self._shell.stdout.readline()

    def close(self) -> None:
        if self._shell in _held:
            _held.remove(self._shell)
            self._shell.communicate(b"\n")


def let_go_of_lifelines() -> None:
    """In a forked child. The lifelines are its parent's, and must close when that ends."""
    while _held:
        shell = _held.pop()
        shell.returncode = 0
        for pipe in filter(None, (shell.stdin, shell.stdout)):
            pipe.close()


class ScratchFolder:
    """A temporary folder that is removed when it is closed, or when this process ends."""

    def __init__(self) -> None:
        parent = tempfile.gettempdir()
        if len(parent.encode()) > _LONGEST_PATH:
            parent = "/tmp"
        self.path = Path(parent, f"labs-{secrets.token_hex(6)}")
        # A process that is being killed can still write there for a moment.
        remove = 'rm -rf "$1" || { sleep 1; chmod -R u+rwx "$1"; rm -rf "$1"; }'
        self._lifeline = Lifeline('mkdir -m 700 "$1" 2>&1; echo', remove, str(self.path))
        if problem := self._lifeline.read_line().strip():
            self.close()
            raise OSError(problem.decode(errors="replace"))

    def close(self) -> None:
        self._lifeline.close()
