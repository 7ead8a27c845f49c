"""A result as Classroom 50's result.json, with the feedback as the release's text."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

from durable_labs.export.actions import log, summary
from durable_labs.model.result import Result


def publish(result: Result) -> int:
    """Any status but 0 tells Classroom 50 that there is no grade."""
    log(result)
    if result.exit_code == 3:
        return 3
    tests = [
        {
            "test-name": f"{lab.id}: {check.name}",
            "passed": check.status == "passed",
            "score": check.score,
            "max-score": check.max_score,
        }
        for lab in result.labs
        for check in lab.checks
    ]
    data = {
        "schema": "classroom50/result/v1",
        "classroom": os.environ["CLASSROOM"],
        "assignment": os.environ["ASSIGNMENT"],
        "submission": os.environ["SUBMISSION_TAG"],
        "commit": os.environ["COMMIT_URL"],
        "release": os.environ["RELEASE_URL"],
        "review": os.environ.get("REVIEW_URL") or os.environ["COMMIT_URL"],
        "datetime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "score": result.score,
        "max-score": result.max_score,
        "tests": tests,
    }
    for name, text in {"result.json": json.dumps(data), "release-body.md": summary(result)}.items():
        Path(name).unlink(missing_ok=True)  # The student may have committed a link of this name.
        Path(name).write_text(text, "utf-8")
    return 0
