"""What live commands print. Answers go to standard output, and all else to standard error."""

import shlex

from rich.console import Console
from rich.text import Text

from durable_labs.text import printable


def say(*lines: str, style: str = "", stderr: bool = False) -> None:
    Console(stderr=stderr).print(Text(printable("\n".join(lines)), style), soft_wrap=True)


def note(*lines: str) -> None:
    say(*lines, stderr=True)


def show_command(*words: str) -> None:
    """The command that does the same with the real tool."""
    say(f"$ {shlex.join(words)}", style="dim", stderr=True)
