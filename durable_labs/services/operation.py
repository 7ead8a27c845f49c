"""What makes a function a call to the outside world."""

import asyncio
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from importlib import import_module
from typing import Any, Concatenate, ParamSpec, TypeVar, get_type_hints

from temporalio import workflow
from temporalio.converter import value_to_type

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")

logger = logging.getLogger("durable_labs.services")


class ServiceError(Exception):
    """A service refused a call or could not answer it."""


class Unavailable(ServiceError):
    """No answer came. The call may or may not have taken effect; trying again may work."""


@dataclass(frozen=True)
class Operation:
    name: str
    function: Callable[..., Any]
    state: type
    hints: dict[str, Any]

    def apply(self, states: dict[type, Any], arguments: dict[str, Any]) -> Any:
        """Take effect on the service's state in `states`."""
        if self.state not in states:
            states[self.state] = self.state()
        return self.function(states[self.state], **arguments)

    def typed(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Arguments that came as JSON, in the types that the operation declares."""
        return {key: value_to_type(self.hints[key], value) for key, value in arguments.items()}


operations: dict[str, Operation] = {}
remote: Callable[[str, dict[str, Any]], Awaitable[Any]] | None = None
"""Carries calls to the judge, in a host."""
_local_states: dict[type, Any] = {}


def name_of(function: Callable[..., Any]) -> str:
    return f"{function.__module__.rpartition('.')[2]}.{function.__name__}"


def find(name: str) -> Operation:
    """An operation of a module that has been imported, or of one of the kit's own."""
    if name not in operations:
        import_module(f"durable_labs.services.{name.partition('.')[0]}")
    return operations[name]


def send_calls_to(judge: Callable[[str, dict[str, Any]], Awaitable[Any]]) -> None:
    global remote
    remote = judge


def slow_operation(
    seconds: float,
) -> Callable[[Callable[Concatenate[S, P], R]], Callable[P, Coroutine[Any, Any, R]]]:
    """An operation that takes this long outside the grader, as a call over a network would."""
    return lambda function: operation(function, seconds)


def operation(
    function: Callable[Concatenate[S, P], R], latency: float = 0
) -> Callable[P, Coroutine[Any, Any, R]]:
    """Publish `function(state, ...)` as `await function(...)`. Arguments and result are JSON."""
    state, *parameters = inspect.signature(function).parameters.values()
    signature, hints = inspect.Signature(parameters), get_type_hints(function)
    it = Operation(name_of(function), function, hints[state.name], hints)
    operations[it.name] = it

    @functools.wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> Any:
        if workflow.in_workflow():
            raise RuntimeError(f"Cannot access {it.name} from inside a workflow.")
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        if remote:
            return value_to_type(hints["return"], await remote(it.name, bound.arguments))
        logger.info("%s(%s)", it.name, ", ".join(f"{k}={v!r}" for k, v in bound.arguments.items()))
        await asyncio.sleep(latency)
        return it.apply(_local_states, bound.arguments)

    return call
