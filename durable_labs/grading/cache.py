"""Remembered results, each good for as long as nothing that decided it changes."""

from dataclasses import dataclass
from pathlib import Path

from durable_labs.course import fingerprint
from durable_labs.grading.job import Job
from durable_labs.model import records
from durable_labs.model.result import LabResult


def key_of(job: Job, kit: str, grader: str, *more: object) -> str:
    """Take it before grading, as a grader can change meanwhile."""
    answer = fingerprint.of_answer(job.answer)
    return fingerprint.combine(kit, grader, answer, job.seed, job.checks, job.started, more)


@dataclass(frozen=True)
class _Stored:
    key: str
    result: LabResult


@dataclass(frozen=True)
class CacheEntry:
    """The file in which one job's result is kept."""

    path: Path
    key: str

    def recall(self) -> LabResult | None:
        stored = records.load(self.path, _Stored)
        return stored.result if stored and stored.key == self.key else None

    def remember(self, result: LabResult) -> None:
        """An error is never kept, so that it is tried again. Raises OSError."""
        if result.status != "error":
            records.save(self.path, _Stored(self.key, result))
