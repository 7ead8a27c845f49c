"""Verdicts for people, for programs and for CI."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from rich.console import Console
from rich.text import Text

from durable_labs.files import show_path
from durable_labs.replay.batch import Batch
from durable_labs.replay.model import VERDICTS, Verdict, fails
from durable_labs.replay.patches import describe_patch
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

    def end(self, batch: Batch) -> None:
        verdicts = batch.verdicts
        for label, count in self._held_back.items():
            self._line(f"{label}  and {count:,} more like these; --json lists them all", "dim")
        if self._seen:
            self._line("")
        for problem, size, examples, types in verdicts.groups():
            mark, colour = ("✗", "red") if fails(problem.verdict, self._strict) else ("~", "yellow")
            which = f"{histories(size)} of {shorten(', '.join(types), 200)}"
            self._line(f"{mark} {_words(problem.verdict)}: {which}", f"bold {colour}")
            for index, verdict in enumerate(examples):
                below = "  (shown below)" if size > 1 and not index else ""
                self._line(f"    {verdict.name}{below}", "dim")
            if size > len(examples):
                self._line(f"    and {size - len(examples):,} more", "dim")
            self._line("")
            width = max(40, min(self._console.width, 100)) - 4
            for index, line in enumerate(finding_lines(problem.finding, width)):
                self._line(f"    {line}", "cyan" if index == 0 and problem.finding.file else "")
            if problem.times > 1:
                self._line(f"    It differs {problem.times:,} times in this history.")
            self._line("")
        gaps = list(_gaps(batch))
        for line in gaps:
            self._line(line, "yellow")
        for line in _remarks(batch):
            self._line(line)
        code, python = batch.code, show_path(batch.setup.python)
        self._line(f"temporalio {code.temporalio} on Python {code.python}, in {python}", "dim")
        counts = verdicts.counts
        tally = ", ".join(f"{counts[name]:,} {_words(name)}" for name in VERDICTS if counts[name])
        is_clean = counts["ok"] == counts.total() and not gaps
        tally = f"{histories(counts.total())}: {tally or 'nothing was checked'}"
        self._line(tally, "bold green" if is_clean else "bold")

    def _name(self, label: str, verdict: Verdict, text: str, style: str) -> None:
        kind = re.sub(r"[\d, ]+", "", text)[:30]
        self._seen[kind] += 1
        if self._seen[kind] > _LINES_OF_A_KIND:
            self._held_back[label] += 1
        else:
            self._line(f"{label}  {verdict.name}: {text}", style)

    def _line(self, text: str, style: str = "") -> None:
        text = printable(text.rstrip()).replace("\n", "\\n")
        # GitHub would take these for commands to its runner.
        text = re.sub(r"^(\s*):(?=:)", r"\1: ", text).replace("##[", "## [")
        self._console.print(Text(text, style), soft_wrap=True)


def histories(count: int) -> str:
    return f"{count:,} {'history' if count == 1 else 'histories'}"


def as_json(batch: Batch) -> Iterator[str]:
    code = batch.code
    head = {
        "format": 1,
        "python": {"path": batch.setup.python, "version": code.python},
        "temporalio": code.temporalio,
        "coverage": batch.coverage.as_json(code),
        "patches": batch.patches.report(code),
    }
    yield json.dumps(head, default=vars).removesuffix("}") + ', "histories": ['
    for index, verdict in enumerate(batch.verdicts):
        yield f"{',' if index else ''}\n  {json.dumps(verdict, default=vars)}"
    yield "\n]}\n"


def as_annotations(batch: Batch, repository: Path) -> Iterator[str]:
    """GitHub's workflow commands, one for each cause."""
    for problem, size, examples, _ in batch.verdicts.groups():
        finding = problem.finding
        properties = {"title": f"{_words(problem.verdict)}: {histories(size)}"}
        if finding.file and finding.line:
            file = os.path.relpath(finding.file, repository)
            properties = {"file": file, "line": str(finding.line)} | properties
        level = "error" if fails(problem.verdict, batch.strict) else "warning"
        text = f"{finding.message}\nTry: {finding.fix}\nSeen in {examples[0].name}"
        yield _annotation(level, properties, text)
    if unreadable := batch.verdicts.counts["unreadable"]:
        yield _annotation("error", {"title": "unreadable"}, f"{histories(unreadable)} unreadable")
    if gaps := list(_gaps(batch)):
        level = "error" if batch.lacks_coverage else "warning"
        yield _annotation(level, {"title": "replay coverage"}, "\n".join(gaps))


def _annotation(level: str, properties: dict[str, str], text: str) -> str:
    def escape(text: str, characters: str) -> str:
        return re.sub(f"[{characters}]", lambda it: f"%{ord(it[0]):02X}", printable(text))

    listed = ",".join(key + "=" + escape(value, "%\n:,") for key, value in properties.items())
    return f"::{level} {listed}::" + escape(text, "%\n")


def _gaps(batch: Batch) -> Iterator[str]:
    """What a pass says nothing of."""
    coverage, code = batch.coverage, batch.code
    if coverage.idle:
        yield f"{histories(coverage.idle)} ran no code, for no worker had taken a task."
    if types := coverage.missed_types(code):
        yield f"No history reached these workflows: {_some(types)}"
    if handlers := coverage.missed_handlers(code):
        yield f"No history reached these handlers: {_some(handlers)}"
    if coverage.with_lines and (missed := coverage.missed_lines(code)):
        needed = f", and {batch.min_coverage:g}% is required" if batch.lacks_coverage else ""
        yield f"{int(coverage.percent(code))}% of the workflows' lines ran{needed}. These did not:"
        yield from (f"  {file}: {_ranges(lines)}" for file, lines in missed.items())


def _remarks(batch: Batch) -> Iterator[str]:
    if batch.coverage.with_lines and not batch.coverage.missed_lines(batch.code):
        yield "Every line of the workflows ran."
    yield from map(describe_patch, batch.patches.report(batch.code))
    if batch.with_accepted:
        yield f"Accepted differences occur in {histories(batch.with_accepted)}."
    if unused := [f"{entry.what} in {entry.workflow}" for entry in batch.accepted.unused]:
        yield f"Accepted, but in none of these histories: {_some(unused)}"


def _some(names: list[str]) -> str:
    rest = len(names) - _LINES_OF_A_KIND
    return ", ".join(names[:_LINES_OF_A_KIND]) + (f", and {rest:,} more" if rest > 0 else "")


def _ranges(lines: list[int]) -> str:
    runs = groupby(enumerate(lines), key=lambda pair: pair[1] - pair[0])
    spans = [[line for _, line in run] for _, run in runs]
    return ", ".join(f"{it[0]}-{it[-1]}" if len(it) > 1 else str(it[0]) for it in spans)


def as_junit(verdicts: Verdicts, strict: bool) -> Iterator[str]:
    return junit_lines({"replay": lambda: (_case(verdict, strict) for verdict in verdicts)})


def _case(verdict: Verdict, strict: bool) -> Case:
    problem, output = None, list(verdict.notes)
    lines = [line for it in verdict.open_problems for line in finding_lines(it.finding)]
    if verdict.fails(strict):
        at = f" at event {verdict.event_id}" if verdict.event_id else ""
        problem = Problem(
            "error" if verdict.verdict == "unreadable" else "failure",
            _words(verdict.verdict) + at,
            verdict.verdict,
            "\n".join(lines),
        )
    else:
        output += lines
    return Case(verdict.workflow_type or "replay", verdict.name, problem, "\n".join(output))


def _words(verdict: str) -> str:
    return verdict.replace("_", " ")
