"""Find lines in an answer's text. Text places and explains a finding, and never decides a score."""

import ast
import re
from collections.abc import Iterator

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Syntax:
    def __init__(self, source: str) -> None:
        """Raises SyntaxError."""
        self._nodes = list(ast.walk(ast.parse(source)))

    def definition(self, name: str) -> int | None:
        """The line that defines a function, a class or a constant of this name."""
        for node in self._nodes:
            if isinstance(node, _Function | ast.ClassDef):
                given = [n for d in node.decorator_list for n in ast.walk(d)]
                if name in (node.name, *(n.value for n in given if isinstance(n, ast.Constant))):
                    return node.lineno
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.id == name:
                return node.lineno
        return None

    def mention(self, pattern: str, within: str) -> int | None:
        """The last line where such code begins, in the function of that name if one is given.

        A pattern such as `id=` finds a keyword argument.
        """
        function = self._function(self.definition(within) or 0)
        nodes = self._nodes if not within else ast.walk(function) if function else ()
        code = (
            n for n in nodes if isinstance(n, ast.stmt | ast.expr | ast.ExceptHandler | ast.keyword)
        )
        wanted = (n for n in code if pattern.endswith("=") or not isinstance(n, ast.keyword))
        lines = (n.lineno for n in wanted if re.match(pattern, ast.unparse(n).strip()))
        return max(lines, default=None)

    def enclosing_loop(self, line: int) -> int | None:
        loops = (n for n in self._nodes if isinstance(n, ast.While) and _spans(n, line))
        return next((loop.lineno for loop in loops), None)

    def option(self, line: int, pattern: str) -> tuple[int, str] | None:
        """The line and name of the first such option that the statement here passes.

        Names are followed to where they are assigned, and the option's own value is too.
        """
        for keyword in self._keywords(self._statement(line)):
            if re.fullmatch(pattern, keyword.arg or ""):
                value = next(self._values_of(keyword.value), keyword.value)
                return value.lineno, keyword.arg or ""
        return None

    def writes(self, line: int) -> list[tuple[int, str]]:
        """The lines that change a variable which this statement reads, last first."""
        statement, function = self._statement(line), self._function(line)
        read = set(filter(None, map(_variable, _own_parts(statement))))
        found = []
        for node in self._nodes:
            if not isinstance(node, ast.stmt) or node is statement:
                continue
            for name in read.intersection(_changed(node)):
                writer = self._function(node.lineno)
                is_same = name.startswith("self.") or (function and _spans(function, node.lineno))
                if is_same and writer and writer.name != "__init__":
                    found.append((node.lineno, name))
        return sorted(found, reverse=True)

    def handlers(self, line: int) -> list[int]:
        """The lines that catch errors from this one, innermost first."""
        found: list[int] = []
        for node in self._nodes:
            if isinstance(node, ast.Try) and any(_spans(it, line) for it in node.body):
                found = [handler.lineno for handler in node.handlers] + found
            elif isinstance(node, ast.With) and _spans(node, line) and _suppresses(node):
                found.insert(0, node.lineno)
        return found

    def decision(self, handler: int) -> int | None:
        """The test in the `except` on this line that decides whether an error is raised again."""
        parts = self._handler_parts(handler)
        if not any(isinstance(it, ast.Raise) for it in parts):
            return None
        tests = (it for it in parts if isinstance(it, ast.If | ast.Match))
        return min((it.lineno for it in tests if any(map(_leaves, ast.walk(it)))), default=None)

    def singles_out(self, handler: int, error_type: str) -> bool:
        """Whether the `except` on this line names this type of error."""
        parts = self._handler_parts(handler)
        return any(isinstance(it, ast.Constant) and it.value == error_type for it in parts)

    def guard(self, line: int) -> int | None:
        """The `if` or `except` that leads straight to the `return` or `raise` on this line."""
        statement = self._statement(line)
        for node in self._nodes if _leaves(statement) else ():
            if isinstance(node, ast.If | ast.ExceptHandler) and statement in node.body:
                return node.lineno
        return None

    def in_one_function(self, line: int, other: int) -> bool:
        return self._function(line) is self._function(other)

    def update_across_await(self) -> int | None:
        """A line such as `self.total += await ...`, in a function that can run twice at once."""
        target: ast.expr
        for node in self._nodes:
            if isinstance(node, ast.AugAssign):
                target, value = node.target, node.value
            elif isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp):
                target, value = node.targets[0], node.value.right
                if ast.unparse(target) != ast.unparse(node.value.left):
                    continue
            else:
                continue
            function = self._function(node.lineno)
            waits = any(isinstance(it, ast.Await) for it in ast.walk(value))
            if waits and function and _is_shared(target, function) and not _is_main(function):
                return node.lineno
        return None

    def _handler_parts(self, line: int) -> list[ast.AST]:
        handlers = (n for n in self._nodes if isinstance(n, ast.ExceptHandler) and n.lineno == line)
        return [part for handler in handlers for part in ast.walk(handler)]

    def _statement(self, line: int) -> ast.stmt | None:
        around = [n for n in self._nodes if isinstance(n, ast.stmt) and _spans(n, line)]
        return around[-1] if around else None

    def _function(self, line: int) -> _Function | None:
        around = [n for n in self._nodes if isinstance(n, _Function) and _spans(n, line)]
        return around[-1] if around else None

    def _keywords(self, node: ast.AST | None, depth: int = 3) -> Iterator[ast.keyword]:
        for part in _own_parts(node):
            if isinstance(part, ast.Dict):
                for key, value in zip(part.keys, part.values, strict=True):
                    if isinstance(key, ast.Constant):
                        yield ast.keyword(str(key.value), value)
            elif isinstance(part, ast.keyword):
                yield part
            for argument in _arguments(part) if depth else ():
                for value in self._values_of(argument):
                    yield from self._keywords(value, depth - 1)

    def _values_of(self, name: ast.expr) -> Iterator[ast.expr]:
        assignments = (n for n in self._nodes if isinstance(n, ast.Assign | ast.AnnAssign))
        for node in assignments if isinstance(name, ast.Name) else ():
            if _variable(name) in _changed(node) and node.value and self._sees(name, node):
                yield node.value

    def _sees(self, name: ast.expr, assignment: ast.stmt) -> bool:
        """Another function's variable of the same name is another variable."""
        function = self._function(assignment.lineno)
        return not function or _spans(function, name.lineno)


