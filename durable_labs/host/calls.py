"""Call a function of the lab, or of a grader's driver, with arguments that came as JSON."""

import base64
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from types import ModuleType
from typing import Any, get_type_hints

from temporalio.api.history.v1 import History as Events
from temporalio.client import Client, WorkflowHistory
from temporalio.converter import value_to_type

from durable_labs.finding import Finding, explain
from durable_labs.host import source

progress: Callable[[], None] = lambda: None  # noqa: E731
"""A driver with much to do calls this after each part, which renews its budget of CPU time."""


ask_judge: Callable[..., Awaitable[dict[str, Any]]] = None  # type: ignore[assignment]


@asynccontextmanager
async def test_server() -> AsyncIterator[str]:
    """The address of a new time-skipping server, for a driver that runs a learner's own tests.

    The judge owns it, and keeps what it recorded in `lab.test_runs`.
    """
    address = (await ask_judge("start_server"))["result"]
    try:
        yield address
    finally:
        await ask_judge("stop_server", address=address)


class Refused(Exception):
    """A request cannot be met, for a reason that is already explained."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)


async def call(module: ModuleType, name: str, args: list[Any], driver: list[str] | None) -> Any:
    """A driver's function gets the lab's module first."""
    function = getattr(source.import_source(*driver) if driver else module, name, None)
    if not callable(function):
        raise Refused(explain("missing-function", f"The file has no function `{name}`."))
    values = [module] * bool(driver)
    parameters = list(inspect.signature(function).parameters)[len(values) :]
    hints: dict[str, Any] = {}
    with suppress(NameError):
        hints = get_type_hints(function)
    for index, arg in enumerate(args):
        hint = hints.get(parameters[index], Any) if index < len(parameters) else Any
        values.append(await _argument(arg, hint))
    result = function(*values)
    return await result if inspect.isawaitable(result) else result


def unpacked(history: dict[str, str]) -> Events:
    return Events.FromString(base64.b64decode(history["events"]))


async def _argument(arg: dict[str, Any], hint: Any) -> Any:
    if "client" in arg:
        return await Client.connect(**arg["client"])
    if "history" in arg:
        return WorkflowHistory(arg["history"]["id"], unpacked(arg["history"]).events)
    return value_to_type(hint, arg["value"])
