"""Folders, zips and tar archives as one kind of tree. No link is followed."""

import io
import lzma
import os
import re
import shutil
import stat
import tarfile
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Literal, NoReturn
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

UNREADABLE = (
    *(OSError, EOFError, NotImplementedError, ValueError),
    *(BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
)
"""What a damaged file can raise."""

_ARCHIVE = re.compile(r"\.(zip|tgz|tbz2?|txz|tar(\.(gz|bz2|xz))?|tar( ?\(\d+\)|-\d+)\.gz)$", re.I)
_MAX_ZIP_INDEX, _MAX_TAR_MEMBERS = 16_000_000, 100_000


class TooMany(Exception):
    """An archive lists more files than it is safe to load."""


def _no_content() -> NoReturn:
    raise IsADirectoryError("it is not a file")


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Literal["file", "folder", "link"]
    """Devices and pipes count as links."""
    size: int = 0
    open: Callable[[], IO[bytes]] = _no_content
    children: Callable[[], list["Entry"]] = list

    @property
    def is_archive(self) -> bool:
        return self.kind != "folder" and bool(_ARCHIVE.search(self.name))

    @property
    def stem(self) -> str:
        """Its name, without a file's suffix."""
        if self.is_archive:
            return _ARCHIVE.sub("", self.name)
        return self.name if self.kind == "folder" else Path(self.name).stem


def list_folder(folder: Path) -> list[Entry]:
    return [_on_disk(path, path.lstat()) for path in sorted(folder.iterdir())]


def _on_disk(path: Path, status: os.stat_result) -> Entry:
    if stat.S_ISDIR(status.st_mode):
        return Entry(path.name, "folder", children=partial(list_folder, path))
    if stat.S_ISREG(status.st_mode):
        return Entry(path.name, "file", status.st_size, lambda: path.open("rb"))
    return Entry(path.name, "link")


@contextmanager
def open_download_archive(path: Path) -> Iterator[list[Entry]]:
    """The files of the instructor's own archive, each named by its whole path."""
    if tarfile.is_tarfile(path):
        with path.open("rb") as file, _open_tar(file, lambda size: None) as members:
            yield members
    else:
        with ZipFile(path) as archive:
            yield _zip_members(archive)


@contextmanager
def open_archive(entry: Entry, count: Callable[[int], None]) -> Iterator[list[Entry]]:
    """The files of a student's archive, each named by its whole path.

    `count` hears of each part of a tar archive as it is decompressed, and may raise to stop that.
    """
    with tempfile.TemporaryFile() as copy, entry.open() as original:
        shutil.copyfileobj(original, copy)  # Seeking inside another zip is slow.
        copy.seek(0)
        if entry.name.lower().endswith(".zip"):
            with _SmallReads(copy.fileno(), closefd=False) as file, ZipFile(file) as archive:
                yield _zip_members(archive)
        else:
            with _open_tar(copy, count) as members:
                yield members


def as_tree(members: list[Entry]) -> list[Entry]:
    """`..` stays a folder's name, and the folder that starts an absolute path has an empty one."""
    entries = []
    folders = defaultdict[str, list[Entry]](list)
    for member in members:
        name, slash, rest = member.name.removeprefix("./").partition("/")
        if slash:
            folders[name].append(replace(member, name=rest))
        elif name not in ("", "."):
            entries.append(replace(member, name=name))
    for name, inside in folders.items():
        entries.append(Entry(name, "folder", children=partial(as_tree, inside)))
    return sorted(entries, key=lambda entry: entry.name)


def _zip_members(archive: ZipFile) -> list[Entry]:
    def entry(member: ZipInfo) -> Entry:
        name = member.filename.replace("\\", "/")
        plain = stat.S_IFMT(member.external_attr >> 16) in (0, stat.S_IFREG)
        opener = partial(_open_member, archive, member)
        return Entry(name, "file" if plain else "link", member.file_size, opener)

    return [entry(member) for member in archive.infolist()]


def _open_member(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise BadZipFile("it needs a password")
    # With other methods, zipfile puts no bound on what one read unpacks.
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise BadZipFile("it is compressed with a method other than deflate")
    return archive.open(member)


class _SmallReads(io.FileIO):
    """A zip file. zipfile loads its index in one read, however many millions of files it lists."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > _MAX_ZIP_INDEX:
            raise TooMany
        return super().read(size)


@contextmanager
def _open_tar(file: IO[bytes], count: Callable[[int], None]) -> Iterator[list[Entry]]:
    """It is decompressed first, for each seek backwards would otherwise do all that again."""
    with tempfile.TemporaryFile() as plain:
        with tarfile.open(fileobj=file) as packed:
            stream: IO[bytes] = packed.fileobj  # type: ignore[assignment]
            stream.seek(0)
            while part := stream.read(1 << 20):
                count(len(part))
                plain.write(part)
        plain.seek(0)
        with tarfile.open(fileobj=plain, mode="r:") as archive:
            members = list(islice(archive, _MAX_TAR_MEMBERS + 1))
            if len(members) > _MAX_TAR_MEMBERS:
                raise TooMany
            yield [_tar_entry(archive, member) for member in members]


def _tar_entry(archive: tarfile.TarFile, member: tarfile.TarInfo) -> Entry:
    if member.isfile():
        return Entry(
            member.name, "file", member.size, lambda: archive.extractfile(member) or _no_content()
        )
    return Entry(f"{member.name}/" if member.isdir() else member.name, "link")
