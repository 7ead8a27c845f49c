"""Find the history files in what the user named."""

# Path objects intern every name, so memory would grow with the number of files.
# ruff: noqa: PTH100, PTH112, PTH116, PTH123, PTH208

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from durable_labs.replay.model import HistoryFile

OPEN_ERRORS = (OSError, BadZipFile, EOFError, RuntimeError, zlib.error)
"""A zip that is encrypted, or compressed in an unknown way, raises RuntimeError."""

_SUFFIXES = (".json", ".jsonl")


def find_sources(paths: Sequence[Path], reports: Sequence[Path] = ()) -> Iterator[HistoryFile]:
    """Files as they are; folders and zips for the JSON in them, other than our own `reports`."""
    skipped = {os.path.abspath(path) for path in reports}
    for path in paths:
        files = _walk(str(path)) if path.is_dir() else [str(path)]
        for file in files:
            if os.path.abspath(file) not in skipped:
                yield from _members(file) if file.lower().endswith(".zip") else [_plain(file)]


@contextmanager
def opened(source: HistoryFile) -> Iterator[IO[bytes]]:
    if source.member:
        file = _archive(source.path).open(source.member)
    elif os.path.isdir(source.path):
        os.listdir(source.path)
        raise IsADirectoryError(0, "It is a folder")
    elif source.path.lower().endswith(".zip"):
        raise BadZipFile("it is not a complete zip file")
    else:
        file = open(source.path, "rb")  # noqa: SIM115
    with file:
        yield file


def _walk(top: str) -> Iterator[str]:
    closed: list[OSError] = []
    for folder, folders, files in os.walk(top, onerror=closed.append):
        folders[:] = sorted(name for name in folders if not _is_hidden(name))
        files.sort()
        for name in files:
            if name.lower().endswith((*_SUFFIXES, ".zip")) and not _is_hidden(name):
                yield f"{folder}/{name}".removeprefix("./")
    yield from (error.filename for error in closed)


def _members(path: str) -> Iterator[HistoryFile]:
    try:
        members = _archive(path).infolist()
    except OPEN_ERRORS:
        yield _plain(path)  # Opening it gives its verdict.
        return
    for member in members:
        name = member.filename
        if name.lower().endswith(_SUFFIXES) and not any(map(_is_hidden, name.split("/"))):
            yield HistoryFile(f"{path}/{name}", path, name, member.file_size)


def _plain(path: str) -> HistoryFile:
    try:
        return HistoryFile(path, path, size=os.stat(path).st_size)
    except OSError:
        return HistoryFile(path, path)


def _is_hidden(name: str) -> bool:
    return name == "__MACOSX" or (name.startswith(".") and name not in (".", ".."))


@lru_cache(maxsize=1)
def _archive(path: str) -> ZipFile:
    return ZipFile(path)
