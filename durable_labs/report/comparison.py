"""A learner's answer beside the solution, or interleaved with it where there is no room."""

from difflib import SequenceMatcher
from itertools import zip_longest

from rich.console import Console
from rich.table import Table
from rich.text import Text

from durable_labs.report.terminal import say
from durable_labs.text import printable

_SIDE_BY_SIDE = 140
_YOURS, _OURS = "cyan", "green"

Block = tuple[list[str], list[str]]


def print_comparison(yours: str, solution: str, console: Console) -> None:
    left, right = (printable(text).expandtabs(4).splitlines() for text in (yours, solution))
    opcodes = SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
    blocks = [(left[a:b], right[c:d]) for _, a, b, c, d in opcodes]
    if left == right:
        say(console, "Your answer is the same as the solution, line for line.")
    elif console.width >= _SIDE_BY_SIDE:
        _side_by_side(blocks, console)
    else:
        _interleaved(blocks, console)


def _side_by_side(blocks: list[Block], console: Console) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in ("Yours", "", "The solution"):
        table.add_column(heading, overflow="fold")
    for yours, ours in blocks:
        for left, right in zip_longest(yours, ours, fillvalue=""):
            if yours == ours:
                table.add_row(Text(left), " ", Text(right))
            else:
                table.add_row(Text(left, _YOURS), "|", Text(right, _OURS))
    console.print(table)


def _interleaved(blocks: list[Block], console: Console) -> None:
    say(console, "< only in yours", _YOURS)
    say(console, "> only in the solution\n", _OURS)
    for yours, ours in blocks:
        sides = [(" ", yours, "")] if yours == ours else [("<", yours, _YOURS), (">", ours, _OURS)]
        for mark, lines, style in sides:
            for line in lines:
                say(console, f"{mark} {line}", style)
