"""The pytest plugin: gives graders their `lab`, whether pytest or `labs grade` runs them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import pytest
import pytest_asyncio

from durable_labs import machine
from durable_labs.course import Course, LabSpec, find_workspace
from durable_labs.course.answers import Answer, find_answers
from durable_labs.course.own_services import allow_import
from durable_labs.course.spec import sentence
from durable_labs.errors import UsageError
from durable_labs.judge.api.checks import Check, checks_in
from durable_labs.judge.api.lab import Lab
from durable_labs.judge.running.lab_processes import LabProcesses
from durable_labs.judge.scorecard import Scorecard
from durable_labs.model.result import CheckResult
from durable_labs.protocol.fork_servers import ForkServers
from durable_labs.report.text import finding_lines, output_lines


@dataclass
class GradeOptions:
    """What is being graded. `labs grade` stashes its own; plain pytest builds one."""

    fork_servers: ForkServers
    seed: int
    answer_to: Callable[[LabSpec], Answer]
    on_result: Callable[[CheckResult], None] = lambda result: None


OPTIONS = pytest.StashKey[GradeOptions]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("labs")
    group.addoption("--from", dest="labs_from", type=Path, help="grade the lab files under here")
    group.addoption("--seed", dest="labs_seed", type=int, default=0, help="seed for drawn inputs")


def pytest_pycollect_makemodule(module_path: Path) -> None:
    if module_path.parent.parent.name == "graders":
        allow_import(module_path.parents[2])


@pytest.fixture(scope="session")
def options(pytestconfig: pytest.Config) -> GradeOptions:
    if OPTIONS in pytestconfig.stash:
        return pytestconfig.stash[OPTIONS]

    def answer_to(spec: LabSpec) -> Answer:
        try:
            return find_answers([spec], find_workspace(), pytestconfig.getoption("labs_from"))[0]
        except UsageError as error:
            pytest.exit(str(error), 2)

    machine.require_limits()
    fork_servers = ForkServers.start()
    pytestconfig.add_cleanup(fork_servers.close)
    return GradeOptions(fork_servers, pytestconfig.getoption("labs_seed"), answer_to)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lab(request: pytest.FixtureRequest, options: GradeOptions) -> AsyncIterator[Lab]:
    spec = Course(request.path.parents[2]).one(request.path.name)
    processes = LabProcesses(spec, options.answer_to(spec), options.fork_servers)
    yield Lab(processes, options.seed)
    await processes.close()


@pytest.fixture(scope="module")
def scorecard(request: pytest.FixtureRequest, options: GradeOptions) -> Scorecard:
    return Scorecard(checks_in(vars(request.module)), options.seed, options.on_result)


@pytest.fixture
def grade(
    request: pytest.FixtureRequest, scorecard: Scorecard
) -> Callable[[Check, Lab], Awaitable[None]]:
    async def grade(check: Check, lab: Lab) -> None:
        result = await scorecard.grade(sentence(request.node.name), check, lab)
        if result.output:
            print(*output_lines(result.output, 100), sep="\n")
        if result.status == "blocked":
            pytest.skip("blocked by an earlier failure")
        if result.finding:
            pytest.fail("\n".join(finding_lines(result.finding)), pytrace=False)

    return grade
