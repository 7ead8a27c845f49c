"""Install the dev server beside this Python. As a module, it does that and nothing else."""

import shutil
import subprocess
import sys
from collections.abc import Iterable

from durable_labs.binary import HOW_TO_GET_DEV_SERVER, dev_server_home, find_temporal
from durable_labs.course import LabSpec


def install_for(labs: Iterable[LabSpec]) -> None:
    """Install it if it is missing, and the lesson of one of these labs says `dev_server: true`."""
    if not find_temporal() and any(lab.front_matter.get("dev_server") for lab in labs):
        install()


def install() -> None:
    """Whoever needs the server reports it if this could not get it."""
    if not find_temporal() and (micromamba := shutil.which("micromamba")):
        print("Getting Temporal's dev server. This happens once.", file=sys.stderr)
        command = [micromamba, "create", "--yes", "--quiet", f"--prefix={dev_server_home()}"]
        command += ["--channel=conda-forge", "temporalio-cli"]
        subprocess.run(command, stdout=sys.stderr, check=False)


if __name__ == "__main__":
    install()
    if not find_temporal():
        sys.exit(f"Temporal's dev server could not be installed. {HOW_TO_GET_DEV_SERVER}")
