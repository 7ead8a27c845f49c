"""What a student is told by any autograder."""

import json
from pathlib import Path

from rich.console import Console

from durable_labs.model.result import CheckResult, LabResult, Result
from durable_labs.report.junit import to_junit
from durable_labs.report.terminal import TerminalReport
from durable_labs.report.text import finding_lines, output_lines

_OUTPUT_LINES = 12


def feedback(lab: LabResult, check: CheckResult) -> str:
    if lab.status == "not_started":
        return f"Lab {lab.id} is missing, or is still as it was handed out."
    if check.status == "blocked":
        return "Blocked by an earlier failure in this lab."
    if not check.finding:
        return ""
    printed = [f"| {line}" for line in output_lines(check.output, _OUTPUT_LINES)]
    lines = finding_lines(check.finding)
    return "\n".join([*lines, "", "Your code printed:", *printed] if printed else lines)


def log_report(result: Result, notice: str) -> None:
    report = TerminalReport(Console(width=100), single=False)
    for lab in result.labs:
        report.lab_done(lab)
    report.end(result)
    if notice:
        print(notice, flush=True)


def save_reports(result: Result) -> None:
    save("labs-result.json", json.dumps(result.as_report(), indent=2))
    save("labs-junit.xml", to_junit(result))


def save(name: str, text: str) -> None:
    """Write a file in the student's checkout, where they may have committed a link of its name."""
    Path(name).unlink(missing_ok=True)
    Path(name).write_text(text, "utf-8")
