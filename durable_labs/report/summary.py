"""A history in a terminal: its summary, or its events one by one."""

import textwrap
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.segment import Segment, Segments
from temporalio.api.history.v1 import HistoryEvent

from durable_labs.history.listing import show_fields, type_name
from durable_labs.history.summary import Summary
from durable_labs.report.text import STEP_MARKS
from durable_labs.text import printable

Paragraph = tuple[str, str, str]
"""A margin, a text that wraps beside it, and a style."""

_STYLES = {"good": "green", "bad": "red", "open": "yellow", "plain": "default"}
_HEADING = "  event    after   "
_MARKED = "bold reverse"


def print_summary(summary: Summary, console: Console) -> None:
    _print(console, _summary(summary))


def print_events(summary: Summary, console: Console, keep: Callable[[HistoryEvent], bool]) -> None:
    _print(console, _events(summary, keep))


def print_notes(summary: Summary, console: Console) -> None:
    _print(console, _notes(summary))


def _notes(summary: Summary) -> Iterator[Paragraph]:
    return (("Note: ", note, "yellow") for note in summary.history.notes)


def _summary(summary: Summary) -> Iterator[Paragraph]:
    yield from _head(summary, "step")
    for passage in summary.passages:
        if passage.folded:
            yield " " * len(_HEADING), f"{passage.summary}. --all shows them.", "dim"
            continue
        for row in passage.rows:
            marked = row.holds(summary.mark)
            style = _MARKED if marked else "none" if row.tone == "good" else _STYLES[row.tone]
            yield _margin(summary, row.events[0], marked, STEP_MARKS[row.tone]), str(row), style
            for remark in row.remarks:
                yield " " * (len(_HEADING) + 2), remark, "dim"
    yield "", "", "none"
    yield "", summary.standing[0], f"bold {_STYLES[summary.tone]}"
    for line in summary.standing[1:]:
        yield "  ", line.strip(), "none"


def _events(summary: Summary, keep: Callable[[HistoryEvent], bool]) -> Iterator[Paragraph]:
    yield from _head(summary, "type")
    events = list(filter(keep, summary.history.events))
    for event in events:
        marked = event.event_id == summary.mark
        yield _margin(summary, event, marked, " "), type_name(event), _MARKED if marked else "bold"
        for name, value in show_fields(event, summary.limit):
            yield " " * (len(_HEADING) + 2), f"{name}: {value}", "none"
    if len(events) < len(summary.history.events):
        yield "", "", "none"
        yield "", f"{len(events):,} of {len(summary.history.events):,} events match.", "dim"


def _head(summary: Summary, column: str) -> Iterator[Paragraph]:
    yield "", f"{summary.history.workflow.name}: {summary.status}", "bold"
    yield "", ", ".join(summary.facts), "dim"
    yield from _notes(summary)
    yield "", "", "none"
    yield _HEADING, column, "dim"


def _margin(summary: Summary, event: HistoryEvent, marked: bool, sign: str) -> str:
    return f"{'→' if marked else ' '}{event.event_id:>6} {summary.after(event):>8} {sign} "


def _print(console: Console, paragraphs: Iterator[Paragraph]) -> None:
    width, segments = max(console.width, 50), []
    for margin, text, style in paragraphs:
        for index, line in enumerate(_wrap(printable(text), width - len(margin))):
            left = " " * len(margin) if index else margin
            segments += [Segment(left + line, console.get_style(style)), Segment.line()]
    console.print(Segments(segments), crop=False)


def _wrap(text: str, width: int) -> list[str]:
    text = text.replace("\n", "\\n").replace("\t", "\\t")
    # Wrapping is slow on a huge value, and such a value is better copied in one piece.
    if len(text) <= width or len(text) > 2000:
        return [text]
    return textwrap.wrap(text, width, break_on_hyphens=False, subsequent_indent="  ")
