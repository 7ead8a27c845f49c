"""Kill the worker at one of a scenario's waiting points."""

import math

from durable_labs.judge.api.worker import Worker
from durable_labs.judge.faults import Call, Rule
from durable_labs.judge.timing.readiness import Readiness
from durable_labs.judge.timing.time_skipper import TimeSkipper


class Crash:
    """A waiting point is an activity that has run but not reported, or a run that has parked."""

    def __init__(self, number: int) -> None:
        self._number = number
        self.moment: str | None = None
        """When the worker was killed. None if the scenario had too few waiting points."""

    def arrange(self, skipper: TimeSkipper, worker: Worker) -> None:
        self.moment = None
        left, parked_at = self._number, 0

        def is_next(call: Call | None = None) -> bool:
            nonlocal left
            if call is None or call.is_activity:
                left -= 1
            return left == -1 and self.moment is None

        rule = Rule(None, is_next, math.inf, "after")

        async def when_still(readiness: Readiness) -> None:
            nonlocal parked_at
            waiting = [history for history in skipper.runs.values() if history.open]
            events = sum(len(history.events) for history in skipper.runs.values())
            if rule.held:
                self.moment = f"after `{rule.held[0].name}` had run, before its result was recorded"
            elif waiting and not readiness.needs_time and parked_at != events:
                parked_at = events
                if is_next():
                    self.moment = f"while the workflow waited after event {len(waiting[-1].events)}"
            if self.moment:
                skipper.when_still, rule.times = None, 0
                await worker.crash()

        skipper.world.rules.append(rule)
        skipper.when_still = when_still
