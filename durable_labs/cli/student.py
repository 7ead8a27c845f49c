"""The commands of a learner's day."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from durable_labs.cli.options import PATH, labs_argument, prints_option

if TYPE_CHECKING:
    from rich.console import Console

    from durable_labs.course import Course
    from durable_labs.student.progress import Progress

lab_argument = click.argument("name", metavar="[LAB]", required=False)


def _begin() -> tuple["Course", "Progress", "Console"]:
    from rich.console import Console

    from durable_labs.course import Course
    from durable_labs.course.catalog import require_workspace
    from durable_labs.student.progress import Progress

    course = Course.find()
    return course, Progress(course, require_workspace()), Console()


@click.command()
@lab_argument
@prints_option
def watch(name: str | None, prints: bool) -> None:
    """Grade each lab as you save it."""
    from durable_labs.grading.judges import Judges
    from durable_labs.student.events import Events
    from durable_labs.student.watch import Watch

    course, progress, console = _begin()
    lab = course.one(name) if name else progress.current
    with Judges() as judges, Events(course.labs, progress.workspace) as events:
        Watch(course.root, progress.workspace, judges, events, console, prints).run(lab)


@click.command("list")
@labs_argument
def list_labs(names: tuple[str, ...]) -> None:
    """Show your progress and what to do next, without grading anything."""
    from durable_labs.student.listing import print_list, print_next_step

    course, progress, console = _begin()
    print_list(progress, course.select(names), console)
    if not names:
        print_next_step(progress, console)


@click.command()
@lab_argument
def show(name: str | None) -> None:
    """Read a lab's lesson, without its hints."""
    from rich.console import Console

    from durable_labs.course import Course
    from durable_labs.report.lesson import page

    page((Course.find().one(name) if name else _begin()[1].current).text, Console())


@click.command()
@lab_argument
@click.option("--task", type=click.IntRange(1), metavar="N", help="This task, failing or not.")
def hint(name: str | None, task: int | None) -> None:
    """Get one more hint for the task that fails."""
    from durable_labs.student import coaching

    course, progress, console = _begin()
    lab = course.one(name) if name else progress.current
    task = task or coaching.failing_task(coaching.current_result(progress.standings[lab], console))
    coaching.give_hint(lab, task, progress.workspace, console)


@click.command()
@lab_argument
def solution(name: str | None) -> int:
    """Compare a passing answer with the solution."""
    from durable_labs.student import coaching

    course, progress, console = _begin()
    lab = course.one(name) if name else progress.last_edited
    return coaching.show_solution(progress.standings[lab], console)


@click.command()
@click.argument("names", metavar="LAB...", nargs=-1, required=True)
def reset(names: tuple[str, ...]) -> None:
    """Start a lab again, keeping a backup of your answer."""
    from durable_labs.student import coaching, files
    from durable_labs.student.progress import turn_to

    course, progress, _ = _begin()
    for lab in (labs := course.select(names)):
        click.echo(files.reset(lab, progress.workspace))
        coaching.forget_hints(lab, progress.workspace)
    turn_to(labs[0], progress.workspace)


@click.command()
@labs_argument
@click.option("--out", type=PATH, default="handin.zip", show_default=True, help="The zip to write.")
def handin(names: tuple[str, ...], out: Path) -> None:
    """Pack the labs that you have started into one zip."""
    from durable_labs.report.terminal import say
    from durable_labs.student import files
    from durable_labs.student.listing import print_list

    course, progress, console = _begin()
    labs = [lab for lab in course.select(names) if progress.standings[lab].job.started]
    files.pack(labs, progress.workspace, out)
    print_list(progress, labs, console)
    say(console, f"Packed into {out}")


@click.command()
def doctor() -> int:
    """Check that this machine can do the labs."""
    from rich.console import Console

    from durable_labs.course import Course
    from durable_labs.student import doctor

    return doctor.report(Course.find(), Console())


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
def init(folder: Path) -> None:
    """Write a workspace of labs. Nothing is overwritten."""
    from durable_labs.course import Course
    from durable_labs.student import install

    click.echo("\n".join(install.init(Course.find(), folder)))


@click.command()
def update() -> None:
    """Bring in new labs and lessons, leaving answers alone."""
    from durable_labs.course import Course
    from durable_labs.course.catalog import require_workspace
    from durable_labs.student import install

    click.echo("\n".join(install.update(Course.find(), require_workspace())))


COMMANDS = (watch, list_labs, show, hint, solution, reset, handin, doctor, init, update)
