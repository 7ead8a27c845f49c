"""A result as Gradescope's results.json."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from durable_labs.course import LabSpec
from durable_labs.course.exam import hidden_notice
from durable_labs.export.feedback import feedback
from durable_labs.model.result import Result

_RESULTS = Path("/autograder/results/results.json")


def publish(result: Result, labs: Sequence[LabSpec]) -> int:
    _RESULTS.write_text(json.dumps(results(result, labs), indent=1))
    return 0


def results(result: Result, labs: Sequence[LabSpec]) -> dict[str, Any]:
    """While any test is hidden, Gradescope hides the total too."""
    output = f"To get this grade yourself: labs grade --seed {result.seed}"
    if notice := hidden_notice(labs):
        output += f"\n{notice} They are shown once the marks are published."
    if faulty := ", ".join(lab.id for lab in result.labs if lab.status == "error"):
        output = f"This grade is not final: the grader failed on {faulty}. Tell your instructor."
    hidden = {(lab.id, check.name) for lab in labs for check in lab.checks if check.hidden}
    tests = [
        {
            "name": f"{lab.title}: {check.name}",
            "number": f"{lab.id}.{number}",
            "score": check.score,
            "max_score": check.max_score,
            "status": "passed" if check.status == "passed" else "failed",
            "output": feedback(lab, check),
            "output_format": "text",
            "visibility": "after_published" if (lab.id, check.name) in hidden else "visible",
        }
        for lab in result.labs
        for number, check in enumerate(lab.checks, 1)
    ]
    top = {"score": result.score, "output": output, "output_format": "text"}
    return top | {"visibility": "visible", "stdout_visibility": "hidden", "tests": tests}
