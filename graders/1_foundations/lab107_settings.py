"""A driver that finds the environment variables which a lab reads as it is imported."""

import ast
import os
from collections import UserDict
from types import ModuleType
from unittest.mock import patch

from durable_labs.host.calls import here

VALUES = ("1", "0", "true", "false")
MOST = 3


class WatchedEnvironment(UserDict[str, str]):
    def __init__(self, values: dict[str, str]) -> None:
        self.lines: dict[str, int] = {}
        """The learner's line that first read each name."""
        super().__init__(values)

    def __contains__(self, name: object) -> bool:
        self._note(str(name))
        return super().__contains__(name)

    def __getitem__(self, name: str) -> str:
        self._note(name)
        return super().__getitem__(name)

    def _note(self, name: str) -> None:
        if place := here():
            self.lines.setdefault(name, place.line)


def settings(module: ModuleType, source: str) -> list[dict[str, object]]:
    """Each such variable, with each of the usual values under which the file still imports."""
    found: list[dict[str, object]] = []
    for name, line in list(_import_with(module, source, {}).lines.items())[:MOST]:
        used = _first_use(ast.parse(source), line)
        for value in VALUES:
            try:
                _import_with(module, source, {name: value})
            except Exception:
                continue
            found.append(
                {"name": name, "value": value, "file": module.__file__, "read": line, "used": used}
            )
    return found


def _import_with(module: ModuleType, source: str, changes: dict[str, str]) -> WatchedEnvironment:
    environment = WatchedEnvironment({**os.environ, **changes})
    with patch.object(os, "environ", environment):
        exec(compile(source, str(module.__file__), "exec"), {"__name__": module.__name__})
    return environment


def _first_use(tree: ast.Module, line: int) -> int:
    """The first line of a class that uses a name which this line sets; or else this line."""
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    assigned = {it.id for it in names if it.lineno == line and isinstance(it.ctx, ast.Store)}
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    inside = [node for it in classes for node in ast.walk(it) if isinstance(node, ast.Name)]
    return min((node.lineno for node in inside if node.id in assigned), default=line)
