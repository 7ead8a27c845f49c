"""The judge runs a grader's checks. It never imports a learner's code.

Graders import only this package and services. docs/authoring.md describes these names.
"""

from durable_labs.history.options import Retries, Timeouts
from durable_labs.history.steps import History, Step, event_kind
from durable_labs.history.values import (
    chain,
    decode,
    decode_all,
    seconds,
    show,
    show_all,
    show_duration,
    show_failure,
)
from durable_labs.judge.api.checks import check, recording, replay_check
from durable_labs.judge.api.lab import Lab
from durable_labs.judge.api.run import Run
from durable_labs.judge.api.steps import (
    ACTIVITIES,
    COMMANDS,
    Wanted,
    activity,
    expect_steps,
    timer,
    upsert,
)
from durable_labs.judge.api.worker import TASK_QUEUE
from durable_labs.judge.budget import Budget
from durable_labs.judge.failure import (
    Blame,
    Definition,
    Failed,
    Mention,
    Option,
    RetryScenario,
    expect,
    fail,
    promise,
)
from durable_labs.judge.faults import WAYS_TO_FAIL, Call, Rule, Target
from durable_labs.model.causes import recognise
from durable_labs.model.finding import Place
from durable_labs.protocol.messages import FailedTest, TestSession, WorkerInfo
from durable_labs.text import shorten

__all__ = [
    "ACTIVITIES",
    "COMMANDS",
    "TASK_QUEUE",
    "WAYS_TO_FAIL",
    "Blame",
    "Budget",
    "Call",
    "Definition",
    "Failed",
    "FailedTest",
    "History",
    "Lab",
    "Mention", "Option",
    "Place",
    "Retries",
    "RetryScenario",
    "Rule",
    "Run",
    "Step",
    "Target",
    "TestSession",
    "Timeouts",
    "Wanted",
    "WorkerInfo",
    "activity",
    "chain",
    "check",
    "decode",
    "decode_all",
    "event_kind",
    "expect",
    "expect_steps",
    "fail",
    "promise",
    "recognise",
    "recording",
    "replay_check",
    "seconds",
    "shorten",
    "show",
    "show_all",
    "show_duration",
    "show_failure",
    "timer",
    "upsert",
]  # fmt: skip
