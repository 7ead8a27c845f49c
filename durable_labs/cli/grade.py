"""`labs grade`."""

from pathlib import Path

import click

from durable_labs.cli.options import OUTPUT, PATH, labs_argument, prints_option, seed_option, write
from durable_labs.errors import UsageError


@click.command()
@labs_argument
@click.option("--from", "source", type=PATH, metavar="DIR", help="Find lab files under DIR.")
@click.option("--check", metavar="NAME", help="Only checks with this in their name.")
@seed_option
@click.option("--fresh", is_flag=True, help="Grade even what has not changed.")
@prints_option
@click.option("--debug", is_flag=True, help="Stop at breakpoints, with no deadlines.")
@click.option("--json", "json_path", type=OUTPUT, help="Write the result as JSON; - for stdout.")
@click.option("--html", "html_path", type=OUTPUT, help="Write a report with timelines.")
@click.option("--junit", "junit_path", type=OUTPUT, help="Write the result as JUnit XML.")
def grade(
    names: tuple[str, ...],
    source: Path | None,
    check: str | None,
    seed: int,
    fresh: bool,
    prints: bool,
    debug: bool,
    json_path: Path | None,
    html_path: Path | None,
    junit_path: Path | None,
) -> int:
    """Grade labs. LAB is a number, a name, a track, or a range such as 101-105."""
    import json

    from durable_labs.cli.console import console_beside
    from durable_labs.course import Course, find_workspace
    from durable_labs.grading.judges import Judges
    from durable_labs.report.terminal import TerminalReport
    from durable_labs.student.grade import grade_and_report, plan
    from durable_labs.student.progress import turn_to

    course = Course.find()
    jobs = plan(course.select(names), source, check, seed)
    if debug:
        from durable_labs.debug import enable

        if len(jobs) > 1:
            raise UsageError(f"--debug takes one lab, as in `labs grade {jobs[0].lab.id} --debug`.")
        enable()
    remember = not (source or debug)
    if remember and len(jobs) == 1:
        turn_to(jobs[0].lab, find_workspace())
    console = console_beside(json_path, html_path, junit_path)
    report = TerminalReport(console, single=len(jobs) == 1, prints=prints)
    with Judges() as judges:
        result = grade_and_report(course, jobs, judges, report, remember, fresh)
    if json_path:
        write(json_path, json.dumps(result.as_report(), indent=2) + "\n")
    if html_path:
        from durable_labs.report.html import result_page

        sources = {job.lab.id: job.answer.source for job in jobs}
        write(html_path, result_page(result, sources=sources))
    if junit_path:
        from durable_labs.report.junit import to_junit

        write(junit_path, to_junit(result))
    return result.exit_code
