"""Find and read a learner's lab files."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from durable_labs.course import stubs
from durable_labs.course.filenames import answered_lab, is_not_work, original_name
from durable_labs.course.spec import LabSpec
from durable_labs.errors import UsageError
from durable_labs.model.causes import explain
from durable_labs.model.finding import Finding
from durable_labs.text import decode

MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Answer:
    """A lab file, read once so that every check sees the same code."""

    path: Path
    data: bytes = b""
    problem: Finding | None = None
    """Why the file could not be read."""

    @classmethod
    def read(cls, path: Path) -> Self:
        path = path.absolute()
        if not path.is_file():
            return cls.missing(path)
        try:
            with path.open("rb") as file:
                return cls.of(path, file.read(MAX_BYTES + 1))
        except OSError as error:
            return cls._unreadable(path, str(error))

    @classmethod
    def of(cls, path: Path, data: bytes) -> Self:
        if len(data) > MAX_BYTES:
            return cls._unreadable(path, "it is larger than 1 MB")
        return cls(path, data)

    @classmethod
    def missing(cls, path: Path) -> Self:
        return cls(path, problem=explain("missing-file", f"There is no {path.name}."))

    @classmethod
    def _unreadable(cls, path: Path, why: str) -> Self:
        return cls(path, problem=explain("unreadable-file", f"{path.name} cannot be read: {why}."))

    @cached_property
    def source(self) -> str:
        return decode(self.data)

    def is_started(self, lab: LabSpec) -> bool:
        """Whether the file is there, and is not the lab's stub."""
        if self.problem:
            return self.problem.code != "missing-file"
        return not stubs.is_pristine(lab, self.data)


def choose(lab: LabSpec, files: Sequence[Answer]) -> list[Answer]:
    """The files that count as the lab's answer. More than one means that they differ.

    An edited file beats the stub, then the lab's own name beats others, then its own folder does.
    """
    if len(files) < 2:
        return list(files)
    place = lab.exercise(Path()).parts
    edited = [file for file in files if file.is_started(lab)] or files[:1]
    named = [file for file in edited if original_name(file.path.name) == lab.file_name] or edited
    placed = [file for file in named if file.path.parts[-len(place) :] == place] or named
    return list({file.source: file for file in reversed(placed)}.values())[::-1]


def find_answers(labs: Sequence[LabSpec], workspace: Path, source: Path | None) -> list[Answer]:
    """Each lab's file: in the workspace, or by name anywhere under `source`."""
    if source is None:
        return [Answer.read(lab.exercise(workspace)) for lab in labs]
    if not source.is_dir():
        raise UsageError(f"{source} is not a folder.")

    found = defaultdict[str | None, list[Path]](list)
    for folder, folders, files in os.walk(source):
        beside = {*folders, *files}
        folders[:] = sorted(name for name in folders if not is_not_work(name, beside))
        for name in sorted(files):
            if not is_not_work(name, beside):
                found[answered_lab(name)].append(Path(folder, name))
    return [_only(lab, found[lab.id] or [source / lab.file_name]) for lab in labs]


def _only(lab: LabSpec, paths: list[Path]) -> Answer:
    first, *others = choose(lab, [Answer.read(path) for path in paths])
    if others:
        raise UsageError(f"{first.path} and {others[0].path} differ. Give --from one's folder.")
    return first
