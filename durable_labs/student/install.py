"""`labs init` and `labs update`, in words."""

import shlex
from pathlib import Path

from durable_labs.course import Course
from durable_labs.errors import UsageError
from durable_labs.report.terminal import command
from durable_labs.student.clone import Clone, NotUpdated
from durable_labs.student.handout import Handout

_NOTES = {
    "replaced": "A replaced lesson had your notes in it. Your copy is in .labs/backups/.",
    "kept": "A kept file is yours and was left alone, though the course's version changed.\n"
    "For a lab, `labs reset LAB` backs up your answer and brings the new stub.",
}


def init(course: Course, folder: Path) -> list[str]:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file. Name a folder.")
    if folder.resolve() == course.root.resolve():
        raise UsageError(f"{folder} holds the course, and is a workspace already.")
    done = Handout(course, folder.absolute()).deliver(refresh=False)
    kept = [name for action, name in done if action == "kept"]
    lines = [f"Left as it was: {name}" for name in kept]
    lines += [f"{folder} is ready, with {len(course.labs)} labs. To begin:", ""]
    if folder.resolve() != Path.cwd():
        lines.append(f"  cd {shlex.quote(str(folder))}")
    return [*lines, "  labs list" if "Makefile" in kept else "  make"]


def update(course: Course, workspace: Path) -> list[str]:
    if workspace.resolve() == course.root.resolve():
        try:
            return Clone(workspace).update()
        except (NotUpdated, OSError) as error:
            raise UsageError(f"The course was not updated. {error}") from None
    done = Handout(course, workspace).deliver(refresh=True)
    if not done:
        return ["Up to date with the installed kit. For a newer course, upgrade the kit first."]
    lines = [f"{action:<9}{name}" for action, name in done]
    notes = [note for action, note in _NOTES.items() if action in dict(done)]
    return [*lines, "", *notes, f"No answer was changed. Next: {command('grade')}"]
