"""Typed values as JSON, and as small files that are checked when they are read."""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import msgspec

from durable_labs.files import write_whole

T = TypeVar("T")

FORMAT = 1
Invalid = msgspec.ValidationError


def to_json(value: object) -> Any:
    """Dataclasses, structs and bytes as what `json.dumps` takes."""
    return msgspec.to_builtins(value, enc_hook=_refuse)


def from_json(data: object, kind: type[T]) -> T:
    """Raises Invalid."""
    return msgspec.convert(data, kind)


def _refuse(value: object) -> NoReturn:
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def load(path: Path, kind: type[T]) -> T | None:
    """None for a file that is missing, damaged or in another format."""
    with suppress(OSError, ValueError, LookupError, TypeError, Invalid):
        stored = json.loads(path.read_bytes())
        if stored == _with_checksum(stored["data"]):
            return from_json(stored["data"], kind)
    return None


def save(path: Path, value: object, *, sync: bool = False) -> None:
    """Raises OSError."""
    text = json.dumps(_with_checksum(to_json(value)), indent=1)
    write_whole(path, text.encode() + b"\n", sync=sync)


def _with_checksum(data: object) -> dict[str, Any]:
    """The checksum shows damage that leaves valid JSON."""
    return {"format": FORMAT, "checksum": zlib.crc32(json.dumps(data).encode()), "data": data}
