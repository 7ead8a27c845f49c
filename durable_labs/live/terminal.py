"""What live commands print. Answers go to standard output, and all else to standard error."""

import shlex

from rich.console import Console

from durable_labs.report.terminal import say


def print_answer(*lines: str, style: str = "") -> None:
    say(Console(), "\n".join(lines), style)


def note(*lines: str, style: str = "") -> None:
    say(Console(stderr=True), "\n".join(lines), style)


def show_command(*words: str) -> None:
    """The command that does the same with the real tool."""
    note(f"$ {shlex.join(words)}", style="dim")
