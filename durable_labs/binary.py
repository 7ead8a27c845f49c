"""Find the servers' programs, without importing the SDK."""

import os
import shutil
import sys
import sysconfig
from functools import cache
from pathlib import Path

from durable_labs.errors import KitError

HOW_TO_GET_DEV_SERVER = (
    "Put the Temporal CLI (https://docs.temporal.io/cli) on PATH, or run `make dev-server`."
)


@cache
def server_binary() -> str:
    if "LABS_TEST_SERVER" not in os.environ and _is_musl():
        raise KitError(
            "Temporal's test server is built for glibc, and this system has musl, as Alpine does. "
            "Use a system or a container with glibc, such as Debian."
        )
    name = os.environ.get("LABS_TEST_SERVER", "temporal-test-server")
    found = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if not found:
        raise KitError(f"The test server {name} was not found. Delete .venv and run make again.")
    return found


def _is_musl() -> bool:
    return "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")


def dev_server_home() -> Path:
    """Where `make` installs the dev server."""
    return Path(sys.prefix, "temporal")


def find_temporal() -> str | None:
    """The Temporal CLI, which holds the dev server."""
    return shutil.which("temporal") or shutil.which("temporal", path=dev_server_home() / "bin")
