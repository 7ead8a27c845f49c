"""One walk through what a student sent, within limits that all its archives share."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from durable_labs.classroom.entries import UNREADABLE, Entry, TooMany, as_tree, open_archive
from durable_labs.course.answers import MAX_BYTES, Answer
from durable_labs.course.filenames import answered_lab, is_not_work
from durable_labs.text import shorten

MAX_UNPACKED, MAX_FILES = 50_000_000, 5_000
# An archive may also hold a virtual environment, which is passed over and counts only here.
MAX_ARCHIVED = 250_000_000
MAX_DEPTH, MAX_ARCHIVES_DEEP = 50, 3

_ESCAPES = re.compile(r"^(/|[A-Za-z]:/)|(^|/)\.\.(/|$)")
_TOO_MANY = f"It has more than {MAX_FILES:,} files."


class Refused(Exception):
    """The submission is unsafe or damaged. The message says how."""


class Search:
    """The files in these entries, of which only answers to the wanted labs are read.

    Raises Refused.
    """

    def __init__(self, entries: list[Entry], wanted: Collection[str]) -> None:
        self.answers = defaultdict[str, list[Answer]](list)
        """By lab number."""
        self.others: list[Path] = []
        self._wanted = wanted
        self._files = self._unpacked = self._archived = 0
        self._walk(entries, (), 0)

    def _walk(self, entries: list[Entry], above: tuple[str, ...], archives: int) -> None:
        beside = {entry.name for entry in entries}
        for entry in entries:
            parts = (*above, entry.name)
            if entry.name == "..":
                raise Refused(f"{_show(parts)} leads out of its folder.")
            if is_not_work(entry.name, beside):
                continue
            self._count(entry, parts)
            try:
                if entry.kind == "folder":
                    self._walk(entry.children(), parts, archives)
                elif entry.is_archive:
                    self._walk_archive(entry, parts, archives + 1)
                else:
                    self._consider(entry, Path(*parts))
            except TooMany:
                raise Refused(_TOO_MANY) from None
            except UNREADABLE as error:
                reason = shorten(getattr(error, "strerror", None) or str(error))
                raise Refused(f"{_show(parts)} cannot be read: {reason}.") from None

    def _count(self, entry: Entry, parts: tuple[str, ...]) -> None:
        self._files += 1
        if entry.is_archive:
            self._count_archived(entry.size)
        else:
            self._unpacked += entry.size
        if entry.kind == "link":
            raise Refused(f"{_show(parts)} is a link or a device, not a file.")
        if self._files > MAX_FILES:
            raise Refused(_TOO_MANY)
        if self._unpacked > MAX_UNPACKED:
            raise Refused(f"It is more than {MAX_UNPACKED // 10**6} MB unpacked.")
        if len(parts) > MAX_DEPTH:
            raise Refused(f"Its folders are more than {MAX_DEPTH} deep.")

    def _count_archived(self, size: int) -> None:
        self._archived += size
        if self._archived > MAX_ARCHIVED:
            raise Refused(f"Its archives are more than {MAX_ARCHIVED // 10**6} MB.")

    def _walk_archive(self, entry: Entry, parts: tuple[str, ...], archives: int) -> None:
        if archives > MAX_ARCHIVES_DEEP:
            raise Refused(f"Its archives are nested more than {MAX_ARCHIVES_DEEP} deep.")
        with open_archive(entry, self._count_archived) as members:
            for member in members:
                if _ESCAPES.search(member.name):
                    raise Refused(f"{_show((*parts, member.name))} leads out of its archive.")
            self._walk(as_tree(members), parts, archives)

    def _consider(self, entry: Entry, path: Path) -> None:
        lab = answered_lab(entry.name)
        if lab and lab in self._wanted:
            with entry.open() as file:
                self.answers[lab].append(Answer.of(path, file.read(MAX_BYTES + 1)))
        else:
            self.others.append(path)


def _show(parts: tuple[str, ...]) -> str:
    return shorten("/".join(parts), 160)
