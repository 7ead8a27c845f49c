"""The two fork servers that hosts come from, and the environment that hosts get."""

import os
import re
from collections.abc import Mapping
from typing import NamedTuple, Self

from durable_labs.processes.fork_server import ForkServer

_KEPT = re.compile(
    "PATH|HOME|TMPDIR|(DY)?LD_.*|(LABS|PYDEVD|DEBUGPY)_.*"
    "|PYTHON(PATH|HOME|USERBASE|PYCACHEPREFIX|DONTWRITEBYTECODE)"
)
"""What a host needs of the user's environment. The rest, such as a proxy, could change a grade."""
_FIXED = {
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:replace",
    # Or urllib asks macOS for its proxies, which can crash after a fork.
    "no_proxy": "*",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
}
_MACHINES = (
    {"PYTHONHASHSEED": "1", "TZ": "<+0545>-5:45", "LC_ALL": "C", "HOSTNAME": "worker-a"},
    {"PYTHONHASHSEED": "2", "TZ": "<-0930>9:30", "LC_ALL": "C.UTF-8", "HOSTNAME": "worker-b"},
)
"""Two that are unlike each other, and unlike the one that grades."""


class ForkServers(NamedTuple):
    """A lab's first worker comes from one. Replays, and the next worker, come from the other."""

    workers: ForkServer
    replays: ForkServer

    @classmethod
    def start(
        cls, module: str = "durable_labs.host.main", environment: Mapping[str, str] | None = None
    ) -> Self:
        if environment is None:
            environment = {name: it for name, it in os.environ.items() if _KEPT.fullmatch(name)}
        return cls(*(ForkServer(module, {**environment, **_FIXED, **it}) for it in _MACHINES))

    def close(self) -> None:
        for fork_server in self:
            fork_server.close()
