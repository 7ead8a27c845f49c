"""What went wrong, where, why, and what to try."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple


class Place(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True)
class Evidence:
    """The run that shows a finding. `history.packing` packs and unpacks it."""

    workflow_id: str
    event_id: int | None
    """The offending event, where there is one."""
    events: str = field(default="", repr=False)
    name: str = "run"
    """What to call its file."""
    file: str | None = None
    """Where it has been saved."""


@dataclass(frozen=True)
class Related:
    """Another line that has a part in a finding."""

    file: str
    line: int
    why: str


@dataclass(frozen=True)
class Promise:
    """A numbered entry of a lesson's contract."""

    number: int
    text: str


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    fix: str
    file: str | None = None
    line: int | None = None
    source: str | None = None
    """The text of that line."""
    evidence: Evidence | None = field(default=None, compare=False)
    related: tuple[Related, ...] = ()
    promise: Promise | None = None
    """The one that was broken."""

    @property
    def place(self) -> Place | None:
        return Place(self.file, self.line) if self.file and self.line else None

    def at(self, place: Place | None) -> "Finding":
        return replace(self, file=place.file, line=place.line) if place else self
