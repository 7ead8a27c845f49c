"""A lab's lesson, grader and histories as a bundle holds them, with hidden checks or without."""

import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from durable_labs.course import Course, LabSpec
from durable_labs.course.exam import Exam
from durable_labs.errors import KitError, UsageError
from durable_labs.files import show_path, write_whole


def has_hidden_checks(lab: LabSpec) -> bool:
    return any(check.hidden for check in lab.checks)


def whole_lab(lab: LabSpec) -> dict[Path, bytes]:
    histories = [path for path in lab.histories.rglob("*") if path.is_file()]
    helpers = _helpers(lab, lab.grader.read_text("utf-8"), _numbered(lab))
    return {path: path.read_bytes() for path in (lab.lesson, lab.grader, *helpers, *histories)}


def public_lab(lab: LabSpec) -> dict[Path, bytes]:
    """Of the hidden checks, only their points are left."""
    if not has_hidden_checks(lab):
        return whole_lab(lab)
    named = _helpers(lab, lab.grader.read_text("utf-8"), ())
    for path in _numbered(lab):
        if path not in named and not path.name.endswith("findings.toml"):
            raise UsageError(
                f"Is {show_path(path)} for a hidden check? Write its whole name in the check "
                "that uses it, or remove it."
            )
    exam = Exam(lab)
    source = exam.public_source()
    shared = [*_helpers(lab, source, ()), *exam.public_histories()]
    files = {path: path.read_bytes() for path in shared}
    return files | {lab.grader: source.encode(), lab.lesson: _lesson(lab).encode()}


def require_nothing_hidden(labs: Iterable[LabSpec], files: Mapping[str, bytes]) -> None:
    """Load the bundle's graders, and see that each has exactly the checks that are not hidden."""
    exams = [lab for lab in labs if has_hidden_checks(lab)]
    if not exams:
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            write_whole(Path(folder, name), data)
        course = Course(Path(folder))
        for lab in exams:
            wanted = [check.name for check in lab.checks if not check.hidden]
            if not wanted:
                raise UsageError(
                    f"Lab {lab.id} needs a check that is not hidden, to be handed out."
                )
            try:
                found = [check.name for check in course.one(lab.id).checks]
            except KitError as error:
                raise UsageError(f"Without lab {lab.id}'s hidden checks: {error}") from None
            if found != wanted:
                raise UsageError(
                    f"The hidden checks cannot be taken out of {show_path(lab.grader)}. Write "
                    "`hidden=True` in the decorator of each, and let no other check use them."
                )


def _lesson(lab: LabSpec) -> str:
    points = lab.hidden_points
    told = f"This lab has {points} more points in hidden checks, which count for your mark."
    front, _, text = lab.lesson.read_text("utf-8-sig").partition("\n---\n")
    text = re.sub(r"\A(\s*# .*\n)?", lambda title: f"{title[0]}\n{told}\n", text)
    return f"{front}\nhidden_points: {points}\n---\n{text}"


def _beside(lab: LabSpec) -> list[Path]:
    files = filter(Path.is_file, lab.grader.parent.iterdir())
    return sorted(path for path in files if not path.name.startswith("test_lab"))


def _numbered(lab: LabSpec) -> list[Path]:
    return [path for path in _beside(lab) if path.name.startswith(f"lab{lab.id}_")]


def _helpers(lab: LabSpec, source: str, also: Iterable[Path]) -> list[Path]:
    """The files beside the grader that this source names, however far, and those in `also`.

    Not the whole folder: the old code that one lab deploys may be the answer to another.
    """
    needed = list(also)
    texts = [source, *(path.read_text("utf-8", "replace") for path in needed)]
    for text in texts:
        words = set(re.findall(r"[\w-]+", text))
        named = [path for path in _beside(lab) if path.stem in words and path not in needed]
        needed += named
        texts += [path.read_text("utf-8", "replace") for path in named]
    return needed
