"""Draw inputs with Hypothesis, and shrink a failing one within a budget."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import hypothesis
from hypothesis import strategies
from hypothesis.configuration import set_hypothesis_home_dir
from hypothesis.errors import Flaky
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

from durable_labs.course import find_workspace

# Hypothesis also draws constants that it finds in imported modules, which would make the examples
# depend on how the grader was started.
providers._get_local_constants = Constants

set_hypothesis_home_dir(find_workspace() / ".labs" / "hypothesis")


class _Falsified(Exception):
    pass


class _Enough(BaseException):
    """Hypothesis lets this through, which ends the shrinking."""


def search(
    inputs: Mapping[str, strategies.SearchStrategy[Any]],
    count: int,
    seed: int,
    failure_of: Callable[[dict[str, Any]], str | None],
    worth_shrinking: Callable[[str], bool],
    shrinks: int,
) -> dict[str, Any] | None:
    """The smallest inputs found for which `failure_of` gives a code, the same code as at first."""
    smallest: dict[str, Any] | None = None
    first: str | None = None
    tried: dict[str, str | None] = {}

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=count,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(strategies.fixed_dictionaries(dict(inputs)))
    def attempt(values: dict[str, Any]) -> None:
        nonlocal smallest, first, shrinks
        key = repr(values)
        if key not in tried:
            shrinks -= first is not None
            if first and (shrinks < 0 or not worth_shrinking(first)):
                raise _Enough
            tried[key] = failure_of(values)
        first = first or tried[key]
        if first and tried[key] == first:
            smallest = values
            raise _Falsified

    with contextlib.suppress(_Falsified, _Enough, Flaky):
        attempt()
    return smallest


def warm_up() -> None:
    """Hypothesis sets itself up on first use. Done before forking, that is done only once."""
    search({"number": strategies.integers()}, 2, 0, lambda _: None, bool, 0)
