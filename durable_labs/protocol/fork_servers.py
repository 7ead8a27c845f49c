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
    "TZ": "UTC",
    "PYTHONUTF8": "1",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:replace",
    "no_proxy": "*",
}


class ForkServers(NamedTuple):
    """Replays run under another hash seed than workers, which shows any reliance on set order."""

    workers: ForkServer
    replays: ForkServer

    @classmethod
    def start(
        cls, module: str = "durable_labs.host.main", environment: Mapping[str, str] | None = None
    ) -> Self:
        if environment is None:
            environment = {name: it for name, it in os.environ.items() if _KEPT.fullmatch(name)}
        seeded = ({**environment, **_FIXED, "PYTHONHASHSEED": seed} for seed in "12")
        return cls(*(ForkServer(module, it) for it in seeded))

    def close(self) -> None:
        for fork_server in self:
            fork_server.close()
