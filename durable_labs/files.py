"""Name and write files."""

import os
from pathlib import Path


def show_path(path: Path | str) -> str:
    """A path from the current folder where it lies under it."""
    path = Path(path)
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def write_whole(path: Path, content: bytes, *, sync: bool = False) -> None:
    """Readers, and a crash, find the old content or the new. With `sync`, so does a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
