"""Findings as plain text, the same in every report."""

import shlex
import textwrap

from durable_labs.model.finding import Finding, Related
from durable_labs.text import printable, shorten

MAX_LINES = 15
_LEAST_MESSAGE = 7
CHECK_MARKS = {"passed": "✓", "failed": "✗", "blocked": "-", "not_started": "·", "error": "!"}
STEP_MARKS = {"good": "✓", "bad": "✗", "open": "…", "plain": "·"}


def finding_lines(finding: Finding, width: int = 76) -> list[str]:
    """Where, what happened, why, what to try and the saved run, in at most MAX_LINES lines."""
    where = []
    if finding.file:
        place = f"{finding.file}:{finding.line}" if finding.line else finding.file
        where.append(f"{place}  [{shorten(finding.code, 40)}]")
        if finding.source:
            where.append(f"  {shorten(finding.source, width - 2)}")
        where.append("")
    message = [line for text in finding.message.splitlines() for line in _wrap(text, width)]
    fix = _wrap(f"Try: {finding.fix}", width)[:4] + see_the_run(finding)
    related = [_related_line(finding, it, width) for it in finding.related]
    promise = _promise_lines(finding, width, 3)

    def room() -> int:
        return MAX_LINES - len(where) - len(related) - len(promise) - len(fix)

    if len(message) > room():
        where = where[:-1]  # The blank line goes before any words do.
    if len(message) > room():
        promise = _promise_lines(finding, width, max(len(promise) - len(message) + room(), 1))
    while related and room() < min(len(message), _LEAST_MESSAGE):
        related.pop()
    if len(message) > room():
        message[room() - 3 : -2] = ["…"]
    return [printable(line) for line in (*where, *message, *related, *promise, *fix)]


def _related_line(finding: Finding, related: Related, width: int) -> str:
    where = "Line " if related.file == finding.file else f"{related.file}:"
    return shorten(f"{where}{related.line}: {related.why}", width)


def _promise_lines(finding: Finding, width: int, most: int) -> list[str]:
    if not (promise := finding.promise):
        return []
    text = f"Promise {promise.number}: {promise.text}"
    return textwrap.wrap(text, width, max_lines=most, placeholder=" …", break_on_hyphens=False)


def see_the_run(finding: Finding) -> list[str]:
    """The line that says where the failing run was saved, if it was."""
    if not (run := finding.evidence) or not run.file:
        return []
    mark = f" --mark {run.event_id}" if run.event_id else ""
    return [f"See the run: labs history {shlex.quote(run.file)}{mark}"]


def output_lines(output: str, limit: int) -> list[str]:
    lines = output.splitlines()
    shown = [printable(line[:200]) for line in lines[:limit]]
    return [*shown, f"… and {len(lines) - limit} more lines"] if len(lines) > limit else shown


def _wrap(text: str, width: int) -> list[str]:
    # Indented lines are rows of a table.
    if text.startswith((" ", "✗")):
        return [text[: width * 2]]
    return textwrap.wrap(text[:2000], width, break_on_hyphens=False)
