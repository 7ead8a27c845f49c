"""Saves and key presses, in the order that they happen."""

import os
import select
import signal
import sys
import termios
import tty
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from durable_labs.course import LabSpec
from durable_labs.files import file_version

_TICK = 0.02
_END_OF_INPUT = (b"", b"\x04")


class Events:
    """A saved lab, or a key."""

    def __init__(self, labs: Sequence[LabSpec], workspace: Path) -> None:
        self.waiting = deque[LabSpec | str]()
        self.has_keys = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
        self._paths = {lab: lab.exercise(workspace) for lab in labs}
        self._seen = self._versions()

    def __enter__(self) -> Self:
        if self.has_keys:
            self._modes = termios.tcgetattr(0)
            self._take_keys()
        return self

    def __exit__(self, *exception: object) -> None:
        if self.has_keys:
            self._release_keys()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Lend the terminal to another program."""
        self._release_keys()
        try:
            yield
        finally:
            self._take_keys()

    def next(self, current: LabSpec) -> LabSpec | str:
        while not self.waiting:
            self.poll(current, _TICK)
        return self.waiting.popleft()

    def poll(self, current: LabSpec, seconds: float = 0) -> None:
        """Of labs that were saved together, as by "save all", the current one counts."""
        if select.select([0] if self.has_keys else [], [], [], seconds)[0]:
            key = os.read(0, 16)
            # An arrow key or a paste is several bytes, whose letters are no commands.
            self.waiting.append("q" if key in _END_OF_INPUT else key.decode("latin-1").lower())
        versions = self._versions()
        saved = [lab for lab in versions if versions[lab] != self._seen.get(lab)]
        self._seen |= versions
        if saved:
            self.waiting.append(
                current if current in saved else max(saved, key=versions.__getitem__)
            )

    def _versions(self) -> dict[LabSpec, tuple[int, int, int]]:
        """A file that is missing, as it is in the middle of some editors' saves, is left out."""
        versions = {lab: file_version(path) for lab, path in self._paths.items()}
        return {lab: version for lab, version in versions.items() if version}

    def _take_keys(self, *_: object) -> None:
        tty.setcbreak(0, termios.TCSANOW)
        # After Ctrl-Z and `fg`, the shell leaves the terminal in its own modes.
        signal.signal(signal.SIGCONT, self._take_keys)

    def _release_keys(self) -> None:
        signal.signal(signal.SIGCONT, signal.SIG_DFL)
        with suppress(termios.error):  # The window may have been closed.
            termios.tcsetattr(0, termios.TCSANOW, self._modes)
