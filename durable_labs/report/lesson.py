"""A lesson's Markdown in a terminal."""

import os
import re
from typing import ClassVar

import click
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Heading, Markdown, MarkdownElement, TableElement
from rich.padding import Padding
from rich.text import Text
from rich.theme import Theme

from durable_labs.text import printable

# Only the terminal's own colours, which suit a light background too.
_THEME = Theme({"markdown.code": "cyan", "markdown.h1": "bold", "markdown.h2": "bold magenta"})
_DIAGRAM = re.compile(r"(?ms)^```mermaid\n.*?^```$")
_DIAGRAM_NOTE = "*(A diagram goes here. A Markdown preview of the lesson's file draws it.)*"


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text
        if self.tag in ("h1", "h2"):
            yield ("=" if self.tag == "h1" else "-") * min(len(self.text), options.max_width)


class _Table(TableElement):
    """A table too wide for the terminal becomes a list, as Rich would cut the names in it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        assert self.header and self.header.row and self.body
        heads = [cell.content for cell in self.header.row.cells]
        rows = [[cell.content for cell in row.cells] for row in self.body.rows]
        width = sum(max(map(len, column)) + 2 for column in zip(heads, *rows, strict=True))
        if width < options.max_width:
            yield from super().__rich_console__(console, options)
            return
        for row in rows:
            for index, (head, cell) in enumerate(zip(heads, row, strict=True)):
                line = Text.assemble((f"{head}: " if head else "", "dim"), cell)
                if cell:
                    yield Padding(line, (0, 0, 0, 4 if index else 0))


class _Lesson(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "heading_open": _Heading,
        "table_open": _Table,
    }


def render(markdown: str, console: Console) -> str:
    """The text to write to this console, at most 100 columns wide."""
    text = _DIAGRAM.sub(_DIAGRAM_NOTE, printable(markdown))
    lesson = _Lesson(text, code_theme="ansi_dark", hyperlinks=False)
    if console.no_color or not console.color_system:
        for token in (child for block in lesson.parsed for child in block.children or ()):
            if token.type == "code_inline":
                token.content = f"`{token.content}`"
    with console.use_theme(_THEME), console.capture() as capture:
        console.print(lesson, width=min(console.width, 100))
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m) +$", "", capture.get()))


def page(markdown: str, console: Console) -> None:
    """Show it in the user's pager, where it is too long for the screen."""
    text = render(markdown, console)
    if console.is_terminal and text.count("\n") >= console.height:
        os.environ["LESS"] = f"-R {os.environ.get('LESS', '')}"  # Or less spells colours out.
        click.echo_via_pager(text, color=True)
    else:
        console.file.write(text)
