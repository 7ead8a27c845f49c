"""Which package may import which. docs/architecture.md gives the reasons."""

import ast
import re
import subprocess
import sys

import pytest
from kit import ROOT

from durable_labs.course.findings import declared_codes
from durable_labs.model.causes import causes

LAYERS = [
    {"__version__", "errors", "files", "text", "services"},
    {"binary", "debug", "machine", "model", "sdk"},
    {"course", "history", "processes"},
    {"protocol", "report", "tracing"},
    {"host", "judge", "live", "replay"},
    {"grading"},
    {"authoring", "confinement", "student"},
    {"classroom", "export"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
ENGINE = sorted((ROOT / "durable_labs").rglob("*.py"))
GRADERS = sorted(ROOT.glob("graders/*/*.py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def package_of(path):
    return path.relative_to(ROOT / "durable_labs").parts[0].removesuffix(".py")


def test_a_package_imports_only_those_below_it():
    breaches = [
        (str(path), name)
        for path in ENGINE
        for name in imports(path)
        if name.startswith("durable_labs.")
        and (other := name.split(".")[1]) != package_of(path)
        and LEVEL[other] >= LEVEL[package_of(path)]
    ]
    assert breaches == []


def test_only_one_package_imports_the_sdks_private_parts():
    private = re.compile(r"temporalio\.(bridge|(.*\.)?_)")
    users = {
        path.parent.name for path in ENGINE + GRADERS if any(map(private.match, imports(path)))
    }
    assert users == {"sdk"}


@pytest.mark.parametrize("path", GRADERS, ids=lambda path: path.name)
def test_a_grader_keeps_to_the_authors_api(path):
    allowed = re.compile(r"durable_labs\.(judge\.\w+|services\..*|host\.calls(\.\w+)?)")
    ours = [name for name in imports(path) if name.startswith("durable_labs")]
    assert [name for name in ours if not allowed.fullmatch(name)] == []


def test_every_code_that_a_grader_gives_is_declared():
    given = set()
    for node in (node for path in GRADERS for node in ast.walk(ast.parse(path.read_text()))):
        match node:
            case ast.Call(ast.Name("expect"), [_, ast.Constant(code), *_]) | ast.Call(
                ast.Name("fail") | ast.Attribute(attr="ends"), [ast.Constant(code), *_]
            ):
                given.add(code)
    assert "missed-signal" in given
    assert given - {*declared_codes(ROOT), *causes()} == set()


def test_the_replaying_process_needs_only_temporalio():
    def imported(module):
        script = f"import sys, {module}; print(*sys.modules)"
        names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
        return {name.partition(".")[0] for name in names} - sys.stdlib_module_names

    ours = imported("durable_labs.replay.process") - imported("temporalio.worker")
    assert ours == {"durable_labs"}
