import os
import sys

import pytest
from kit import answer, grade

SAY = ("TIMEOUT =", "import os\nprint('cores', len(os.sched_getaffinity(0)))\nTIMEOUT =")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process choose its cores")
@pytest.mark.parametrize(("labs", "crowded"), [("101", False), ("101-103", True)])
def test_hosts_keep_to_one_core_only_while_every_core_has_a_judge(tmp_path, labs, crowded):
    for lab in ("101", "102", "103"):
        answer(tmp_path, lab)
    answer(tmp_path, "101", SAY)
    every = os.sched_getaffinity(0)
    two = sorted(every)[:2]
    os.sched_setaffinity(0, two)
    try:
        result = grade(labs, "--from", tmp_path)
    finally:
        os.sched_setaffinity(0, every)

    assert f"cores {1 if crowded else len(two)}\n" in result["labs"][0]["checks"][0]["output"]
