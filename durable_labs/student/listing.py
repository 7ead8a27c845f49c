"""The course at a glance."""

from collections.abc import Sequence
from itertools import groupby

from rich.console import Console

from durable_labs.course import LabSpec
from durable_labs.files import show_path
from durable_labs.model.result import Result
from durable_labs.report.terminal import TerminalReport, command, say, where_to_work
from durable_labs.student.progress import Progress


def print_list(progress: Progress, labs: Sequence[LabSpec], console: Console) -> None:
    report, current = TerminalReport(console, single=False), progress.current
    results = []
    for track, members in groupby(labs, lambda lab: lab.track):
        say(console, track.split("_", 1)[-1].replace("_", " ").capitalize(), "bold")
        for lab in members:
            standing = progress.standings[lab]
            results.append(standing.result or standing.job.result([]))
            margin = "→ " if lab == current and not standing.passed else "  "
            report.lab_row(results[-1], margin, graded=standing.result is not None)
    report.total(Result(0, results))
    if any(progress.standings[lab].result is None for lab in labs):
        say(console, f"Labs marked ? count once they are graded: {command('grade')}")


def print_next_step(progress: Progress, console: Console) -> None:
    lab = progress.current
    standing = progress.standings[lab]
    if standing.passed:
        return
    say(console, f"{'Go on with' if standing.job.started else 'Begin'} lab {lab.id}:")
    for line in where_to_work(show_path(lab.exercise(progress.workspace))):
        say(console, line)
    say(console, f"  run   {command('grade', lab.id)}")
