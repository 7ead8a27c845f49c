"""`labs class`."""

from pathlib import Path

import click

from durable_labs.cli.options import PATH

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


def _configured_namespace() -> str:
    if not click.get_current_context().params.get("address"):
        return "default"
    from durable_labs.sdk.connection import configured_namespace

    return configured_namespace()


_unconfined_option = click.option(
    "--unconfined", is_flag=True, help="Run without bubblewrap. Only on a disposable machine."
)
_namespace_option = click.option(
    "--namespace",
    default=_configured_namespace,
    metavar="NAME",
    help="The server's namespace. Default: the Temporal CLI's.",
)


@click.group("class")
def classroom() -> None:
    """Grade a whole class."""


@classroom.command()
@click.argument("submissions", type=click.Path(exists=True, path_type=Path))
@click.argument("more_names", metavar="", nargs=-1)
@click.option("--out", required=True, type=PATH, metavar="DIR", help="Where the results go.")
@click.option(
    "--labs", "names", multiple=True, metavar="LAB...", help="The labs that count. Default: all."
)
@click.option("--roster", type=_FILE, help="Everyone in the class, as CSV or .xlsx.")
@click.option("--worksheet", type=_FILE, help="Moodle's grading worksheet, to be filled in.")
@click.option("--title", default="Durable Labs", help="The assignment, as Canvas's column has it.")
@click.option("--due", metavar="TIME", help="The deadline, as in 2027-03-01T23:59-05:00.")
@click.option("--late-penalty", metavar="RATE", help="As in 20%, 10%/day or 1%/hour.")
@click.option(
    "--adjustments", type=_FILE, help="A table with student, and lab, score, due or comment."
)
@click.option(
    "--format",
    "site",
    type=click.Choice(["folder", "canvas", "moodle", "gradescope"]),
    help="Default: told from the file names.",
)
@click.option("--seed", type=int, help="Default: drawn on the first run, and kept in DIR.")
@click.option("--address", metavar="HOST:PORT", help="Hand the work to this server's workers.")
@_namespace_option
@_unconfined_option
def grade(
    submissions: Path,
    more_names: tuple[str, ...],
    out: Path,
    names: tuple[str, ...],
    roster: Path | None,
    worksheet: Path | None,
    title: str,
    due: str | None,
    late_penalty: str | None,
    adjustments: Path | None,
    site: str | None,
    seed: int | None,
    address: str | None,
    namespace: str,
    unconfined: bool,
) -> int:
    """Grade a folder of submissions, or a download from Canvas, Moodle or Gradescope.

    Run it again to resume, or to grade what has changed.
    """
    from functools import partial

    from durable_labs.classroom.lateness import Penalty, read_time
    from durable_labs.classroom.run import Assignment, Grader, grade_class
    from durable_labs.confinement import client as confinement
    from durable_labs.course import Course

    deadline = None if due is None else read_time(due)
    penalty = None if late_penalty is None else Penalty.parse(late_penalty)
    course = Course.find()
    labs = course.select(" ".join(names + more_names).replace(",", " ").split())
    grader: Grader
    if address:
        from durable_labs.classroom.cluster import Cluster

        grader = Cluster(course, address, namespace, not unconfined).grade
    else:
        if not unconfined:
            confinement.require_confinement()
        grader = partial(confinement.grade_submissions, confined=not unconfined)
    assignment = Assignment(
        submissions, labs, title, site, deadline, roster, worksheet, penalty, adjustments
    )
    return grade_class(assignment, out, seed, grader, not unconfined)


@classroom.command()
@click.argument("folders", nargs=-1, required=True, type=_FOLDER, metavar="DIR...")
@click.option("--out", required=True, type=PATH, metavar="FILE", help="The CSV file to write.")
@click.option("--roster", type=_FILE, help="Everyone in the class, as CSV or .xlsx.")
def join(folders: tuple[Path, ...], out: Path, roster: Path | None) -> int:
    """Join the marks of several assignments into one gradebook.

    Each DIR is the --out of a `labs class grade`.
    """
    from durable_labs.classroom import term
    from durable_labs.classroom.roster import Roster

    return term.join(folders, Roster(roster).people if roster else [], out)


@classroom.command()
@click.argument("roster", type=_FILE)
@click.option("--url", required=True, help="As in https://github.com/ORG/week1-{username}.")
@click.option("--out", required=True, type=PATH, metavar="DIR", help="Where the clones go.")
def clone(roster: Path, url: str, out: Path) -> int:
    """Clone the repository of everyone on a roster, as it is now.

    Run it again to try those that failed. A clone that is there already is left as it is.
    """
    from durable_labs.classroom.clones import clone_class
    from durable_labs.classroom.roster import Roster

    return clone_class(Roster(roster).people, url, out)


@classroom.command()
@click.option("--address", required=True, metavar="HOST:PORT", help="The Temporal server.")
@_namespace_option
@_unconfined_option
def worker(address: str, namespace: str, unconfined: bool) -> None:
    """Grade for `labs class grade --address`, until stopped."""
    import asyncio

    from durable_labs.classroom.cluster import Cluster
    from durable_labs.confinement.client import require_confinement
    from durable_labs.course import Course

    if not unconfined:
        require_confinement()
    asyncio.run(Cluster(Course.find(), address, namespace, not unconfined).work())
