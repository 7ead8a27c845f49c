"""Import a project's code, however it is laid out, and learn which files are its own."""

import importlib
import re
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from durable_labs.errors import UsageError
from durable_labs.model.frames import is_project_file
from durable_labs.sdk.definitions import workflows_in
from durable_labs.tracing import source

_DEFINES_WORKFLOW = re.compile(rb"^\s*@(\w+\.)*(workflow\.defn|defn)\b", re.MULTILINE)
_RELATIVE_IMPORT = re.compile(rb"^\s*from\s+\.", re.MULTILINE)


def load_workflows(code: Sequence[str]) -> list[type]:
    """The workflows in these files, folders, modules and packages."""
    sys.path.insert(0, str(Path.cwd()))
    modules = [module for name in code for module in _import(name)]
    workflows = list(dict.fromkeys(cls for module in modules for cls in workflows_in(module)))
    if not workflows:
        raise UsageError(f"There is no class under @workflow.defn in {', '.join(code)}.")
    _adopt({cls.__module__.partition(".")[0] for cls in workflows})
    return workflows


def load_object(reference: str, kind: type) -> Any:
    """What `module:name` or `file.py:name` refers to, or returns when it is called."""
    where, _, name = reference.rpartition(":")
    if not where:
        raise UsageError(f"Write '{reference}' as module:name or file.py:name.")
    module = _import_file(Path(where)) if where.endswith(".py") else _import_module(where)
    if not hasattr(module, name):
        raise UsageError(f"{where} has no `{name}`.")
    value = getattr(module, name)
    value = value() if callable(value) else value
    if not isinstance(value, kind):
        raise UsageError(f"{reference} is of type {type(value).__name__}, not {kind.__name__}.")
    _adopt(set())
    return value


def _import(name: str) -> Iterator[ModuleType]:
    path = Path(name)
    if path.is_dir():
        yield from map(_import_file, _workflow_files(path))
    elif path.is_file():
        yield _import_file(path)
    elif name.endswith(".py") or "/" in name:
        raise UsageError(f"There is no file {name}.")
    else:
        yield (module := _import_module(name))
        for folder in map(Path, getattr(module, "__path__", ())):
            for file in _workflow_files(folder):
                yield importlib.import_module(f"{name}.{_dotted(file, folder)}".rstrip("."))


def _workflow_files(folder: Path) -> Iterator[Path]:
    """Only files that define a workflow, for importing a script might run it."""
    for path in sorted(folder.iterdir()):
        if path.is_dir():
            is_foreign = path.name in ("tests", "build") or (path / "pyvenv.cfg").exists()
            if path.name.isidentifier() and not is_foreign and not path.is_symlink():
                yield from _workflow_files(path)
        elif _defines_workflow(path):
            yield path


def _defines_workflow(path: Path) -> bool:
    is_module = path.suffix == ".py" and not path.name.startswith(("test_", "."))
    return is_module and bool(_DEFINES_WORKFLOW.search(path.read_bytes()))


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise UsageError(f"There is no file or importable module '{name}'.") from None


def _import_file(path: Path) -> ModuleType:
    """Import a file by the name that the rest of its project knows it by."""
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    path = path.resolve()
    root = path.parent
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    if root == path.parent and _RELATIVE_IMPORT.search(path.read_bytes()):
        # A package with no __init__.py begins at the nearest folder on the path.
        known = [folder for folder in root.parents if str(folder) in sys.path]
        root = known[0] if known else root.parent
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))

    name = _dotted(path, root)
    spec = find_spec(name) if all(map(str.isidentifier, name.split("."))) else None
    if not spec or Path(spec.origin or "").resolve() != path:
        # Such as my-flow.py, or signal.py, which the standard library has taken.
        name = "replayed_" + re.sub(r"\W", "_", str(path))
        source.serve(name, str(path), decode_source(path.read_bytes()))
    source.own_files.add(str(path))
    return importlib.import_module(name)


def _dotted(file: Path, root: Path) -> str:
    return ".".join(
        part for part in file.relative_to(root).with_suffix("").parts if part != "__init__"
    )


def _adopt(packages: set[str]) -> None:
    """Keep the project's modules in memory, for the sandbox imports them again for each history."""
    for name, module in list(sys.modules.items()):
        loader = getattr(module, "__dict__", {}).get("__loader__")
        if not isinstance(loader, SourceFileLoader) or loader.name != name:
            continue
        if name.partition(".")[0] in packages or is_project_file(loader.path):
            source.own_files.add(loader.path)
            source.serve(name, loader.path, loader.get_source(name) or "")
