"""A workspace's remembered results: the last one of each lab."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from durable_labs.course import fingerprint
from durable_labs.files import show_path
from durable_labs.grading.cache import CacheEntry, key_of
from durable_labs.grading.job import Job
from durable_labs.model.result import CheckResult, LabResult
from durable_labs.student import store

kit = cache(fingerprint.of_kit)


class WorkspaceEntry(CacheEntry):
    """An entry whose paths hold from any folder, and whose failing runs are files beside it."""

    def recall(self) -> LabResult | None:
        result = super().recall()
        return _with_paths(result, show_path) if result and self._has_runs(result) else None

    def remember(self, result: LabResult) -> None:
        with suppress(OSError):
            super().remember(_with_paths(result, lambda file: str(Path.cwd() / file)))

    def _has_runs(self, result: LabResult) -> bool:
        """A later grading may have saved its own failing runs under the same names."""
        runs = [check.finding.evidence for check in result.checks if check.finding]
        try:
            saved = [Path(run.file).stat().st_mtime_ns for run in runs if run and run.file]
            return max(saved, default=0) <= self.path.stat().st_mtime_ns
        except OSError:
            return False


def entry_for(job: Job, workspace: Path) -> WorkspaceEntry | None:
    if not job.run or job.answer.problem:
        return None
    # Trying one check or another seed must not make the lab's own grade forgotten.
    trial = "" if job.seed == 0 and job.checks == job.lab.checks else "-trial"
    path = store.state_folder(workspace) / "results" / f"lab{job.lab.id}{trial}.json"
    return WorkspaceEntry(path, key_of(job, kit(), fingerprint.of_grader(job.lab)))


def _with_paths(result: LabResult, convert: Callable[[str], str]) -> LabResult:
    def converted(check: CheckResult) -> CheckResult:
        if not (finding := check.finding):
            return check
        run = finding.evidence
        run = replace(run, file=convert(run.file)) if run and run.file else run
        file = finding.file and convert(finding.file)
        return replace(check, finding=replace(finding, file=file, evidence=run))

    return replace(result, file=convert(result.file), checks=list(map(converted, result.checks)))
