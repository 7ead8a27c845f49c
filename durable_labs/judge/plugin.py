"""The pytest plugin: gives graders their `lab`, whether pytest or `labs grade` runs them."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import pytest
import pytest_asyncio

from durable_labs import machine
from durable_labs.course import Course, LabSpec, find_workspace
from durable_labs.course.answers import Answer, find_answers
from durable_labs.course.spec import sentence
from durable_labs.errors import UsageError
from durable_labs.host.nursery import Nurseries
from durable_labs.judge.bench import Bench
from durable_labs.judge.checks import Check, checks_in
from durable_labs.judge.lab import Lab
from durable_labs.judge.sheet import Sheet
from durable_labs.report.result import CheckResult
from durable_labs.report.text import finding_lines, output_lines


@dataclass
class Sitting:
    """What is being graded. `labs grade` stashes its own; plain pytest builds one."""

    nurseries: Nurseries
    seed: int
    answer_to: Callable[[LabSpec], Answer]
    on_result: Callable[[CheckResult], None] = lambda result: None


SITTING = pytest.StashKey[Sitting]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("labs")
    group.addoption("--from", dest="labs_from", type=Path, help="grade the lab files under here")
    group.addoption("--seed", dest="labs_seed", type=int, default=0, help="seed for drawn inputs")


@pytest.fixture(scope="session")
def sitting(pytestconfig: pytest.Config) -> Sitting:
    if SITTING in pytestconfig.stash:
        return pytestconfig.stash[SITTING]

    def answer_to(spec: LabSpec) -> Answer:
        try:
            return find_answers([spec], find_workspace(), pytestconfig.getoption("labs_from"))[0]
        except UsageError as error:
            pytest.exit(str(error), 2)

    machine.require_limits()
    nurseries = Nurseries.start()
    pytestconfig.add_cleanup(nurseries.close)
    return Sitting(nurseries, pytestconfig.getoption("labs_seed"), answer_to)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def lab(request: pytest.FixtureRequest, sitting: Sitting) -> AsyncIterator[Lab]:
    spec = Course(request.path.parents[2]).one(request.path.name)
    bench = Bench(spec, sitting.answer_to(spec), sitting.nurseries)
    yield Lab(bench, sitting.seed)
    await bench.close()


@pytest.fixture(scope="module")
def sheet(request: pytest.FixtureRequest, sitting: Sitting) -> Sheet:
    return Sheet(checks_in(vars(request.module)), sitting.seed, sitting.on_result)


@pytest.fixture
def grade(request: pytest.FixtureRequest, sheet: Sheet) -> Callable[[Check, Lab], Awaitable[None]]:
    async def grade(check: Check, lab: Lab) -> None:
        result = await sheet.grade(sentence(request.node.name), check, lab)
        if result.output:
            print(*output_lines(result.output, 100), sep="\n")
        if result.status == "blocked":
            pytest.skip("blocked by an earlier failure")
        if result.finding:
            pytest.fail("\n".join(finding_lines(result.finding)), pytrace=False)

    return grade