def _spans(node: ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


def _leaves(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Raise | ast.Return | ast.Continue | ast.Break)


def _own_parts(node: ast.AST | None) -> Iterator[ast.AST]:
    """A node and all inside it, but for the statements of its body."""
    if node:
        yield node
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt):
                yield from _own_parts(child)


def _arguments(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.keyword):
        return [node.value]
    return node.args if isinstance(node, ast.Call) else []


def _variable(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name) if name != "self":
            return name
        case ast.Attribute(ast.Name("self"), name):
            return f"self.{name}"
        case ast.Subscript(inner):
            return _variable(inner)
    return None


def _changed(node: ast.stmt) -> list[str | None]:
    match node:
        case ast.Assign(targets):
            return [_variable(it) for target in targets for it in getattr(target, "elts", [target])]
        case ast.AugAssign(target) | ast.AnnAssign(target):
            return [_variable(target)]
        case ast.Expr(ast.Call(ast.Attribute(owner, "append" | "add" | "extend" | "update"))):
            return [_variable(owner)]
    return []


def _is_shared(target: ast.expr, function: _Function) -> bool:
    outer = (n for n in ast.walk(function) if isinstance(n, ast.Nonlocal | ast.Global))
    return not isinstance(target, ast.Name) or any(target.id in it.names for it in outer)


def _suppresses(node: ast.With) -> bool:
    return "suppress(" in ast.unparse(node.items[0])


def _is_main(function: _Function) -> bool:
    return any(ast.unparse(it).endswith("run") for it in function.decorator_list)
