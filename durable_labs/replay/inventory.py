"""What loaded code holds that a history could reach: workflows, handlers, lines and patches."""

import ast
import inspect
import linecache
import sys
from collections.abc import Iterator, Sequence
from types import CodeType, ModuleType

import temporalio

from durable_labs.model.finding import Place
from durable_labs.replay.model import Inventory, PatchCall, WorkflowCode
from durable_labs.sdk.definitions import workflow_definition
from durable_labs.tracing import source


def take_inventory(workflows: Sequence[type], modules: Sequence[ModuleType]) -> Inventory:
    return Inventory(
        python=sys.version.split()[0],
        temporalio=temporalio.__version__,
        files=sorted(source.own_files),
        workflows=[_describe(cls) for cls in workflows],
        patches=[call for module in modules for call in _patch_calls(module, workflows)],
    )


def _describe(cls: type) -> WorkflowCode:
    definition = workflow_definition(cls)
    handlers = [f"signal {name}" for name in definition.signals if name]
    handlers += [f"update {name}" for name in definition.updates if name]
    # Replay runs neither queries nor validators.
    never: list[object] = [query.fn for query in definition.queries.values()]
    never += [update.validator for update in definition.updates.values()]
    methods = [method for _, method in inspect.getmembers(cls, inspect.isfunction)]
    codes = [inspect.unwrap(method).__code__ for method in methods if method not in never]
    lines = {line for code in codes if source.is_own(code.co_filename) for line in _lines(code)}
    return WorkflowCode(definition.name, handlers, sorted(lines))


def _lines(code: CodeType) -> Iterator[Place]:
    for _, _, line in code.co_lines():
        if line and line != code.co_firstlineno:
            yield Place(code.co_filename, line)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _lines(constant)


def _patch_calls(module: ModuleType, workflows: Sequence[type]) -> Iterator[PatchCall]:
    file = module.__file__ or ""
    text = "".join(linecache.getlines(file))
    if "patched" not in text and "deprecate_patch" not in text:
        return
    for statement in ast.parse(text).body:
        owner = vars(module).get(statement.name) if isinstance(statement, ast.ClassDef) else None
        types = [workflow_definition(cls).name for cls in workflows if owner in cls.__mro__]
        for node in ast.walk(statement):
            if not isinstance(node, ast.Call):
                continue
            function = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            given = [*node.args, *(it.value for it in node.keywords if it.arg == "id")]
            if function in ("patched", "deprecate_patch") and given:
                id = _constant(given[0], module, owner)
                place = Place(file, node.lineno)
                yield PatchCall(id, function == "deprecate_patch", place, list(filter(None, types)))


def _constant(node: ast.expr, module: ModuleType, owner: object) -> str | None:
    """The text of a literal or a named constant. None for an ID that is worked out in the run."""

    def value(node: ast.expr) -> object:
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name("self" | "cls"):
                return owner
            case ast.Name(name):
                return vars(module).get(name)
            case ast.Attribute(inner, name):
                return getattr(value(inner), name, None)
        return None

    found = value(node)
    return str.__str__(found) if isinstance(found, str) else None
