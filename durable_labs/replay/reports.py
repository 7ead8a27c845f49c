"""Verdicts for people, for programs and for CI."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from durable_labs.replay.model import VERDICTS, Verdict
from durable_labs.replay.verdicts import Verdicts
from durable_labs.report.junit import Case, Problem, junit_lines
from durable_labs.report.text import finding_lines
from durable_labs.text import printable, shorten

_LINES_OF_A_KIND = 10


class Terminal:
    """Files that cannot be read are named at once. The rest is told by cause, at the end."""

    def __init__(self, console: Console, strict: bool) -> None:
        self._console, self._strict = console, strict
        self._seen: Counter[str] = Counter()
        self._held_back: Counter[str] = Counter()

    def add(self, verdict: Verdict) -> None:
        if verdict.verdict == "unreadable" and verdict.finding:
            self._name("✗ unreadable", verdict, verdict.finding.message, "red")
        else:
            for note in verdict.notes:
                self._name("! note", verdict, note, "yellow")

    def end(self, verdicts: Verdicts) -> None:
        for label, count in self._held_back.items():
            self._line(f"{label}  and {count:,} more like these; --json lists them all", "dim")
        if self._seen:
            self._line("")
        for size, examples, types in verdicts.groups():
            first = examples[0]
            mark, colour = ("✗", "red") if first.fails(self._strict) else ("~", "yellow")
            which = f"{histories(size)} of {shorten(', '.join(types), 200)}"
            self._line(f"{mark} {_words(first.verdict)}: {which}", f"bold {colour}")
            for index, verdict in enumerate(examples):
                below = "  (shown below)" if size > 1 and not index else ""
                self._line(f"    {verdict.name}{below}", "dim")
            if size > len(examples):
                self._line(f"    and {size - len(examples):,} more", "dim")
            self._line("")
            if finding := first.finding:
                width = max(40, min(self._console.width, 100)) - 4
                for index, line in enumerate(finding_lines(finding, width)):
                    self._line(f"    {line}", "cyan" if index == 0 and finding.file else "")
                self._line("")
        counts = verdicts.counts
        tally = ", ".join(f"{counts[name]:,} {_words(name)}" for name in VERDICTS if counts[name])
        is_clean = counts["ok"] == counts.total()
        self._line(f"{histories(counts.total())}: {tally}", "bold green" if is_clean else "bold")

    def _name(self, label: str, verdict: Verdict, text: str, style: str) -> None:
        kind = re.sub(r"[\d, ]+", "", text)[:30]
        self._seen[kind] += 1
        if self._seen[kind] > _LINES_OF_A_KIND:
            self._held_back[label] += 1
        else:
            self._line(f"{label}  {verdict.name}: {text}", style)

    def _line(self, text: str, style: str = "") -> None:
        text = printable(text.rstrip()).replace("\n", "\\n")
        self._console.print(Text(text, style), soft_wrap=True)


def histories(count: int) -> str:
    return f"{count:,} {'history' if count == 1 else 'histories'}"


def as_json(verdicts: Verdicts) -> Iterator[str]:
    yield '{"format": 1, "histories": ['
    for index, verdict in enumerate(verdicts):
        yield f"{',' if index else ''}\n  {json.dumps(verdict, default=vars)}"
    yield "\n]}\n"


def as_junit(verdicts: Verdicts, strict: bool) -> Iterator[str]:
    return junit_lines({"replay": lambda: (_case(verdict, strict) for verdict in verdicts)})


def _case(verdict: Verdict, strict: bool) -> Case:
    problem, output = None, list(verdict.notes)
    if verdict.finding and verdict.fails(strict):
        at = f" at event {verdict.event_id}" if verdict.event_id else ""
        problem = Problem(
            "error" if verdict.verdict == "unreadable" else "failure",
            _words(verdict.verdict) + at,
            verdict.verdict,
            "\n".join(finding_lines(verdict.finding)),
        )
    elif verdict.finding:
        output += finding_lines(verdict.finding)
    return Case(verdict.workflow_type or "replay", verdict.name, problem, "\n".join(output))


def _words(verdict: str) -> str:
    return verdict.replace("_", " ")
