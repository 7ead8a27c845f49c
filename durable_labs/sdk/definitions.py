"""Discover the workflows and activities in a module, so that it needs no registration list."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any

from temporalio import activity, workflow


def workflows_in(module: ModuleType) -> list[type]:
    return [cls for cls in _classes(module) if workflow._Definition.from_class(cls)]


def activities_in(module: ModuleType) -> list[Callable[..., Any]]:
    """Top-level functions, and the methods of classes that can be made with no arguments."""
    found = list(dict.fromkeys(filter(_is_activity, vars(module).values())))
    for cls in _classes(module):
        if names := [name for name, member in vars(cls).items() if _is_activity(member)]:
            instance = cls()
            found += [getattr(instance, name) for name in names]
    return found


def workflow_definition(cls: type) -> workflow._Definition:
    return workflow._Definition.must_from_class(cls)


def handler_of(run: Any, kind: str, name: str) -> Any:
    """The definition that takes this signal or update, if any. `run` is a workflow's event loop."""
    handlers = run._signals if kind == "signal" else run._updates
    return handlers.get(name) or handlers.get(None)


def payload_converter_of(run: Any) -> Any:
    return run.workflow_payload_converter()


def activity_name(function: Callable[..., Any]) -> str | None:
    return activity._Definition.must_from_callable(function).name


def _classes(module: ModuleType) -> list[type]:
    return list(dict.fromkeys(filter(inspect.isclass, vars(module).values())))


def _is_activity(value: object) -> bool:
    return inspect.isfunction(value) and activity._Definition.from_callable(value) is not None
