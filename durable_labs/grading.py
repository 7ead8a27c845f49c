"""Grade answers, each in a judge forked from this process, on every core."""

import json
import os
import selectors
import signal
import socket
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import NoReturn, Self

from durable_labs import cores, machine
from durable_labs.course import CheckSpec, LabSpec
from durable_labs.course.answers import Answer
from durable_labs.finding import Finding, causes
from durable_labs.host.nursery import Nurseries
from durable_labs.report.result import CheckResult, LabResult, LabStatus
from durable_labs.report.text import show_path
from durable_labs.warm import importing

_AHEAD = 32
"""How many results, for each core, may wait behind a slow one."""


@dataclass(frozen=True)
class Job:
    lab: LabSpec
    answer: Answer
    checks: Sequence[CheckSpec]
    seed: int = 0
    run: bool = True
    """False for an answer that is not worth running."""
    started: bool = True
    """False for an untouched stub."""

    def result(self, done: Sequence[CheckResult], fault: Finding | None = None) -> LabResult:
        """Checks that were not reached are blocked or, after a fault of the kit, errors."""
        checks = list(done)
        for spec in self.checks[len(done) :]:
            result = CheckResult(spec.name, spec.task, "blocked", 0, spec.points)
            checks.append(replace(result, status="error", finding=fault) if fault else result)
        statuses = {check.status for check in checks}
        status: LabStatus = "passed" if statuses == {"passed"} else "failed"
        status = "error" if "error" in statuses else status if self.started else "not_started"
        return LabResult(self.lab.id, self.lab.title, show_path(self.answer.path), status, checks)


@dataclass
class _Judge:
    job: Job
    pid: int = 0
    core: int = cores.ANY
    link: socket.socket | None = None
    """Results come up it. When it closes, however this process ends, the judge ends too."""
    received: bytes = b""
    checks: list[CheckResult] = field(default_factory=list)
    fault: Finding = Finding("kit-error", "The judge stopped early.", "Grade again.")  # noqa: RUF009
    announced: int = 0


class Judges:
    """A warm parent for judges. It imports the SDK, but must never create an SDK runtime."""

    def __init__(self, parallel: int | None = None) -> None:
        self._cores = cores.usable()
        # A judge, with its server and hosts, all but fills a core. Two on one slow each other more.
        self._parallel = parallel or min(len(self._cores), 8)
        self._nurseries: Nurseries | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._nurseries:
            self._nurseries.close()

    def warm_up(self) -> Nurseries:
        if self._nurseries is None:
            machine.require_limits()
            self._nurseries = self.start_nurseries()  # They import while we do.
            with importing():
                from durable_labs.judge import examples, session

                self._session = session.open_session()
                examples.warm_up()
                causes()
        return self._nurseries

    def start_nurseries(self) -> Nurseries:
        return Nurseries.start()

    def sit(self, job: Job, on_check: Callable[[CheckResult], None]) -> None:
        """What a judge does, once it has been forked."""
        from durable_labs.judge.plugin import Sitting
        from durable_labs.judge.session import run_session

        sitting = Sitting(self.warm_up(), job.seed, lambda _: job.answer, on_check)
        run_session(self._session, job.lab, job.checks, sitting)

    def grade(
        self, jobs: Iterable[Job], on_check: Callable[[CheckResult], None] = lambda check: None
    ) -> Generator[LabResult]:
        """Results in the order of the jobs. `on_check` hears of each check, in that order too."""
        waiting, judges = iter(jobs), deque[_Judge]()
        with selectors.PollSelector() as selector:
            try:
                while True:
                    self._admit(waiting, judges, selector)
                    if not judges:
                        return
                    first = judges[0]
                    for check in first.checks[first.announced :]:
                        on_check(check)
                    first.announced = len(first.checks)
                    if first.link is None:
                        judges.popleft()
                        result = first.job.result(
                            first.checks, first.fault if first.job.run else None
                        )
                        for check in result.checks[first.announced :]:
                            on_check(check)
                        yield result
                    else:
                        for key, _ in selector.select():
                            _receive(key.data, selector)
            finally:
                for judge in judges:
                    if judge.link:
                        judge.link.close()
                for judge in judges:
                    if judge.link:
                        os.waitpid(judge.pid, 0)

    def _admit(
        self, waiting: Iterator[Job], judges: deque[_Judge], selector: selectors.BaseSelector
    ) -> None:
        """Start as many of the waiting jobs as there is room for."""
        running, new = [judge for judge in judges if judge.link], list[_Judge]()
        while (
            len(running) + len(new) < self._parallel
            and len(judges) < self._parallel * _AHEAD
            and (job := next(waiting, None))
        ):
            judges.append(judge := _Judge(job))
            if job.run:
                new.append(judge)
        running += new
        for judge in new:
            # A judge, its server and its hosts wake each other thousands of times a second, which
            # costs less on one core. With a core to spare, it is quicker to use that.
            if len(running) >= len(self._cores):
                judge.core = min(self._cores, key=[it.core for it in running].count)
            self._fork(judge, selector)

    def _fork(self, judge: _Judge, selector: selectors.BaseSelector) -> None:
        self.warm_up()
        judge.link, theirs = socket.socketpair()
        selector.register(judge.link, selectors.EVENT_READ, judge)
        judge.pid = os.fork()
        if judge.pid == 0:
            cores.keep_to(judge.core)
            for key in selector.get_map().values():
                key.data.link.close()
            _judge(partial(self.sit, judge.job), theirs)
        theirs.close()


def _receive(judge: _Judge, selector: selectors.BaseSelector) -> None:
    assert judge.link
    data = judge.link.recv(1 << 20)
    *lines, judge.received = (judge.received + data).split(b"\n")
    for message in map(json.loads, lines):
        if "fault" in message:
            judge.fault = Finding(**message["fault"])
        else:
            judge.checks.append(CheckResult.from_json(message))
    if not data:
        selector.unregister(judge.link)
        judge.link.close()
        judge.link = None
        os.waitpid(judge.pid, 0)


def _judge(sit: Callable[[Callable[[CheckResult], None]], None], link: socket.socket) -> NoReturn:
    from durable_labs.judge.sheet import kit_fault

    def send(message: object) -> None:
        link.sendall(json.dumps(message).encode() + b"\n")

    def follow_parent() -> None:
        try:
            link.recv(1)
        finally:
            os._exit(1)

    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        threading.Thread(target=follow_parent, daemon=True).start()
        sit(lambda check: send(asdict(check)))
    except Exception as error:
        send({"fault": asdict(kit_fault(error))})
    finally:
        os._exit(0)
