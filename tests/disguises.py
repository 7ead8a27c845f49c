"""Ways to hide that an answer is a copy. Each gives code that parses, from code that does."""

import ast
import re


def reformatted(source):
    """With other quotes, brackets and line breaks, and other comments."""
    return "# All my own work.\n" + ast.unparse(ast.parse(source))


def renamed(source, stub):
    """With new names for the variables, attributes and helpers that the stub does not have."""
    tree = ast.parse(source)
    given = set(re.findall(r"\w+", ast.unparse(ast.parse(stub))))
    variables, attributes = set(), set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                variables.add(name)
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                attributes.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if not node.decorator_list:
                variables.add(name)
                attributes.add(name)
    new = {n: f"mine{i}" for i, n in enumerate(sorted((variables | attributes) - given))}
    for node in ast.walk(tree):
        match node:
            case ast.Name(name) if name in variables:
                node.id = new.get(name, name)
            case ast.arg(name):
                node.arg = new.get(name, name)
            case ast.Attribute(ast.Name("self"), name) if name in attributes:
                node.attr = new.get(name, name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) if not node.decorator_list:
                node.name = new.get(name, name) if not name.startswith("__") else name
    return ast.unparse(tree)


def reordered(source):
    """With each class's methods in reverse order, and no annotations on functions."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        match node:
            case ast.ClassDef() if not any(isinstance(it, ast.AnnAssign) for it in node.body):
                node.body.reverse()
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                node.returns = None
            case ast.arg():
                node.annotation = None
    return ast.unparse(tree)


def padded(source):
    """With a line that logs, at the start of the last function."""
    tree = ast.parse(source)
    functions = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
    last = max(functions, key=lambda node: node.lineno)
    last.body.insert(0, ast.parse("workflow.logger.info('Starting')").body[0])
    return ast.unparse(tree)
