"""The judge's handle on a warm parent, the process that hosts are forked from."""

import os
import re
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from durable_labs import cores

_PARENT = "durable_labs.host.parent"
_KEPT = re.compile(
    "PATH|HOME|TMPDIR|(DY)?LD_.*|(LABS|PYDEVD|DEBUGPY)_.*"
    "|PYTHON(PATH|HOME|USERBASE|PYCACHEPREFIX|DONTWRITEBYTECODE)"
)
"""What a host needs of the user's environment. The rest, such as a proxy, could change a grade."""
_FIXED = {"TZ": "UTC", "PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8:replace", "no_proxy": "*"}
_REQUEST = struct.Struct("i")
"""The core that the asker keeps to."""


class Wires(NamedTuple):
    """One end of each of a host's connections."""

    channel: socket.socket
    output: socket.socket
    """Its standard output and standard error."""
    stacks: socket.socket
    """Where it dumps its stacks when signalled, and as it dies."""
    lifeline: socket.socket
    """The parent writes the host's ID here, and kills the host when this closes."""


class Nursery:
    """Starts importing at once. Forked judges share it, and it ends with the last of them."""

    foreign = False
    """Whether its hosts run as another user than the judge."""
    trusted = True
    """Whether a host that talks nonsense shows a fault of the kit, rather than an attack on it."""

    def __init__(
        self,
        hash_seed: int,
        module: str = _PARENT,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._command = [sys.executable, "-P", "-u", "-m", module]
        if environment is None:
            environment = {name: it for name, it in os.environ.items() if _KEPT.fullmatch(name)}
        self._environment = {**environment, **_FIXED, "PYTHONHASHSEED": str(hash_seed)}
        self._socket = self._start()

    def _start(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                self._command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=self._environment,
                start_new_session=True,
            )
        process.returncode = 0  # It ends by itself, which is not worth waiting for.
        return ours

    def fork(self) -> Wires:
        ours, theirs = zip(*(socket.socketpair() for _ in Wires._fields), strict=True)
        self.send([end.fileno() for end in theirs])
        for end in theirs:
            end.close()
        return Wires(*ours)

    def send(self, descriptors: Sequence[int]) -> None:
        request = _REQUEST.pack(cores.kept_to())
        try:
            socket.send_fds(self._socket, [request], descriptors)
        except ConnectionError:  # A host killed its parent.
            self._socket.close()
            self._socket = self._start()
            socket.send_fds(self._socket, [request], descriptors)

    def close(self) -> None:
        """It ends once its hosts have."""
        self._socket.close()


def receive(requests: socket.socket, most: int) -> tuple[int, list[int]] | None:
    """The core and the descriptors of what a nursery sent next, or None once it has closed."""
    request, descriptors, *_ = socket.recv_fds(requests, _REQUEST.size, most)
    return (_REQUEST.unpack(request)[0], descriptors) if descriptors else None


class Nurseries(NamedTuple):
    """Replays run under another hash seed than workers, which shows any reliance on set order."""

    workers: Nursery
    replays: Nursery

    @classmethod
    def start(cls, module: str = _PARENT, environment: Mapping[str, str] | None = None) -> Self:
        return cls(Nursery(1, module, environment), Nursery(2, module, environment))

    def close(self) -> None:
        for nursery in self:
            nursery.close()
