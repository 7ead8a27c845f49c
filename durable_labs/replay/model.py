"""What the command and its processes tell each other."""

import sys
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from durable_labs.model.finding import Finding, Place

VERDICTS = (
    "ok",
    "pinned",
    "drift",
    "dropped",
    "nondeterministic",
    "crashed",
    "unknown_workflow",
    "unreadable",
)
"""The mildest first."""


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
    codec: str | None = None
    interceptors: tuple[str, ...] = ()
    sandboxed: bool = True
    build_id: str | None = None
    notes_lines: bool = False
    python: str = sys.executable


class Selection(NamedTuple):
    """The runs to fetch from a server."""

    address: str
    namespace: str
    query: str | None = None
    limit: int | None = None
    sample: int | None = None
    """At most this many of each workflow type."""
    allow_empty: bool = False

    @property
    def has_every_open_run(self) -> bool:
        query = "".join((self.query or "").split()).replace('"', "'")
        return query in ("", "ExecutionStatus='Running'") and not (self.limit or self.sample)


class HistoryFile(NamedTuple):
    """A file to replay, perhaps inside a zip."""

    name: str
    """What reports call it."""
    path: str
    member: str | None = None
    size: int = 0
    fetched_id: str | None = None
    """The workflow ID of a file that holds a server's own bytes, and not JSON."""


@dataclass
class Problem:
    """One thing that is wrong with a history."""

    verdict: str
    event_id: int | None
    finding: Finding
    what: str = ""
    """Names it alike in every history, if it is of a kind that can be accepted."""
    fields: list[str] = field(default_factory=list)
    """Where inside the values they differ."""
    digest: str = ""
    """Of the value on replay."""
    times: int = 1
    accepted: bool = False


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
    """That of the first problem that is not accepted."""
    notes: list[str] = field(default_factory=list)
    run_id: str | None = None
    pinned_to: str | None = None
    """A build other than the one that is replayed against."""
    problems: list[Problem] = field(default_factory=list)

    @property
    def open_problems(self) -> list[Problem]:
        return [problem for problem in self.problems if not problem.accepted]

    @property
    def name(self) -> str:
        return f"{self.file} #{self.index}" if self.index else self.file

    def fails(self, strict: bool) -> bool:
        return fails(self.verdict, strict)

    def unreadable(self, cause: str) -> "Verdict":
        fix = "Export it again: `temporal workflow show --workflow-id ID --output json`."
        self.problems = [Problem("unreadable", None, Finding("unreadable", cause, fix))]
        return self


def fails(verdict: str, strict: bool) -> bool:
    return verdict not in ("ok", "pinned") and (strict or verdict != "drift")


@dataclass
class Reach:
    """What one history touched."""

    is_open: bool = False
    ran: bool = False
    handlers: list[str] = field(default_factory=list)
    old_branches: list[str] = field(default_factory=list)
    markers: list[str] = field(default_factory=list)
    """The patches that it recorded before they were deprecated."""
    lines: list[Place] = field(default_factory=list)
    """Those that its process had not run before."""


@dataclass
class WorkflowCode:
    name: str | None
    handlers: list[str]
    lines: list[Place]


@dataclass
class PatchCall:
    id: str | None
    deprecated: bool
    place: Place
    workflows: list[str]
    """The types whose class it is in. Any could reach one that is in none."""


@dataclass
class Inventory:
    """The code that a process has loaded, and the versions that it runs on."""

    python: str = ""
    temporalio: str = ""
    files: list[str] = field(default_factory=list)
    """The project's own."""
    workflows: list[WorkflowCode] = field(default_factory=list)
    patches: list[PatchCall] = field(default_factory=list)
    lines_run: list[Place] = field(default_factory=list)
    """By importing it."""


@dataclass(frozen=True)
class Report:
    """What a replaying process tells the command."""

    kind: Literal[
        "loading", "refused", "ready", "began", "progress", "verdict", "done", "spent", "failed"
    ]
    """A process is spent when it could not undo what a history changed."""
    text: str = ""
    code: Inventory | None = None
    verdict: Verdict | None = None
    reach: Reach | None = None
