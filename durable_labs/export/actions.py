"""A result as a log, annotations and a job summary on GitHub Actions."""

import os
import re
import secrets
from pathlib import Path

from durable_labs.export.feedback import feedback, log_report, save_reports
from durable_labs.model.result import CheckResult, LabResult, Result
from durable_labs.report.text import CHECK_MARKS
from durable_labs.text import printable

_MAX_ANNOTATIONS = 10
_MAX_SUMMARY = 1_000_000
_CUT = "\nSome findings did not fit here. The log has them all.\n"


def publish(result: Result, notice: str) -> int:
    log(result, notice)
    save_reports(result)
    # GitHub shows ten, so each lab's first failure comes before any lab's second.
    failures = [
        (rank, lab, check)
        for lab in result.labs
        for rank, check in enumerate(it for it in lab.checks if it.finding)
    ]
    for _, lab, check in sorted(failures, key=lambda it: it[0])[:_MAX_ANNOTATIONS]:
        print(_annotation(lab, check))
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(summary(result, notice, _MAX_SUMMARY))
    return result.exit_code


def log(result: Result, notice: str) -> None:
    """The usual report, fenced so that the runner takes none of a learner's text as a command."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    log_report(result, notice)
    print(f"::{token}::", flush=True)


def summary(result: Result, notice: str, limit: int) -> str:
    """At most `limit` bytes of Markdown."""
    text = f"## {result.score} / {result.max_score} points\n\n| | Lab | Points |\n|---|---|--:|\n"
    for lab in result.labs:
        title = lab.title.replace("|", "\\|")
        text += (
            f"| {CHECK_MARKS[lab.status]} | {lab.id} {title} | {lab.score} / {lab.max_score} |\n"
        )
    text += f"\nTo get this grade yourself: `labs grade --seed {result.seed}`\n"
    if notice:
        text += f"\n{notice}\n"
    room, is_cut = limit - len((text + _CUT).encode()), False
    for lab in result.labs:
        for check in (it for it in lab.checks if it.finding):
            said = feedback(lab, check)
            fence = "```" + max(re.findall("`+", said), default="")
            section = f"\n### {lab.id}: {check.name}\n\n{fence}text\n{said}\n{fence}\n"
            if (size := len(section.encode())) <= room:
                text, room = text + section, room - size
            else:
                is_cut = True
    return text + _CUT if is_cut else text


def _annotation(lab: LabResult, check: CheckResult) -> str:
    assert check.finding
    line = check.finding.line if check.finding.file == lab.file else None
    properties = {"file": lab.file, "line": line, "title": f"{lab.id}: {check.name}"}
    listed = ",".join(f"{k}={_escaped(str(v), ':,')}" for k, v in properties.items() if v)
    return f"::error {listed}::{_escaped(feedback(lab, check))}"


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda match: f"%{ord(match[0]):02X}", printable(text))
