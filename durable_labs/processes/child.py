"""A child process that its parent talks to, and that cannot outlive it."""

import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

from durable_labs.processes import cores, start
from durable_labs.processes.lifeline import Lifeline, let_go_of_lifelines
from durable_labs.processes.link import Link


class Child:
    """It has a process group of its own, so all that it starts there ends with it."""

    def __init__(
        self, pid: int, connection: socket.socket, lifeline: Lifeline, wait: Callable[[], int]
    ) -> None:
        self.pid, self.link = pid, Link(connection)
        self._lifeline, self._wait = lifeline, wait
        self._status: int | None = None

    @classmethod
    def fork(cls, run: Callable[[Link], object], core: int = cores.ANY) -> Self:
        lifeline, (ours, theirs) = Lifeline.for_group(), socket.socketpair()

        def become_child() -> None:
            os.setpgid(0, lifeline.group)
            let_go_of_lifelines()
            ours.close()
            cores.keep_to(core)
            run(Link(theirs))

        with theirs:
            pid = start.fork(become_child)
        with suppress(OSError):  # Both do it, for either may run first.
            os.setpgid(pid, lifeline.group)
        return cls(pid, ours, lifeline, partial(_wait_for, pid))

    @classmethod
    def spawn(cls, command: Sequence[str], **options: Any) -> Self:
        lifeline = Lifeline.for_group()
        process, connection = start.spawn(command, process_group=lifeline.group, **options)
        return cls(process.pid, connection, lifeline, process.wait)

    def end(self) -> int:
        """Kill it, unless it has ended. Gives its exit status, or minus the signal's number."""
        if self._status is None:
            self._lifeline.close()
            self._status = self._wait()
            self.link.socket.close()
        return self._status


def _wait_for(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
