"""Check that this machine can do the labs, and say how to mend what it cannot."""

import asyncio
import platform
import tempfile
import textwrap
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from packaging.requirements import Requirement
from rich.console import Console

from durable_labs import __version__
from durable_labs.course import Course, LabSpec, stubs
from durable_labs.course.answers import Answer
from durable_labs.course.catalog import require_workspace
from durable_labs.errors import UsageError
from durable_labs.files import show_path
from durable_labs.grading.job import Job
from durable_labs.grading.judges import Judges
from durable_labs.report.terminal import COLOURS, say
from durable_labs.report.text import CHECK_MARKS
from durable_labs.student import store
from durable_labs.student.handout import Handout

_REINSTALL = "Reinstall the kit. In a clone, delete .venv and run make again."


class Symptom(NamedTuple):
    status: Literal["passed", "failed", "error"]
    """`error` is a warning: grading works all the same."""
    text: str
    fix: str = ""


def report(course: Course, console: Console) -> int:
    statuses = set()
    for status, text, fix in _examine(course):
        statuses.add(status)
        say(console, f"{CHECK_MARKS[status]} {text}", COLOURS[status])
        if fix:
            say(console, textwrap.indent(textwrap.fill(fix, 76, break_on_hyphens=False), "  "))
    return 3 if "failed" in statuses else 0


def _examine(course: Course) -> Iterator[Symptom]:
    python = f"Python {platform.python_version()} on {platform.system()}"
    yield Symptom("passed", f"Durable Labs {__version__}, {python}")
    yield (packages := _packages())
    if not course.labs:
        yield Symptom("failed", f"There are no labs in {course.root}", _REINSTALL)
        return
    yield _workspace(course)
    if packages.status == "passed":
        yield (grading := _grading(course.labs[0]))
        if grading.status == "passed":
            yield _network()
        yield _dev_server()


def _packages() -> Symptom:
    for requirement in map(Requirement, metadata.requires("durable-labs") or ()):
        if requirement.marker and not requirement.marker.evaluate():
            continue
        name, wanted = requirement.name, requirement.specifier
        try:
            version = metadata.version(name)
        except metadata.PackageNotFoundError:
            return Symptom("failed", f"{name} is not installed", _REINSTALL)
        if not wanted.contains(version, prereleases=True):
            return Symptom("failed", f"{name} is {version}, and must be {wanted}", _REINSTALL)
    return Symptom("passed", "The packages that grading needs are installed")


def _workspace(course: Course) -> Symptom:
    try:
        workspace = require_workspace()
    except UsageError as error:
        return Symptom("error", "No workspace", str(error))
    state = store.state_folder(workspace)
    try:
        state.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=state).close()
    except OSError as error:
        fix = "Results, hints and backups are kept there. Make it a folder that you own."
        return Symptom("error", f"Cannot write to {show_path(state)}: {error.strerror}", fix)
    if missing := [lab.id for lab in course.labs if not lab.exercise(workspace).is_file()]:
        fix = f"`labs {f'reset {missing[0]}' if workspace == course.root else 'update'}` writes it."
        return Symptom("error", f"The file of lab {missing[0]} is missing", fix)
    if workspace != course.root and Handout(course, workspace).due:
        return Symptom("error", "The workspace is behind the course", "Run `labs update`.")
    return Symptom("passed", f"{len(course.labs)} labs in {_from_home(workspace)}")


def _grading(lab: LabSpec) -> Symptom:
    """A hand-out has no solutions, but its stub shows that a grader runs to a finding."""
    has_solution = lab.solution.is_file()
    stub = Answer(lab.exercise(lab.root), stubs.pristine(lab).encode())
    with Judges() as judges:
        answer = Answer.read(lab.solution) if has_solution else stub
        [result] = judges.grade([Job(lab, answer, lab.checks)])
    if result.status == ("passed" if has_solution else "failed"):
        outcome = "the solution of lab {} gets full marks" if has_solution else "lab {} was graded"
        return Symptom("passed", f"Grading works: {outcome.format(lab.id)}")
    failure = next((it for it in result.checks if it.status == "error"), result.first_failure)
    why = failure.finding.message if failure and failure.finding else ""
    return Symptom("failed", f"Grading lab {lab.id} went wrong", why)


def _network() -> Symptom:
    from durable_labs.judge.running.server import Server

    server = asyncio.run(Server.start())
    server.close()
    if server.is_private:
        return Symptom("passed", "Only this machine can reach the test server")
    fix = "It runs for a few seconds, on a random port. Let your firewall refuse it connections."
    return Symptom("error", "The test server listens on every network interface", fix)


def _dev_server() -> Symptom:
    from durable_labs.binary import HOW_TO_GET_DEV_SERVER, find_temporal

    if temporal := find_temporal():
        return Symptom("passed", f"The dev server for `labs live` is {_from_home(Path(temporal))}")
    fix = f"Only `labs live` and labs that say so need it. {HOW_TO_GET_DEV_SERVER}"
    return Symptom("error", "There is no `temporal` on PATH", fix)


def _from_home(path: Path) -> Path:
    return "~" / path.relative_to(Path.home()) if Path.home() in path.parents else path
