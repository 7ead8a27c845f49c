"""The process that forks a judge, in a container of its own, for each job that it is handed."""

import contextlib
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path

from durable_labs.binary import server_binary
from durable_labs.confinement.container import Container
from durable_labs.confinement.messages import Graded, NextJob, Opening
from durable_labs.confinement.policy import TRIAL
from durable_labs.course import Course
from durable_labs.errors import KitError
from durable_labs.grading.job import Job
from durable_labs.grading.judges import Judges
from durable_labs.model.records import from_json
from durable_labs.model.result import CheckResult
from durable_labs.processes.child import Child
from durable_labs.processes.lifeline import ScratchFolder
from durable_labs.processes.link import Link
from durable_labs.processes.start import parent_socket
from durable_labs.protocol.fork_servers import ForkServers


class ConfinedJudges(Judges):
    def __init__(self, opening: Opening, scratch: Path) -> None:
        super().__init__(opening.policy.parallel)
        self._opening, self._scratch = opening, scratch

    def start_fork_servers(self) -> ForkServers:
        """Those that all containers share, whose environment holds nothing of the user's."""
        environment = {
            "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.defpath]),
            "PYTHONPATH": os.pathsep.join(sys.path),
            "HOME": "/tmp",
            "LANG": "C.UTF-8",
            "LABS_TEST_SERVER": server_binary(),
        }
        if self._opening.trial:
            environment[TRIAL] = "1"
        if libraries := os.environ.get("LD_LIBRARY_PATH"):
            environment["LD_LIBRARY_PATH"] = libraries
        return ForkServers.start(f"{__package__}.fork_server", environment)

    def enter_container(self, shared: ForkServers, course: Path) -> Container:
        return Container(self._opening.policy, shared, course, self._scratch, self._opening.is_root)

    def run_checks(self, job: Job, on_check: Callable[[CheckResult], None]) -> None:
        container = self.enter_container(self.warm_up(), job.lab.root)
        self._fork_servers, monitor = container.fork_servers, container.monitor
        try:
            super().run_checks(job, lambda it: on_check(monitor.review(it) if monitor else it))
        finally:
            if monitor:
                monitor.stop_hosts()

    def try_a_container(self, link: Link) -> None:
        """In a child, for a process cannot leave its container."""
        try:
            self.enter_container(self.start_fork_servers(), Course.find().root)
            link.send(Graded())
        except (KitError, OSError) as error:
            print(error, file=sys.stderr)


def main(client: Link) -> None:
    opening = from_json(client.receive(), Opening)
    with (
        contextlib.closing(ScratchFolder()) as scratch,
        ConfinedJudges(opening, scratch.path) as judges,
    ):
        if opening.trial:
            client.send(Child.fork(judges.try_a_container).link.receive())
            return
        for result in judges.grade(_jobs(client)):
            client.send(Graded(result))


def _jobs(client: Link) -> Iterator[Job]:
    while True:
        client.send(Graded())
        if (message := client.receive()) is None:
            return
        following = from_json(message, NextJob)
        yield following.job.unpack(Path(following.course))


if __name__ == "__main__":
    try:
        main(Link(parent_socket()))
    except EOFError:  # The client has gone, or the trial has failed and said why.
        sys.exit(1)
    except KitError as error:
        sys.exit(str(error))
