"""How far other people's code is kept from the machine."""

from dataclasses import dataclass
from typing import Literal

MB = 1024**2
NAMESPACES = ("net", "ipc", "uts", "pid", "mnt")
TRIAL = "LABS_TRIAL"
"""Set for fork servers that only show that a container can be made, and so need no SDK."""

Isolation = Literal["container", "account", "none"]
"""`account` needs no namespaces: root runs hosts as a user who owns nothing."""


@dataclass(frozen=True)
class Limits:
    """For all the processes of one answer together."""

    memory: int = 2048 * MB
    processes: int = 32
    threads: int = 1024
    cpu: int = 600
    disk: int = 64 * MB
    files: int = 10_000


@dataclass(frozen=True)
class Policy:
    isolation: Isolation
    limits: Limits = Limits()
    parallel: int | None = None


@dataclass(frozen=True)
class HostSettings:
    """What a confined fork server takes on before it forks a host."""

    user: int | None
    limits: Limits
