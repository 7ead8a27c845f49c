"""Write a workspace from the course, and bring it up to date, without losing a learner's work."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from durable_labs.course import Course, stubs
from durable_labs.course.own_services import service_files
from durable_labs.errors import UsageError
from durable_labs.files import show_path, write_whole
from durable_labs.student import store
from durable_labs.student.files import back_up

_TEMPLATES = Path(__file__).with_name("workspace")


class Handout:
    """The course's files for one workspace.

    A file is untouched if it is a version that was once handed out. The record of those lies
    beside the answers rather than in .labs/, so that it travels with them through git.
    """

    def __init__(self, course: Course, workspace: Path) -> None:
        self._workspace = workspace
        self._files = dict(_files(course))
        self._record_file = workspace / "exercises" / ".handout.json"
        self._record = store.load(self._record_file, dict[str, list[str]])

    @property
    def due(self) -> list[str]:
        """The files that are missing, or that the course has changed since."""
        return [
            name
            for name, text in self._files.items()
            if not os.path.lexists(self._workspace / name)
            or self._record.get(name, [""])[-1] != _digest(text)
        ]

    def deliver(self, refresh: bool) -> list[tuple[str, str]]:
        """What was done with each file. Without `refresh`, none that exists is changed."""
        try:
            done = [(self._deliver(name, refresh), name) for name in self.due]
        except OSError as error:
            raise UsageError(f"Cannot write to {show_path(self._workspace)}: {error}") from None
        finally:
            store.save(self._record_file, self._record)
        _link_environment(self._workspace / ".venv")
        return [(action, name) for action, name in done if action]

    def _deliver(self, name: str, refresh: bool) -> str:
        path, text = self._workspace / name, self._files[name]
        handed_out, action = self._record.setdefault(name, []), "added"
        if os.path.lexists(path):
            found = _digest(path.read_text("utf-8-sig", "replace")) if path.is_file() else None
            if found == _digest(text):
                action = ""
            elif not refresh:
                if not handed_out:  # It is the learner's own, and nothing is owed.
                    handed_out.append(_digest(text))
                return "kept"
            elif found in handed_out:
                action = "updated"
            elif found and path.suffix == ".md" and name.startswith("exercises"):
                back_up(path, self._workspace)
                action = "replaced"
            else:
                action = "kept"
        if action not in ("", "kept"):
            write_whole(path, text.encode())
        handed_out[:] = [*(old for old in handed_out if old != _digest(text)), _digest(text)]
        return action


def _files(course: Course) -> Iterator[tuple[str, str]]:
    for name in ("Makefile", "README.md", ".gitignore"):
        yield name, (_TEMPLATES / name.lstrip(".")).read_text("utf-8")
    extras = [*course.root.glob(".vscode/*.json"), *service_files(course.root)]
    for lab in course.labs:
        lesson, stub = lab.lesson.read_text("utf-8"), lab.exercise(Path())
        yield str(stub.with_suffix(".md")), lesson
        yield str(stub), stubs.pristine(lab)
        extras += [course.root / name for name in re.findall(r"graders/[\w/]+\.json", lesson)]
    for path in filter(Path.is_file, extras):
        yield str(path.relative_to(course.root)), path.read_text("utf-8")


def _digest(text: str) -> str:
    return hashlib.sha256("\n".join(stubs.trimmed(text)).encode()).hexdigest()[:16]


def _link_environment(link: Path) -> None:
    """Make, editors and the lessons' commands find the kit in .venv, as they do in a clone."""
    if sys.prefix != sys.base_prefix and not link.exists():
        with suppress(OSError):  # Some file systems have no links; `labs` on PATH then serves.
            link.unlink(missing_ok=True)
            link.symlink_to(sys.prefix)
