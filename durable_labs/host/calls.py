"""Call a function of the lab, or of a grader's driver. Drivers import their helpers from here."""

import inspect
from contextlib import suppress
from types import ModuleType
from typing import Any, get_type_hints

from temporalio.client import Client, WorkflowHistory
from temporalio.converter import value_to_type

from durable_labs.history.packing import unpack
from durable_labs.host.judge_calls import JudgeCalls
from durable_labs.model.causes import explain
from durable_labs.model.finding import Finding, Place
from durable_labs.protocol.messages import Argument, CallFunction, Connection
from durable_labs.text import describe
from durable_labs.tracing import source
from durable_labs.tracing.source import defined_at, here, raised_at

__all__ = ["Place", "defined_at", "describe", "here", "progress", "raised_at"]


class CannotDo(Exception):
    """A request cannot be met, for a reason that is already explained."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


def progress() -> None:
    """A driver with much to do calls this after each part, which renews its budget of CPU time."""
    JudgeCalls.installed.progress()


async def call(module: ModuleType, request: CallFunction) -> Any:
    """A driver's function gets the lab's module first."""
    owner = source.import_source(*request.driver) if request.driver else module
    if not callable(function := getattr(owner, request.name, None)):
        raise CannotDo(explain("missing-function", f"The file has no function `{request.name}`."))
    values = [module] if request.driver else []
    parameters = list(inspect.signature(function).parameters)[len(values) :]
    hints: dict[str, Any] = {}
    with suppress(NameError):
        hints = get_type_hints(function)
    for index, argument in enumerate(request.arguments):
        hint = hints.get(parameters[index], Any) if index < len(parameters) else Any
        values.append(await _value(argument, hint))
    result = function(*values)
    return await result if inspect.isawaitable(result) else result


async def connect(to: Connection) -> Client:
    return await Client.connect(to.address, namespace=to.namespace, identity=to.identity)


async def _value(argument: Argument, hint: Any) -> Any:
    if argument.connection:
        return await connect(argument.connection)
    if argument.history:
        return WorkflowHistory(argument.history.workflow_id, unpack(argument.history).events)
    return value_to_type(hint, argument.value)
