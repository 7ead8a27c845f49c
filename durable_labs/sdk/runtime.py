"""The SDK's runtime, whose threads make a process unsafe to fork."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from temporalio.runtime import LoggingConfig, Runtime

_made: list["Runtime"] = []


def shared(logging: "LoggingConfig | None" = None) -> "Runtime":
    """This process's one runtime. Unless the first call says otherwise, it logs nothing."""
    from temporalio.runtime import Runtime, TelemetryConfig

    if not _made:
        _made.append(
            Runtime(telemetry=TelemetryConfig(logging=logging), worker_heartbeat_interval=None)
        )
    return _made[0]


def use_by_default() -> None:
    type(shared()).set_default(shared())


def exists() -> bool:
    module = sys.modules.get("temporalio.runtime")
    return bool(_made or (module and module._runtime_ref._default_runtime))
