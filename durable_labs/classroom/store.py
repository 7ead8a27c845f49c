"""The output folder. Each file appears whole or not at all, so a run can be killed at any time."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from durable_labs.errors import KitError, UsageError
from durable_labs.files import lock, write_whole
from durable_labs.grading.cache import CacheEntry
from durable_labs.model.records import Invalid, from_json, to_json

T = TypeVar("T")

FORMAT = 1
_OURS = (
    *("gradebook.csv", "index.html", "results", "feedback"),
    *("canvas.csv", "canvas-feedback.zip", "moodle.csv", "moodle-feedback.zip"),
)


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.state = self.root / ".state"

    def write(self, path: Path, data: bytes | None) -> None:
        """Replace a file or, with None, remove it."""
        if data is None:
            path.unlink(missing_ok=True)
        elif not (path.exists() and path.read_bytes() == data):
            write_whole(path, data, sync=True)

    def write_json(self, path: Path, data: Mapping[str, Any]) -> None:
        self.write(path, json.dumps(data, indent=2).encode() + b"\n")

    def seed(self, chosen: int | None) -> int:
        """The chosen seed, or else the one that this folder has, or else a new one."""
        path = self.state / "seed.json"
        if chosen is None and path.exists():
            chosen = read_json(path).get("seed")
            if not isinstance(chosen, int):
                raise UsageError(f"{path} is damaged. Give --seed; each result records it.")
        seed = secrets.randbelow(10**9) if chosen is None else chosen
        self.write_json(path, {"format": FORMAT, "seed": seed})
        return seed

    def result(self, student: str) -> Path:
        return self.root / "results" / f"{student}.json"

    def feedback(self, student: str) -> Path:
        return self.root / "feedback" / student

    def keep(self, student: str, files: Mapping[str, bytes]) -> None:
        """Make these the lab files in the student's feedback."""
        folder = self.feedback(student)
        for name in {*files, *(path.name for path in folder.glob("*.py"))}:
            self.write(folder / name, files.get(name))

    def students(self) -> list[str]:
        """The keys of those who have a result."""
        return sorted(path.stem for path in (self.root / "results").glob("*.json"))

    def withdraw(self, student: str) -> None:
        """Remove the feedback that described an earlier result."""
        self.write(self.feedback(student) / "index.html", None)
        shutil.rmtree(self.feedback(student) / "histories", ignore_errors=True)

    def forget(self, student: str) -> None:
        shutil.rmtree(self.feedback(student), ignore_errors=True)
        self.write(self.result(student), None)

    def load(self, name: str, kind: type[T]) -> T:
        """What `save` kept under this name. Before that, an empty one."""
        path = self.state / f"{name}.json"
        try:
            return from_json(json.loads(path.read_bytes()) if path.exists() else {}, kind)
        except (ValueError, Invalid):
            raise UsageError(f"{path} is damaged. Delete it, and run this again.") from None

    def save(self, name: str, data: object) -> None:
        self.write_json(self.state / f"{name}.json", to_json(data))

    def cached(self, key: str) -> CacheEntry:
        return CacheEntry(self.state / "graded" / f"{key}.json", key)


def read_json(path: Path) -> dict[str, Any]:
    """Empty for a file that is absent or damaged."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return {}


@contextmanager
def open_store(root: Path) -> Iterator[Store]:
    """The folder, for this run alone."""
    store = Store(root)
    if not store.state.is_dir():
        for name in _OURS:
            if (root / name).exists():
                raise UsageError(f"{root / name} would be overwritten. Give --out a new folder.")
    try:
        held = lock(store.state / "lock")
    except BlockingIOError:
        raise UsageError(f"Another `labs class grade` is writing to {root}.") from None
    except OSError as error:
        raise UsageError(f"Cannot write to {root}: {error.strerror}.") from None
    try:
        yield store
    except OSError as error:
        raise KitError(f"Grading stopped: {error}. Run it again to resume.") from error
    finally:
        os.close(held)
