"""Small JSON files that the kit can do without: one that is missing or damaged reads as empty."""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from durable_labs.files import write_whole

FORMAT = 1


def state_folder(workspace: Path) -> Path:
    return workspace / ".labs"


def load(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        if stored == _envelope(stored["data"]):
            return dict(stored["data"])
    return {}


def save(path: Path, data: dict[str, Any]) -> None:
    with suppress(OSError):
        write_whole(path, json.dumps(_envelope(data), indent=1).encode() + b"\n")


def _envelope(data: object) -> dict[str, Any]:
    """The checksum shows damage that leaves valid JSON."""
    return {"format": FORMAT, "checksum": zlib.crc32(json.dumps(data).encode()), "data": data}
