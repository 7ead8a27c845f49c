"""Start a lab again, and pack answers for handing in."""

import io
import os
import zipfile
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from durable_labs.course import LabSpec, stubs
from durable_labs.course.answers import Answer
from durable_labs.errors import UsageError
from durable_labs.files import show_path, write_whole
from durable_labs.student import store


def back_up(path: Path, workspace: Path) -> Path:
    """Copy the file under a name that no earlier backup has. Raises OSError."""
    folder, content = store.state_folder(workspace) / "backups", path.read_bytes()
    folder.mkdir(parents=True, exist_ok=True)
    names = (folder / f"{path.stem}.{number}{path.suffix}" for number in count(1))
    backup = next(name for name in names if not os.path.lexists(name))
    with backup.open("xb") as file:
        file.write(content)
    return backup


def reset(lab: LabSpec, workspace: Path) -> str:
    """Put the stub back, and say what was done."""
    path, stub = lab.exercise(workspace), stubs.pristine(lab)
    if not stub:
        raise UsageError(f"The course has no stub for lab {lab.id}.")
    if Answer.read(path).source == stub:
        return f"Lab {lab.id} is untouched already."
    try:
        backup = back_up(path, workspace) if path.exists() else None
        write_whole(path, stub.encode())
    except OSError as error:
        raise UsageError(f"Lab {lab.id} was left as it is: {error}") from None
    kept = f" Your answer is kept in\n  {show_path(backup)}" if backup else ""
    return f"Lab {lab.id} is back to its stub.{kept}"


def pack(labs: Sequence[LabSpec], workspace: Path, target: Path) -> None:
    if target.suffix.lower() != ".zip":
        raise UsageError(f"{target} must end in .zip.")
    if not labs:
        raise UsageError("There is nothing to hand in: these labs are all untouched.")
    content = io.BytesIO()
    try:
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zip_:
            for lab in labs:
                zip_.write(lab.exercise(workspace), lab.exercise(Path()))
        write_whole(target, content.getvalue())
    except OSError as error:
        raise UsageError(f"{target} was not written: {error}") from None
