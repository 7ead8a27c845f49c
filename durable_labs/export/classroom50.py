"""A result as Classroom 50's result.json, with the feedback as the release's text."""

import json
import os
from datetime import UTC, datetime

from durable_labs.export.actions import log, summary
from durable_labs.export.feedback import save
from durable_labs.model.result import Result

# GitHub refuses a release whose text is over 125,000 characters. Classroom 50 may add to ours.
_MAX_RELEASE_TEXT = 120_000


def publish(result: Result, notice: str) -> int:
    """Any status but 0 tells Classroom 50 that there is no grade."""
    log(result, notice)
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
    save("result.json", json.dumps(data))
    save("release-body.md", summary(result, notice, _MAX_RELEASE_TEXT))
    return 0
