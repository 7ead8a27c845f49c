"""The options that a project keeps under `[tool.durable-labs.replay]` in pyproject.toml."""

import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomllib

from durable_labs.errors import UsageError
from durable_labs.files import show_path

_PATHS = ("paths", "save", "json", "junit", "coverage", "accepted")
_PATHS_OR_NAMES = ("code", "data-converter", "codec", "interceptor", "plugin", "python")
_WORDS = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}


def find_settings(kinds: Mapping[str, type]) -> tuple[Path | None, dict[str, Any]]:
    """The nearest project's folder, and its options, with paths that hold in the current folder.

    `kinds` gives each option's type, or `list` for a list of text.
    """
    files = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    if not (file := next(filter(Path.is_file, files), None)):
        return None, {}
    try:
        table: Any = tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {show_path(file)}: {error}") from None
    where = f"{show_path(file)}, [tool.durable-labs.replay]"
    for key in ("tool", "durable-labs", "replay"):
        if not isinstance(table := table.get(key, {}), dict):
            raise UsageError(f"{where}: `{key}` must be a table.")

    settings = {}
    for key, value in table.items():
        if key not in kinds:
            close = difflib.get_close_matches(key, kinds, n=1)
            guess = f" Did you mean `{close[0]}`?" if close else ""
            raise UsageError(f"{where}: there is no option `{key}`.{guess}")
        is_list = kinds[key] is list
        kind = str if is_list else kinds[key]
        values = value if is_list and isinstance(value, list) else [value]
        if not all(type(it) is kind or (kind, type(it)) == (float, int) for it in values):
            raise UsageError(f"{where}: `{key}` must be {_WORDS[kind]}.")
        values = [_from_here(key, it, file.parent) for it in values]
        settings[key] = values if is_list else values[0]
    return (file.parent if settings else None), settings


def _from_here(key: str, value: Any, project: Path) -> Any:
    is_path = key in _PATHS and value != "-"
    if is_path or (key in _PATHS_OR_NAMES and os.path.lexists(project / value.partition(":")[0])):
        is_module = key != "python" and ":" in value and not value.partition(":")[0].endswith(".py")
        return value if is_module and not is_path else os.path.relpath(project / value)
    return value
