"""Advice that fits a project, where the standing explanations speak of a lab."""

import re
from dataclasses import replace

from durable_labs.model.finding import Finding

_OF_THE_COURSE = re.compile(r"\b(lesson|grader|labs?|stub|TODO|durable_labs)\b")
_GENERAL_FIX = "Make the code handle what this history holds."
_CONVERTER = "Name the workers' data converter or codec: --data-converter or --codec module:name."
_SANDBOX = (
    "If your workers pass this module through the sandbox, give --passthrough MODULE; "
    "if they run without it, --unsandboxed."
)


def for_a_project(finding: Finding) -> Finding:
    happened, *rest = finding.message.split("\n")
    if rest and not rest[-1].startswith((" ", "✗")) and _OF_THE_COURSE.search(rest[-1]):
        rest.pop()
    fix = finding.fix
    if _OF_THE_COURSE.search(fix):
        fix = _GENERAL_FIX
    if "Unknown payload encoding" in happened:
        fix = _CONVERTER
    elif "Failed decoding arguments" in happened:
        fix = (
            "Keep the types able to read what was recorded, and give new fields defaults. "
            "If your workers have a data converter, name it with --data-converter."
        )
    elif re.search("not JSON serializable|has no known converter", happened):
        fix = f"{fix} If your workers have a data converter, name it with --data-converter."
    elif re.search("Cannot access|RestrictedWorkflowAccess", happened):
        fix = f"{fix} {_SANDBOX}"
    return replace(finding, message="\n".join([happened, *rest]), fix=fix)
