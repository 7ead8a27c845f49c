"""Find the time-skipping server's program, without importing the SDK."""

import os
import shutil
import sysconfig
from functools import cache

from durable_labs.errors import KitError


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
