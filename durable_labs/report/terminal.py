"""The report in a terminal, written as the checks finish."""

import os
import sys

from rich.console import Console
from rich.text import Text

from durable_labs.model.result import CheckResult, LabResult, Result
from durable_labs.report.text import CHECK_MARKS, finding_lines, output_lines
from durable_labs.text import printable

COLOURS = {"passed": "green", "failed": "red", "error": "yellow"}
_OUTPUT_LINES = 12


def say(console: Console, text: str, style: str = "") -> None:
    console.print(Text(printable(text.rstrip()), style), soft_wrap=True)


def command(name: str, lab_id: str | None = None) -> str:
    """A command as its reader would type it: those who use make may have no `labs` on PATH."""
    if os.environ.get("LABS_VIA_MAKE"):
        return f"make {name} LAB={lab_id}" if lab_id else f"make {name}"
    return f"labs {name} {lab_id}" if lab_id else f"labs {name}"


def where_to_work(file: str) -> list[str]:
    return [f"  read  {file.removesuffix('.py')}.md", f"  edit  {file}"]


class TerminalReport:
    """One line for each lab, and every check of the labs that need attention.

    A `brief` report explains only the first failure, so that it stays on the screen.
    What the code printed is shown under failing checks, cut short, or with `prints` under all.
    """

    def __init__(
        self, console: Console, single: bool, brief: bool = False, prints: bool = False
    ) -> None:
        self._console = console
        self._single = single
        self._brief = brief
        self._prints = prints
        self._width = max(40, min(console.width, 100))
        self._outputs: set[str] = set()
        self._explained = False

    def begin(self, lab_id: str, title: str) -> None:
        if self._single:
            self._line(f"{lab_id}  {title}", "bold")

    def check_done(self, check: CheckResult) -> None:
        if self._single:
            self._check(check)

    def lab_done(self, lab: LabResult) -> None:
        if self._single:
            return
        self.lab_row(lab)
        if lab.status in ("failed", "error") or (self._prints and lab.status == "passed"):
            for check in lab.checks:
                self._check(check)

    def lab_row(self, lab: LabResult, margin: str = "", graded: bool = True) -> None:
        mark, colour = CHECK_MARKS[lab.status], COLOURS.get(lab.status, "dim")
        points = "not started" if lab.status == "not_started" else f"{lab.score} / {lab.max_score}"
        if not graded:
            mark, colour, points = "?", "yellow", "not graded"
        self._row(f"{margin}{mark} {lab.id}  {lab.title}", points, colour)

    def total(self, result: Result) -> None:
        passed = sum(lab.status == "passed" for lab in result.labs)
        total = f"{result.score} / {result.max_score} points"
        if not self._single:
            done = 20 * passed // len(result.labs)
            total = f"{'█' * done}{'░' * (20 - done)}  {passed} of {len(result.labs)} labs, {total}"
        self._line("")
        self._line(total, "bold green" if result.exit_code == 0 else "bold")

    def note(self, text: str) -> None:
        say(self._console, text, "dim")

    def end(self, result: Result, following: str | None = None, commands: bool = True) -> None:
        """The total and the next step. `following` is the lab after those graded."""
        self.total(result)
        for line in _next_step(result, following, commands):
            self._line(line)

    def _check(self, check: CheckResult) -> None:
        mark, colour = CHECK_MARKS[check.status], COLOURS.get(check.status, "dim")
        points = "blocked" if check.status == "blocked" else f"{check.score} / {check.max_score}"
        self._row(f"  {mark} {check.name}", points, colour)
        if self._brief and self._explained:
            return
        if check.finding:
            self._explained = True
            self._line("")
            for index, line in enumerate(finding_lines(check.finding, self._width - 4)):
                self._line(f"    {line}", "cyan" if index == 0 and check.finding.file else "")
            self._line("")
        if check.output and self._prints:
            self._output(check.output, sys.maxsize)
        elif check.output and check.status != "passed" and check.output not in self._outputs:
            self._outputs.add(check.output)
            self._output(check.output, _OUTPUT_LINES)

    def _output(self, output: str, limit: int) -> None:
        self._line("    Your code printed:", "dim")
        for line in output_lines(output, limit):
            self._line(f"    | {line}", "dim")

    def _row(self, left: str, right: str, style: str) -> None:
        self._line(f"{left:<{min(self._width, 80) - len(right) - 2}} {right}", style)

    def _line(self, text: str, style: str = "") -> None:
        say(self._console, text, style)


def _next_step(result: Result, following: str | None, commands: bool) -> list[str]:
    lab = next((lab for lab in result.labs if lab.status != "passed"), None)
    if lab is None:
        return [f"Next: {command('grade', following)}"] if following else []
    if lab.status == "error":
        return [
            f"The kit failed on lab {lab.id}. That is not your code's fault.",
            f"Grade it again, or run `{command('doctor')}`.",
        ]
    if lab.status == "failed" and lab.first_failure:
        task = f"Next: task {lab.first_failure.task} in {lab.file}"
        return [task, f"Stuck? {command('hint', lab.id)}"] if commands else [task]
    begin = [f"Begin lab {lab.id}:", *where_to_work(lab.file)]
    return [*begin, f"  run   {command('grade', lab.id)}"] if commands else begin
