"""What a student is told about one check, as plain text."""

from durable_labs.model.result import CheckResult, LabResult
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
