"""Choose the Python that runs a project's code."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from durable_labs.errors import UsageError
from durable_labs.processes.child import Child


def find_python(named: str | None) -> str:
    """The one named, or the active or nearest environment that has temporalio, or the kit's."""
    if named:
        python = shutil.which(Path(named, "bin/python") if Path(named).is_dir() else named)
        if not python:
            raise UsageError(f"{named} is neither a Python interpreter nor a virtual environment.")
        return str(Path(python).absolute())  # A link's target is outside its environment.
    return next((str(it / "bin/python") for it in _environments() if _has_sdk(it)), sys.executable)


def launch(python: str, module: str, *arguments: str, **options: Any) -> Child:
    """Run one of the kit's modules there."""
    script = str(Path(__file__).with_name("launch.py"))
    try:
        return Child.spawn([python, script, module, *arguments], **options)
    except OSError as error:
        raise UsageError(f"Cannot run {python}: {error.strerror}.") from None


def _environments() -> Iterator[Path]:
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if active := os.environ.get(variable):
            yield Path(active)
    for folder in (Path.cwd(), *Path.cwd().parents):
        for name in (".venv", "venv", "env"):
            # In a shared folder such as /tmp, anyone could have put one.
            if os.access(folder / name, os.X_OK) and (folder / name).stat().st_uid in (
                0,
                os.getuid(),
            ):
                yield folder / name


def _has_sdk(environment: Path) -> bool:
    has_python = os.access(environment / "bin/python", os.X_OK)
    return has_python and any(environment.glob("lib/*/site-packages/temporalio-*"))
