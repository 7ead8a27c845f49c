"""What the command and its processes tell each other."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from durable_labs.model.finding import Finding

VERDICTS = ("ok", "drift", "nondeterministic", "crashed", "unknown_workflow", "unreadable")


class Setup(NamedTuple):
    """The code to replay against, and how its workers are configured."""

    code: tuple[str, ...]
    data_converter: str | None = None
    plugins: tuple[str, ...] = ()
    passthrough: tuple[str, ...] = ()
    namespace: str = "default"
    workflow_id: str | None = None
    import_from: tuple[str, ...] = ()
    """More folders that the code imports from, such as a course with services of its own."""


class HistoryFile(NamedTuple):
    """A file to replay, perhaps inside a zip."""

    name: str
    """What reports call it."""
    path: str
    member: str | None = None
    size: int = 0


@dataclass
class Verdict:
    """One history's row in a report."""

    file: str
    index: int | None = None
    """Which history of the file, from 1, where it holds several."""
    workflow_id: str | None = None
    workflow_type: str | None = None
    verdict: str = "ok"
    event_id: int | None = None
    finding: Finding | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.file} #{self.index}" if self.index else self.file

    def fails(self, strict: bool) -> bool:
        return self.verdict != "ok" and (strict or self.verdict != "drift")

    def unreadable(self, cause: str) -> Self:
        fix = "Export it again: `temporal workflow show --workflow-id ID --output json`."
        self.verdict, self.finding = "unreadable", Finding("unreadable", cause, fix)
        return self


@dataclass(frozen=True)
class Report:
    """What a replaying process tells the command."""

    kind: Literal["loading", "refused", "ready", "began", "progress", "verdict", "done", "failed"]
    text: str = ""
    files: list[str] = field(default_factory=list)
    """The project's own, once it is ready."""
    verdict: Verdict | None = None
