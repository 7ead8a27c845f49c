"""Name, watch, lock and write files."""

import fcntl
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


def file_version(path: Path) -> tuple[int, int, int] | None:
    """What a save changes, or None while the file is missing.

    Files are watched by polling this. That needs no thread in a process that forks, and works
    where notifications do not: on network drives, in containers, and on Windows drives under WSL.
    """
    try:
        stat = path.stat()
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


def lock(path: Path) -> int:
    """A descriptor that holds the lock until it is closed. Raises BlockingIOError if it is held."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
