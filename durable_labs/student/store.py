"""Small files that the kit can do without: one that is missing or damaged reads as empty."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from durable_labs.model import records

T = TypeVar("T")


def state_folder(workspace: Path) -> Path:
    return workspace / ".labs"


def load(path: Path, kind: type[dict[str, T]]) -> dict[str, T]:
    return records.load(path, kind) or {}


def save(path: Path, data: object) -> None:
    with suppress(OSError):
        records.save(path, data)
