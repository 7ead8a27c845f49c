"""The stubs as they were handed out, kept in one generated file under graders/."""

import json
from codecs import BOM_UTF8
from functools import lru_cache
from pathlib import Path
from typing import AnyStr

from durable_labs.course.spec import LabSpec


def _store(root: Path) -> Path:
    return root / "graders" / "stubs.json"


def _read(root: Path) -> dict[str, list[str]]:
    return _parse(_store(root).read_bytes()) if _store(root).exists() else {}


@lru_cache(1)
def _parse(data: bytes) -> dict[str, list[str]]:
    return dict(json.loads(data))


def pristine(lab: LabSpec) -> str:
    return "\n".join(_read(lab.root).get(lab.file_name, ()))


def is_pristine(lab: LabSpec, data: bytes) -> bool:
    return trimmed(data.removeprefix(BOM_UTF8)) == trimmed(pristine(lab).encode())


def remember(lab: LabSpec) -> None:
    """Take the file now in the course's exercises/ as the lab's stub."""
    stubs = dict(_read(lab.root))
    stubs[lab.file_name] = lab.exercise(lab.root).read_text("utf-8").split("\n")
    text = json.dumps(stubs, indent=1, sort_keys=True, ensure_ascii=False)
    _store(lab.root).write_text(text + "\n", "utf-8")


def trimmed(source: AnyStr) -> list[AnyStr]:
    """The lines, without the white space that editors change on saving."""
    return [line.rstrip() for line in source.splitlines() if line.strip()]
