"""A grader's hidden checks, and what is left of the grader and its histories without them."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from durable_labs.course.spec import LabSpec

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Exam:
    """Read from the grader's source, where a hidden check says `hidden=True`."""

    def __init__(self, lab: LabSpec) -> None:
        self._lab = lab
        statements = _statements(ast.parse(lab.grader.read_bytes()))
        self._statements = {it: _sets(it) for it in statements}
        checks = [
            it
            for it, names in self._statements.items()
            if any(n.startswith("test_") for n in names)
        ]
        hidden = [it for it in checks if _is_hidden(it)]
        public = [it for it in checks if it not in hidden]
        public += [it for it, names in self._statements.items() if not names]
        self._public, self._hidden = self._needed_by(public), self._needed_by(hidden)

    def public_source(self) -> str:
        """The other checks and what they use. Comments go too, as any of them may tell."""
        return ast.unparse(ast.Module(self._public, [])) + "\n"

    def kept_back(self) -> set[Path]:
        """The histories that only hidden checks name."""
        return self._named(self._hidden) - self._named(self._public)

    def public_histories(self) -> list[Path]:
        """Those that the other checks replay, or that the lesson points to."""
        used = self._named(self._public)
        if _replays_all(self._public):
            used |= {*self._histories} - self.kept_back()
        lesson = self._lab.lesson.read_text("utf-8")
        return [it for it in self._histories if it in used or f"/{it.name}" in lesson]

    @cached_property
    def _histories(self) -> list[Path]:
        return sorted(self._lab.histories.glob("*.json"))

    def _named(self, code: Sequence[ast.stmt]) -> set[Path]:
        arguments = [it for call in _calls(code, "replay_recorded") for it in call.args]
        is_computed = not all(isinstance(it, ast.Constant) for it in arguments)
        names = _texts(code if is_computed else arguments)
        files = {text.rpartition("/")[2] for text in _texts(code)}
        return {path for path in self._histories if path.stem in names or path.name in files}

    def _needed_by(self, roots: Sequence[ast.stmt]) -> list[ast.stmt]:
        """These statements and all that they depend on, in the grader's order."""
        needed = list(roots)
        for statement in needed:
            used = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
            needed += [
                it for it, names in self._statements.items() if names & used and it not in needed
            ]
        return [it for it in self._statements if it in needed]


def replayed_by_default(lab: LabSpec) -> list[Path]:
    """What a check replays if it names no history: the same for students as for marks."""
    kept_back = Exam(lab).kept_back() if b"hidden" in lab.grader.read_bytes() else set()
    return sorted({*lab.histories.glob("*.json")} - kept_back)


def hidden_notice(labs: Iterable[LabSpec]) -> str:
    """What students are told. Empty if nothing is hidden."""
    parts = [f"{lab.hidden_points} in lab {lab.id}" for lab in labs if lab.hidden_points]
    return f"Points in hidden checks, which count for marks: {', '.join(parts)}." if parts else ""


def _statements(module: ast.Module) -> Iterator[ast.stmt]:
    """Without docstrings, and with an import for each name."""
    for statement in module.body:
        match statement:
            case ast.Expr(ast.Constant()):
                pass
            case ast.Import(names):
                yield from (ast.Import([name]) for name in names)
            case ast.ImportFrom(source, names, level):
                yield from (ast.ImportFrom(source, [name], level) for name in names)
            case _:
                yield statement


def _sets(node: ast.AST) -> set[str]:
    """The module's names that a statement defines or changes."""
    match node:
        case _ if isinstance(node, _DEFINITIONS):
            return {node.name}
        case ast.ImportFrom("__future__") | ast.alias("*") | ast.comprehension():
            return set()
        case ast.alias(name, renamed):
            return {renamed or name.partition(".")[0]}
        case ast.Name(name, ast.Store()):
            return {name}
        case (
            ast.Expr(ast.Call(ast.Attribute(ast.Name(name))))
            | ast.Subscript(ast.Name(name), _, ast.Store())
            | ast.Attribute(ast.Name(name), _, ast.Store())
        ):
            return {name}
    return {name for child in ast.iter_child_nodes(node) for name in _sets(child)}


def _is_hidden(check: ast.stmt) -> bool:
    parts: Sequence[ast.AST] = check.decorator_list if isinstance(check, _DEFINITIONS) else [check]
    options = [it for part in parts for it in ast.walk(part) if isinstance(it, ast.keyword)]
    return any(it.arg == "hidden" and ast.unparse(it.value) == "True" for it in options)


def _replays_all(code: Sequence[ast.stmt]) -> bool:
    unnamed = [call for call in _calls(code, "replay_recorded") if not call.args]
    return bool(unnamed or _calls(code, "replay_check"))


def _calls(code: Sequence[ast.stmt], name: str) -> list[ast.Call]:
    calls = [node for it in code for node in ast.walk(it) if isinstance(node, ast.Call)]
    return [call for call in calls if ast.unparse(call.func).rpartition(".")[2] == name]


def _texts(code: Sequence[ast.AST]) -> set[str]:
    constants = [node for it in code for node in ast.walk(it) if isinstance(node, ast.Constant)]
    return {it.value for it in constants if isinstance(it.value, str)}
