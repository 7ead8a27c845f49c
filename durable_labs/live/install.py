"""Install the dev server beside this Python: from conda-forge, or else as the SDK downloads it."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress

from durable_labs.binary import HOW_TO_GET_DEV_SERVER, dev_server_home, find_temporal
from durable_labs.course import Course, LabSpec
from durable_labs.processes.start import module_command


def install_for(labs: Iterable[LabSpec]) -> None:
    """Install it if it is missing, and the lesson of one of these labs says `dev_server: true`.

    That takes another process, for this one may yet fork. A check reports a server that it lacks.
    """
    if not find_temporal() and any(lab.front_matter.get("dev_server") for lab in labs):
        subprocess.run(module_command("durable_labs.live.install"), stdout=sys.stderr, check=False)


def _install() -> None:
    print("Getting Temporal's dev server. This happens once.", file=sys.stderr)
    if micromamba := shutil.which("micromamba"):
        command = [micromamba, "create", "--yes", "--quiet", f"--prefix={dev_server_home()}"]
        subprocess.run([*command, "--channel=conda-forge", "temporalio-cli"], check=False)
    else:
        import asyncio  # `labs grade` imports this module, and must start quickly.

        with suppress(RuntimeError, OSError):
            asyncio.run(_download())


async def _download() -> None:
    """The SDK downloads a server only to start it."""
    from temporalio.testing import WorkflowEnvironment

    folder = dev_server_home() / "bin"
    folder.mkdir(parents=True, exist_ok=True)
    server = await WorkflowEnvironment.start_local(download_dest_dir=str(folder))
    await server.shutdown()
    max(folder.glob("temporal-*")).rename(folder / "temporal")


if __name__ == "__main__":
    if sys.argv[1:] == ["--if-needed"]:
        install_for(Course.find().labs)
    elif not find_temporal():
        _install()
        if not find_temporal():
            sys.exit(f"Temporal's dev server could not be installed. {HOW_TO_GET_DEV_SERVER}")
