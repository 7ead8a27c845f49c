"""Lab 305's reading of cron expressions."""

import runpy

import pytest
from kit import COURSE

is_every_minute = runpy.run_path(str(COURSE.one("305").grader.with_name("lab305_cron.py")))[
    "is_every_minute"
]

ANYWHERE = [
    *("* * * * *", "*/1 * * * *", "0-59 0-23 1-31 JAN-DEC SUN-SAT", "0/1 * * * *"),
    *("0-29,30-59 * * * *", "CRON_TZ=Asia/Tokyo * * * * *", "@every 1m", "TZ=UTC @every 60s"),
]
ONLY_IN_SCHEDULES = ["* * * * * *", "30 * * * * * *", "* * * * * # issues", "@every 1m/10s"]
ONLY_IN_WORKFLOWS = ["* * ? * *"]
NOWHERE = ["1 * * * *", "*/2 * * * *", "* * * * 1-5", "@hourly", "@every 1h", "* * * * * * *", "x"]


@pytest.mark.parametrize("cron", [*ANYWHERE, *ONLY_IN_SCHEDULES, *ONLY_IN_WORKFLOWS, *NOWHERE])
def test_every_documented_form_is_read(cron):
    assert is_every_minute(cron, in_schedule=False) == (cron in ANYWHERE + ONLY_IN_WORKFLOWS)
    assert is_every_minute(cron, in_schedule=True) == (cron in ANYWHERE + ONLY_IN_SCHEDULES)
