"""How a check fails."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn, Protocol

from durable_labs.history.steps import Step
from durable_labs.model.causes import explain
from durable_labs.model.finding import Finding, Place


@dataclass(frozen=True)
class Definition:
    """The line that defines a function, a class or a constant of this Python or Temporal name."""

    name: str


@dataclass(frozen=True)
class Option:
    """The line that sets an option of a step, such as `retry_policy` or `maximum_attempts`."""

    step: Step
    name: str


@dataclass(frozen=True)
class Mention:
    """The last statement or expression that begins with this pattern, in one function or in all."""

    pattern: str
    within: str = ""


class Placed(Protocol):
    @property
    def place(self) -> "Step | Place | None": ...


Blame = Step | Place | Definition | Mention | Option | Placed | None
"""What a finding points at. A run stands for the line where it waits or returned."""

Also = Sequence[tuple[Blame, str]]
"""Other places that have a part in it, each with a short sentence that says which."""


class Failed(Exception):
    """The learner's code is wrong."""

    def __init__(self, finding: Finding, at: Blame = None, *, certain: bool = True) -> None:
        super().__init__(finding.message)
        self.finding = finding
        self.at = at
        self.certain = certain
        """Whether this is the cause itself. A symptom gives way to a cause that the engine saw."""
        self.also: Also = ()
        self.promise: int | None = None


class RetryScenario(Exception):
    """Real time, or a race in the server, spoilt the scenario. It is run again."""


def fail(
    code: str,
    happened: str,
    fix: str | None = None,
    *,
    at: Blame,
    also: Also = (),
    promise: int | None = None,
) -> NoReturn:
    """Fail the check. Without `fix`, causes.toml supplies why and what to try."""
    _require_blame(at)
    finding = Finding(code, happened, fix) if fix else explain(code, happened)
    failure = Failed(finding, at, certain=False)
    failure.also, failure.promise = also, promise
    raise failure


def expect(
    condition: object,
    code: str,
    happened: str,
    fix: str | None = None,
    *,
    at: Blame,
    also: Also = (),
    promise: int | None = None,
) -> None:
    """Fail the check unless the condition holds."""
    _require_blame(at)
    if not condition:
        fail(code, happened, fix, at=at, also=also, promise=promise)


def _require_blame(at: object) -> None:
    is_plain = at is None or isinstance(at, Step | Place | Definition | Mention | Option)
    if not (is_plain or hasattr(type(at), "place") or hasattr(at, "place")):
        raise TypeError(f'`at` is {at!r}. Give a Step, a Run, a Call, Definition("name") or None.')


@contextmanager
def promise(number: int) -> Iterator[None]:
    """What fails inside this breaks that promise of the lesson, unless it names another."""
    try:
        yield
    except Failed as failure:
        failure.promise = failure.promise or number
        raise
