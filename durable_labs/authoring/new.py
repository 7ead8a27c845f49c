"""Start a lab from the files in starter/, which pass `labs verify` as they are."""

import asyncio
import re
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from string import Template

from durable_labs import __version__
from durable_labs.authoring.record import record
from durable_labs.course import Course, LabSpec, stubs
from durable_labs.errors import UsageError
from durable_labs.protocol.fork_servers import ForkServers

_STARTER = Path(__file__).with_name("starter")
_COURSE_FILES = ("Makefile", "README.md", "conftest.py", "pytest.ini", ".gitignore")


def new_lab(
    number: int, name: str, track: str | None, write_kit: Callable[[Path], object]
) -> list[Path]:
    """Write the lab's files, save its stub and record its history. Nothing is overwritten.

    A course's first lab comes with the course's own files, and a copy of the kit.
    """
    course = Course.find()
    if not Path.cwd().is_relative_to(course.root):
        course = Course(Path.cwd())
    lab = _place(course, str(number), re.sub(r"[ -]+", "_", name.strip().lower()), track)
    files = {
        lab.lesson: "lesson.md",
        lab.exercise(lab.root): "stub.py",
        lab.solution: "solution.py",
        lab.variants / "right_handle.py": "right_handle.py",
        lab.variants / "right_sync.py": "right_sync.py",
        lab.variants / "wrong.toml": "wrong.toml",
        lab.grader: "grader.py",
    }
    for path in files:
        if path.exists():
            raise UsageError(f"{path} exists already.")
    kit = [course.root / "kit"] if not course.labs and not (course.root / "kit").exists() else []
    for path in kit:
        write_kit(path)
    for file in () if course.labs else _COURSE_FILES:
        if not (course.root / file).exists():
            files[course.root / file] = file.lstrip(".")

    values = {"id": lab.id, "stem": lab.stem, "title": lab.name.replace("_", " ").capitalize()}
    try:
        for path, starter in files.items():
            template = Template((_STARTER / f"{starter}.in").read_text("utf-8"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(template.substitute(values, version=__version__), "utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write {error.filename}: {error.strerror}.") from None
    stubs.remember(lab)
    with closing(ForkServers.start()) as fork_servers:
        asyncio.run(record(lab, fork_servers))
    return [*files, *kit]


def _place(course: Course, id: str, name: str, track: str | None) -> LabSpec:
    for word in filter(None, (track, name or " ")):
        if not re.fullmatch(r"[a-z0-9_]{1,60}", word):
            raise UsageError(f"'{word}' cannot name a lab or a track. Use a-z, 0-9 and _.")
    for lab in course.labs:
        if lab.id == id:
            raise UsageError(f"Lab {id} exists already: {lab.title}.")
    tracks = [lab.track for lab in course.labs]
    if track:  # `--track orders` means 2_orders, as it does for `labs grade`.
        track = next((t for t in tracks if track in (t, *t.split("_", 1))), track)
    nearby = next((lab.track for lab in course.labs if lab.id[:-2] == id[:-2]), f"{id[0]}_labs")
    return LabSpec(course.root, track or nearby, f"lab{id}_{name}")
