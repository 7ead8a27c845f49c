"""Where a learner stands, from their files and the remembered results. Nothing here grades."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from durable_labs.course import Course, LabSpec
from durable_labs.grading.job import Job
from durable_labs.model.result import LabResult
from durable_labs.student import memory, store
from durable_labs.student.grade import plan


@dataclass(frozen=True)
class Standing:
    job: Job
    workspace: Path

    @property
    def lab(self) -> LabSpec:
        return self.job.lab

    @cached_property
    def result(self) -> LabResult | None:
        """None for a file that has changed since it was graded."""
        if not self.job.started:
            return self.job.result([])
        entry = memory.entry_for(replace(self.job, run=True), self.workspace)
        return entry.recall() if entry else None

    @property
    def passed(self) -> bool:
        return self.result is not None and self.result.status == "passed"


class Progress:
    def __init__(self, course: Course, workspace: Path) -> None:
        self.workspace = workspace
        self.standings = {job.lab: Standing(job, workspace) for job in plan(course.labs)}

    @property
    def last_edited(self) -> LabSpec:
        """In a new workspace, the first lab."""
        return max(self.standings, key=self._edited)

    @cached_property
    def current(self) -> LabSpec:
        """The lab last edited or turned to or, once that passes, the next one that does not."""
        lab, file = self.last_edited, _focus_file(self.workspace)
        if _modified(file) > self._edited(lab):
            focus = store.load(file, dict[str, str]).get("lab")
            lab = next((other for other in self.standings if other.id == focus), lab)
        return (self.standings[lab].passed and self.unfinished_after(lab)) or lab

    def unfinished_after(self, lab: LabSpec) -> LabSpec | None:
        labs = list(self.standings)
        others = labs[labs.index(lab) + 1 :] + labs[: labs.index(lab)]
        return next((other for other in others if not self.standings[other].passed), None)

    def _edited(self, lab: LabSpec) -> int:
        job = self.standings[lab].job
        return _modified(job.answer.path) if job.started else 0


def turn_to(lab: LabSpec, workspace: Path) -> None:
    """Make it the lab that commands mean when none is named, until another is edited."""
    store.save(_focus_file(workspace), {"lab": lab.id})


def _focus_file(workspace: Path) -> Path:
    return store.state_folder(workspace) / "focus.json"


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
