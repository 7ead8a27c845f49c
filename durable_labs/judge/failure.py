"""How a check fails."""

from dataclasses import dataclass
from typing import NoReturn, Protocol

from durable_labs.history.steps import Step
from durable_labs.model.causes import explain
from durable_labs.model.finding import Finding, Place


@dataclass(frozen=True)
class Definition:
    """The line that defines a function, a class or a constant of this Python or Temporal name."""

    name: str


class Placed(Protocol):
    @property
    def place(self) -> "Step | Place | None": ...


Blame = Step | Place | Definition | Placed | None
"""What a finding points at. A run stands for the line where it waits or returned."""


class Failed(Exception):
    """The learner's code is wrong."""

    def __init__(self, finding: Finding, at: Blame = None, *, certain: bool = True) -> None:
        super().__init__(finding.message)
        self.finding = finding
        self.at = at
        self.certain = certain
        """Whether this is the cause itself. A symptom gives way to a cause that the engine saw."""


class RetryScenario(Exception):
    """Real time, or a race in the server, spoilt the scenario. It is run again."""


def fail(code: str, happened: str, fix: str | None = None, *, at: Blame) -> NoReturn:
    """Fail the check. Without `fix`, causes.toml supplies why and what to try."""
    finding = Finding(code, happened, fix) if fix else explain(code, happened)
    raise Failed(finding, at, certain=False)


def expect(
    condition: object, code: str, happened: str, fix: str | None = None, *, at: Blame
) -> None:
    """Fail the check unless the condition holds."""
    if not condition:
        fail(code, happened, fix, at=at)
