"""A result as Gradescope's results.json."""

import json
from pathlib import Path

from durable_labs.export.feedback import feedback
from durable_labs.model.result import Result

_RESULTS = Path("/autograder/results/results.json")


def publish(result: Result) -> int:
    output = f"To get this grade yourself: labs grade --seed {result.seed}"
    if faulty := ", ".join(lab.id for lab in result.labs if lab.status == "error"):
        output = f"This grade is not final: the grader failed on {faulty}. Tell your instructor."
    tests = [
        {
            "name": f"{lab.title}: {check.name}",
            "number": f"{lab.id}.{number}",
            "score": check.score,
            "max_score": check.max_score,
            "status": "passed" if check.status == "passed" else "failed",
            "output": feedback(lab, check),
            "output_format": "text",
            "visibility": "visible",
        }
        for lab in result.labs
        for number, check in enumerate(lab.checks, 1)
    ]
    top = {"score": result.score, "output": output, "output_format": "text"}
    _RESULTS.write_text(json.dumps(top | {"visibility": "visible", "tests": tests}, indent=1))
    return 0
