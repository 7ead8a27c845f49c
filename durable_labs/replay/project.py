"""Import a project's code, however it is laid out, and learn which files are its own."""

import dataclasses
import importlib
import inspect
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from importlib.machinery import SourceFileLoader
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from temporalio.converter import DataConverter, PayloadCodec
from temporalio.worker import Interceptor, WorkflowInboundInterceptor

from durable_labs.errors import UsageError
from durable_labs.files import show_path
from durable_labs.model.frames import is_project_file
from durable_labs.sdk.definitions import workflow_definition, workflows_in
from durable_labs.text import describe, shorten
from durable_labs.tracing import source

_DEFINES_WORKFLOW = re.compile(rb"^\s*@(\w+\.)*(workflow\.defn|defn)\b", re.MULTILINE)
_RELATIVE_IMPORT = re.compile(rb"^\s*from\s+\.", re.MULTILINE)


def load_workflows(code: Sequence[str]) -> list[type]:
    """The workflows in these files, folders, modules and packages, or named as `module:Class`."""
    chosen = [name for name in code if ":" in name and not Path(name).exists()]
    named = list(dict.fromkeys(map(_workflow_class, chosen)))
    modules = [module for name in code if name not in chosen for module in _import(name)]
    taken = {workflow_definition(cls).name for cls in named}
    found = (cls for module in modules for cls in workflows_in(module))
    workflows = named + [
        cls for cls in dict.fromkeys(found) if workflow_definition(cls).name not in taken
    ]
    if not workflows:
        raise UsageError(f"There is no class under @workflow.defn in {', '.join(code)}.")
    _refuse_namesakes(workflows)
    _adopt({cls.__module__.partition(".")[0] for cls in workflows})
    return workflows


def own_modules() -> list[ModuleType]:
    return [it for it in list(sys.modules.values()) if source.is_own(_attribute(it, "__file__"))]


def load_converter(data_converter: str | None, codec: str | None) -> DataConverter:
    converter = DataConverter.default
    if data_converter:
        converter = load_object(data_converter, DataConverter)
    if codec:
        converter = dataclasses.replace(converter, payload_codec=load_object(codec, PayloadCodec))
    return converter


def load_interceptor(reference: str) -> Interceptor:
    """A worker's interceptor, or the class that one would give for workflows."""
    value = _look_up(reference)
    if not (inspect.isclass(value) and issubclass(value, WorkflowInboundInterceptor)):
        return cast(Interceptor, load_object(reference, Interceptor))

    class Giving(Interceptor):
        def workflow_interceptor_class(self, input: object) -> type[WorkflowInboundInterceptor]:
            return cast(type[WorkflowInboundInterceptor], value)

    return Giving()


def load_object(reference: str, kind: type) -> Any:
    """What `module:name` or `file.py:name` refers to, or returns when it is called."""
    value = _look_up(reference)
    if callable(value) and not isinstance(value, kind):
        try:
            inspect.signature(value).bind()
        except TypeError as error:
            advice = "Name an object, or a function that makes one."
            raise UsageError(f"{reference} needs arguments ({error}). {advice}") from None
        value = value()
    if not isinstance(value, kind):
        raise UsageError(f"{reference} is of type {type(value).__name__}, not {kind.__name__}.")
    return value


def explain_load(error: BaseException) -> str | None:
    """Why the code cannot be loaded. None if the fault is the kit's."""
    if isinstance(error, UsageError):
        return str(error)
    root = error
    while root.__cause__:
        root = root.__cause__
    frames = [(f.filename, f.lineno) for f in traceback.extract_tb(root.__traceback__)]
    if isinstance(root, SyntaxError):
        frames.append((root.filename or "", root.lineno))
    places = [f"{show_path(file)}:{line}: " for file, line in frames if is_project_file(file)]
    is_ours = bool(frames) and Path(frames[-1][0]).is_relative_to(Path(__file__).parents[1])
    if is_ours and not places and not isinstance(root, OSError):
        return None
    advice = ""
    if isinstance(root, ModuleNotFoundError):
        advice = f"\nThis ran in {sys.executable}. Name the project's own with --python."
    elif root is not error:
        advice = (
            "\nIf your workers pass a module through the sandbox, name it with --passthrough. "
            "If they run without the sandbox, give --unsandboxed."
        )
    said = shorten(describe(error), 400)
    return f"{''.join(places[-1:])}The code cannot be loaded: {said}{advice}"


def _look_up(reference: str) -> Any:
    where, _, name = reference.rpartition(":")
    if not where:
        raise UsageError(f"Write '{reference}' as module:name or file.py:name.")
    module = _import_file(Path(where)) if where.endswith(".py") else _import_module(where)
    if not hasattr(module, name):
        raise UsageError(f"{where} has no `{name}`.")
    _adopt(set())
    return getattr(module, name)


def _workflow_class(reference: str) -> type:
    value = _look_up(reference)
    if not inspect.isclass(value) or value not in workflows_in(sys.modules[value.__module__]):
        raise UsageError(f"{reference} is not a class under @workflow.defn.")
    return value


def _refuse_namesakes(workflows: list[type]) -> None:
    first: dict[str | None, type] = {}
    for cls in workflows:
        name = workflow_definition(cls).name
        if (other := first.setdefault(name, cls)) is not cls:
            raise UsageError(
                f"Two classes are the workflow `{name or '(dynamic)'}`. Choose one:\n"
                f"{_choice(other)}\n{_choice(cls)}"
            )


def _choice(cls: type) -> str:
    file = show_path(inspect.getfile(cls))
    return f"  {file}:{inspect.getsourcelines(cls)[1]}  --code {file}:{cls.__name__}"


def _attribute(module: object, name: str) -> Any:
    """Not `getattr`, which would wake a module that loads lazily."""
    return getattr(module, "__dict__", {}).get(name)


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
        loader = _attribute(module, "__loader__")
        if not isinstance(loader, SourceFileLoader) or loader.name != name:
            continue
        if name.partition(".")[0] in packages or is_project_file(loader.path):
            source.own_files.add(loader.path)
            source.serve(name, loader.path, loader.get_source(name) or "")
