"""What a student wrote, in a form that renaming, reformatting and reordering leave as it is."""

import ast
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Indel

MAX_CHARACTERS = 100_000
_EDITED = 0.7
"""A statement this much like one that is gone from the stub is an edit of that one."""

_BLOCKS = (ast.stmt, ast.ExceptHandler, ast.match_case)
_NO_LOGIC = ("annotation", "returns", "ctx", "type_params")

Tokens = tuple[str, ...]


class Statement(NamedTuple):
    """A simple statement, or the head of a compound one."""

    tokens: Tokens
    lines: range


def own_part(source: str, stub: list[Statement]) -> list[Statement]:
    """The answer's statements less the stub's. Of an edited one, only what was added is kept."""
    unused = Counter(statement.tokens for statement in stub)
    written = []
    for statement in statements(source):
        if unused[statement.tokens]:
            unused[statement.tokens] -= 1
        else:
            written.append(statement)
    gone = list(unused.elements())
    added = [Statement(_added(it.tokens, gone), it.lines) for it in written]
    return sorted((it for it in added if it.tokens), key=lambda it: it.tokens)


def _added(tokens: Tokens, gone: list[Tokens]) -> Tokens:
    like = process.extractOne(
        tokens, gone, scorer=Indel.normalized_similarity, score_cutoff=_EDITED
    )
    if not like:
        return tokens
    return tuple(tokens[it.dest_pos] for it in Indel.editops(like[0], tokens) if it.tag == "insert")


def statements(source: str) -> list[Statement]:
    """Without imports, docstrings and annotations. There are none in what does not parse."""
    if len(source) > MAX_CHARACTERS:
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
        chosen = _chosen_names(nodes)
        return [_statement(node, chosen) for node in nodes if _has_logic(node)]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def _has_logic(node: ast.AST) -> bool:
    match node:
        case ast.Import() | ast.ImportFrom() | ast.Pass() | ast.Expr(ast.Constant()):
            return False
    return isinstance(node, _BLOCKS)


def _chosen_names(nodes: list[ast.AST]) -> set[str]:
    """The names that the writer was free to choose. Those of attributes begin with a dot."""
    names = set()
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.ExceptHandler(name=str(name)):
                names.add(name)
            case ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
                names.add(name)
            case ast.Attribute(_, name, ast.Store()) | ast.AnnAssign(ast.Name(name)):
                names.add(f".{name}")
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.update((node.name, f".{node.name}"))
    return names


def _statement(node: ast.AST, chosen: set[str]) -> Statement:
    parts = list(_head(node))
    lines = [part.lineno for part in parts if hasattr(part, "lineno")]
    tokens = tuple(_token(part, chosen) for part in parts)
    return Statement(tokens, range(min(lines), max(lines) + 1))


def _head(node: ast.AST) -> Iterator[ast.AST]:
    """The node and its parts, up to the statements inside it."""
    yield node
    for field, value in ast.iter_fields(node):
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, ast.AST) and not (isinstance(part, _BLOCKS) or field in _NO_LOGIC):
                yield from _head(part)


def _token(node: ast.AST, chosen: set[str]) -> str:
    match node:
        case ast.Name(name):
            return "name" if name in chosen else name
        case ast.Attribute(_, name):
            return "." if f".{name}" in chosen else f".{name}"
        case ast.Constant(value):
            return repr(value)
        case ast.AnnAssign():
            return "Assign"
    return type(node).__name__
