"""One answer to grade."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from durable_labs.course import CheckSpec, LabSpec
from durable_labs.course.answers import Answer
from durable_labs.files import show_path
from durable_labs.model.finding import Finding
from durable_labs.model.result import CheckResult, LabResult, LabStatus


@dataclass(frozen=True)
class Job:
    lab: LabSpec
    answer: Answer
    checks: Sequence[CheckSpec]
    seed: int = 0
    run: bool = True
    """False for an answer that is not worth running."""
    started: bool = True
    """False for an untouched stub."""

    @classmethod
    def if_started(cls, lab: LabSpec, answer: Answer, seed: int) -> Self:
        """A job with every check, which is run only if the answer is there and is not the stub."""
        started = answer.is_started(lab)
        return cls(lab, answer, lab.checks, seed, run=started, started=started)

    def result(self, done: Sequence[CheckResult], fault: Finding | None = None) -> LabResult:
        """Checks that were not reached are blocked or, after a fault of the kit, errors."""
        checks = list(done)
        for spec in self.checks[len(done) :]:
            result = CheckResult(spec.name, spec.task, "blocked", 0, spec.points)
            checks.append(replace(result, status="error", finding=fault) if fault else result)
        statuses = {check.status for check in checks}
        status: LabStatus
        if "error" in statuses:
            status = "error"
        elif not self.started:
            status = "not_started"
        else:
            status = "passed" if statuses == {"passed"} else "failed"
        return LabResult(self.lab.id, self.lab.title, show_path(self.answer.path), status, checks)


@dataclass(frozen=True)
class PackedJob:
    """A job as it goes to another process or machine, which has the course."""

    track: str
    stem: str
    path: str
    data: bytes
    problem: Finding | None
    checks: list[CheckSpec]
    seed: int
    run: bool
    started: bool

    @classmethod
    def of(cls, job: Job) -> Self:
        lab, answer = job.lab, job.answer
        file = str(answer.path), answer.data, answer.problem
        return cls(lab.track, lab.stem, *file, list(job.checks), job.seed, job.run, job.started)

    def unpack(self, course: Path) -> Job:
        lab, answer = (
            LabSpec(course, self.track, self.stem),
            Answer(Path(self.path), self.data, self.problem),
        )
        return Job(lab, answer, self.checks, self.seed, self.run, self.started)
