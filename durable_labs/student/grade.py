"""Grade a workspace, and report as the checks finish."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from durable_labs.course import Course, LabSpec, find_workspace
from durable_labs.course.answers import find_answers
from durable_labs.course.catalog import require_workspace
from durable_labs.course.exam import hidden_notice
from durable_labs.errors import UsageError
from durable_labs.grading.job import Job
from durable_labs.grading.judges import Judges
from durable_labs.live.install import install_for
from durable_labs.model.result import CheckResult, Result
from durable_labs.report.histories import save_history
from durable_labs.report.terminal import TerminalReport
from durable_labs.student import memory, store


def plan(
    labs: Sequence[LabSpec], source: Path | None = None, check: str | None = None, seed: int = 0
) -> list[Job]:
    """An untouched stub is run only when it is asked for alone, to show its first failure."""
    labs = [lab for lab in labs if lab.select(check)]
    if not labs:
        raise UsageError(f"No check has '{check}' in its name." if check else "There are no labs.")
    workspace = find_workspace() if source else require_workspace()
    jobs = []
    for lab, answer in zip(labs, find_answers(labs, workspace, source), strict=True):
        job = Job.if_started(lab, answer, seed)
        jobs.append(replace(job, checks=lab.select(check), run=job.started or len(labs) == 1))
    return jobs


def grade_and_report(
    course: Course,
    jobs: list[Job],
    judges: Judges,
    report: TerminalReport,
    remember: bool,
    fresh: bool,
) -> Result:
    result = grade_jobs(jobs, judges, report, remember, fresh)
    later = course.labs[course.labs.index(jobs[-1].lab) + 1 :]
    report.end(result, later[0].id if later else None, commands=remember)
    if notice := hidden_notice(job.lab for job in jobs):
        report.note(notice)
    return result


def grade_jobs(
    jobs: list[Job],
    judges: Judges,
    report: TerminalReport,
    remember: bool = True,
    fresh: bool = False,
) -> Result:
    """Each failing run is saved in the workspace before its finding is shown.

    `fresh` grades even what is remembered.
    """
    workspace = find_workspace()
    entries = [memory.entry_for(job, workspace) if remember else None for job in jobs]
    known = [entry.recall() if entry and not fresh else None for entry in entries]
    if os.environ.get("LABS_VIA_MAKE"):
        install_for(job.lab for job, kept in zip(jobs, known, strict=True) if job.run and not kept)
    labs, checks = [], []

    def check_done(check: CheckResult) -> None:
        checks.append(_saved(check, workspace))
        report.check_done(checks[-1])

    report.begin(jobs[0].lab.id, jobs[0].lab.title)
    unknown = [job for job, lab in zip(jobs, known, strict=True) if not lab]
    with closing(judges.grade(unknown, check_done)) as graded:
        for entry, lab in zip(entries, known, strict=True):
            if lab:
                for check in lab.checks:
                    report.check_done(check)
            else:
                lab = replace(next(graded), checks=checks.copy())
                checks.clear()
                if entry:
                    entry.remember(lab)
            labs.append(lab)
            report.lab_done(lab)
    return Result(jobs[0].seed, labs)


def _saved(check: CheckResult, workspace: Path) -> CheckResult:
    """A workspace that cannot be written to still gets its grade."""
    try:
        return save_history(check, store.state_folder(workspace) / "histories")
    except OSError as error:
        print(f"The failing run was not saved: {error}", file=sys.stderr)
        return check
