"""The result of grading, and its JSON form."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from durable_labs.model.finding import Finding

FORMAT = 1

CheckStatus = Literal["passed", "failed", "blocked", "error"]
LabStatus = Literal["passed", "failed", "not_started", "error"]


@dataclass(frozen=True)
class CheckResult:
    name: str
    task: int
    status: CheckStatus
    score: int
    max_score: int
    finding: Finding | None = None
    output: str = ""
    """What the learner's code printed and logged."""


@dataclass(frozen=True)
class LabResult:
    id: str
    title: str
    file: str
    status: LabStatus
    checks: list[CheckResult] = field(default_factory=list)

    @property
    def score(self) -> int:
        return sum(check.score for check in self.checks)

    @property
    def max_score(self) -> int:
        return sum(check.max_score for check in self.checks)

    @property
    def first_failure(self) -> CheckResult | None:
        return next((check for check in self.checks if check.finding), None)

    def as_report(self) -> dict[str, Any]:
        data = asdict(self)
        for check in data["checks"]:
            if evidence := (check["finding"] or {}).get("evidence"):
                del evidence["events"]
        return {"id": self.id, "score": self.score, "max_score": self.max_score, **data}


@dataclass(frozen=True)
class Result:
    seed: int
    labs: list[LabResult]

    @property
    def score(self) -> int:
        return sum(lab.score for lab in self.labs)

    @property
    def max_score(self) -> int:
        return sum(lab.max_score for lab in self.labs)

    @property
    def exit_code(self) -> int:
        statuses = {lab.status for lab in self.labs}
        return 3 if "error" in statuses else int(statuses != {"passed"})

    def as_report(self) -> dict[str, Any]:
        """The documented JSON. It has the totals, and names failing runs without holding them."""
        return {
            "format": FORMAT,
            "seed": self.seed,
            "score": self.score,
            "max_score": self.max_score,
            "labs": [lab.as_report() for lab in self.labs],
        }
