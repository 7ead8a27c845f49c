"""The `lab` fixture, proved by graders that use it on right code."""

import pytest
from kit import ROOT, grade

from durable_labs.course import Course

pytestmark = pytest.mark.slow

PROBES = Course(ROOT / "tests" / "course")


@pytest.mark.parametrize("lab", PROBES.labs, ids=lambda lab: lab.stem)
def test_every_probe_passes(lab):
    [result] = grade(lab.id, "--fresh", cwd=PROBES.root)["labs"]
    assert [check for check in result["checks"] if check["status"] != "passed"] == []
    assert result["score"] == len(lab.checks)
