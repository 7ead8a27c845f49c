"""Grade answers, each in a judge forked from this process, on every core."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from durable_labs import machine
from durable_labs.grading.job import Job
from durable_labs.model.causes import causes
from durable_labs.model.finding import Finding
from durable_labs.model.records import from_json
from durable_labs.model.result import CheckResult, LabResult
from durable_labs.processes import cores
from durable_labs.processes.child import Child
from durable_labs.processes.link import Link
from durable_labs.processes.pool import Pool
from durable_labs.processes.warm import importing
from durable_labs.protocol.fork_servers import ForkServers

_AHEAD = 32
"""How many results, for each core, may wait behind a slow one."""


@dataclass(frozen=True)
class _Message:
    """From a judge: one check's result, or why it could not go on."""

    check: CheckResult | None = None
    fault: Finding | None = None


@dataclass(eq=False)
class _Grading:
    job: Job
    core: int = cores.ANY
    checks: list[CheckResult] = field(default_factory=list)
    fault: Finding | None = None
    announced: int = 0

    def result(self) -> LabResult:
        stopped = Finding("kit-error", "The judge stopped early.", "Grade again.")
        return self.job.result(self.checks, (self.fault or stopped) if self.job.run else None)


class Judges:
    """What judges are forked from. It imports the SDK and opens pytest once."""

    def __init__(self, parallel: int | None = None) -> None:
        self._cores = cores.usable()
        # A judge, with its server and hosts, all but fills a core. Two on one slow each other more.
        self._parallel = parallel or min(len(self._cores), 8)
        self._fork_servers: ForkServers | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._fork_servers:
            self._fork_servers.close()

    def warm_up(self) -> ForkServers:
        if self._fork_servers is None:
            machine.require_limits()
            self._fork_servers = self.start_fork_servers()  # They import while we do.
            with importing():
                from durable_labs.judge import examples, session

                self._session = session.open_session()
                examples.warm_up()
                causes()
        return self._fork_servers

    def start_fork_servers(self) -> ForkServers:
        return ForkServers.start()

    def run_checks(self, job: Job, on_check: Callable[[CheckResult], None]) -> None:
        """What a judge does, once it has been forked."""
        from durable_labs.judge.plugin import GradeOptions
        from durable_labs.judge.session import run_session

        options = GradeOptions(self.warm_up(), job.seed, lambda _: job.answer, on_check)
        run_session(self._session, job.lab, job.checks, options)

    def grade(
        self, jobs: Iterable[Job], on_check: Callable[[CheckResult], None] = lambda check: None
    ) -> Generator[LabResult]:
        """Results in the order of the jobs. `on_check` hears of each check, in that order too."""
        waiting, queue = iter(jobs), deque[_Grading]()
        with Pool[_Grading]() as pool:
            while True:
                self._admit(waiting, queue, pool)
                if not queue:
                    return
                first = queue[0]
                result = None if first in pool.children else queue.popleft().result()
                for check in (result or first).checks[first.announced :]:
                    on_check(check)
                    first.announced += 1
                if result:
                    yield result
                else:
                    _receive(pool)

    def _admit(self, waiting: Iterator[Job], queue: deque[_Grading], pool: Pool[_Grading]) -> None:
        """Start as many of the waiting jobs as there is room for."""
        running, new = list(pool.children), list[_Grading]()
        while (
            len(running) + len(new) < self._parallel
            and len(queue) < self._parallel * _AHEAD
            and (job := next(waiting, None))
        ):
            queue.append(grading := _Grading(job))
            if job.run:
                new.append(grading)
        running += new
        for grading in new:
            # A judge, its server and its hosts wake each other thousands of times a second, which
            # costs less on one core. With a core to spare, it is quicker to use that.
            if len(running) >= len(self._cores):
                grading.core = min(self._cores, key=[it.core for it in running].count)
            self.warm_up()
            pool.add(grading, Child.fork(partial(self._be_a_judge, grading.job), grading.core))

    def _be_a_judge(self, job: Job, link: Link) -> None:
        from durable_labs.judge.scorecard import kit_fault

        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        try:
            self.run_checks(job, lambda check: link.send(_Message(check)))
        except Exception as error:
            link.send(_Message(fault=kit_fault(error)))


def _receive(pool: Pool[_Grading]) -> None:
    for grading, messages in pool.receive():
        for message in from_json(messages, list[_Message]):
            grading.fault = message.fault
            if message.check:
                grading.checks.append(message.check)
