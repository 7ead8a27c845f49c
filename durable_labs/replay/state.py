"""Put a project's modules back as they were loaded, so that no history sees what another left.

The sandbox does this for the modules that it imports, but not for those that are passed through,
nor for workflows that run without it.
"""

import itertools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from contextlib import suppress
from functools import partial
from random import Random, SystemRandom
from types import CellType, FunctionType, GeneratorType, ModuleType, SimpleNamespace
from typing import Any

from temporalio.converter import PayloadCodec

from durable_labs.model.frames import is_project_file

_PLAIN = (str, bytes, int, float, bool, type(None))
_ONE_WAY: tuple[type, ...] = (
    GeneratorType,
    itertools.cycle,
    type(iter([])),
    type(iter(())),
    type(iter(range(0))),
)


class State:
    def __init__(self, modules: Iterable[ModuleType]) -> None:
        self._restorers: list[Callable[[], object]] = []
        self._counters: list[tuple[object, str]] = []
        self._has_iterator = False
        self._imported = set(sys.modules)
        waiting: list[Any] = [vars(module) for module in modules]
        self._own = {namespace["__name__"] for namespace in waiting}
        seen: dict[int, object] = {}
        while waiting:
            if type(value := waiting.pop()) not in _PLAIN and id(value) not in seen:
                seen[id(value)] = value
                waiting += self._keep(value)

    def restore(self) -> bool:
        """False if something may have changed that only a new process can put back."""
        for restore in self._restorers:
            restore()
        if len(sys.modules) != len(self._imported):
            for name in set(sys.modules) - self._imported:
                file = getattr(sys.modules[name], "__file__", None)
                if file and is_project_file(file):
                    del sys.modules[name]
            self._imported = set(sys.modules)
        return not self._has_iterator and all(repr(it) == was for it, was in self._counters)

    def _keep(self, value: Any) -> Iterator[Any]:
        """Arrange for the value to be restored, and give the values inside it."""
        kind, add = type(value), self._restorers.append
        if issubclass(kind, dict):
            add(partial(_refill, value, dict(value), value.update))
            yield from _named_values(value)
        elif issubclass(kind, set):
            add(partial(_refill, value, set(value), value.update))
        elif issubclass(kind, list | deque | bytearray):
            add(partial(_refill, value, value.copy(), value.extend))
            yield from value
        elif issubclass(kind, tuple):
            yield from value
        elif issubclass(kind, type):
            if value.__module__ in self._own:
                add(partial(_reset_class, value, dict(vars(value))))
                yield from _named_values(vars(value))
            return
        elif kind is FunctionType:
            if value.__module__ in self._own:
                yield from (value.__defaults__, value.__kwdefaults__, value.__closure__)
                yield vars(value)
        elif kind in (staticmethod, classmethod):
            yield value.__func__
        elif kind is CellType:
            with suppress(ValueError):  # It is empty.
                add(partial(setattr, value, "cell_contents", value.cell_contents))
                yield value.cell_contents
        elif issubclass(kind, Random) and kind is not SystemRandom:
            add(partial(value.setstate, value.getstate()))
        elif kind is itertools.count:
            self._counters.append((value, repr(value)))
        elif kind in _ONE_WAY:
            self._has_iterator = True
        elif hasattr(kind, "cache_clear") and getattr(value, "__module__", "") in self._own:
            add(value.cache_clear)

        is_data = kind.__module__ in self._own or issubclass(kind, SimpleNamespace | MutableMapping)
        if is_data and not issubclass(kind, PayloadCodec):  # That may keep keys and connections.
            yield getattr(value, "__dict__", None)
            for name in getattr(kind, "__slots__", ()):
                if not name.startswith("__") and hasattr(value, name):
                    add(partial(object.__setattr__, value, name, getattr(value, name)))
                    yield getattr(value, name)


def _is_special(name: object) -> bool:
    return isinstance(name, str) and name.startswith("__")


def _named_values(names: Any) -> list[Any]:
    return [value for name, value in names.items() if not _is_special(name)]


def _is_same(now: Any, before: Any) -> bool:
    """Containers compare their items by identity first, so this is quick while nothing changed."""
    try:
        return bool(now == before)
    except Exception:
        return False


def _refill(container: Any, before: Any, fill: Callable[[Any], object]) -> None:
    if not _is_same(container, before):
        container.clear()
        fill(before)


def _reset_class(cls: type, before: dict[str, Any]) -> None:
    if _is_same(vars(cls), before):
        return
    for name in {*vars(cls), *before}:
        if _is_special(name):
            continue
        if name not in before:
            type.__delattr__(cls, name)
        elif vars(cls).get(name, ...) is not before[name]:
            type.__setattr__(cls, name, before[name])
