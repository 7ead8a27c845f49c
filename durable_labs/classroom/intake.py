"""Decide, for each lab, what one student's answer is, or why only a person can tell."""

import ast
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from durable_labs.classroom.entries import Entry
from durable_labs.classroom.search import Search
from durable_labs.course import Course, LabSpec
from durable_labs.course.answers import Answer, choose
from durable_labs.course.filenames import answered_lab, lab_numbers
from durable_labs.text import shorten

Doubt = Literal["ambiguous", "unsettled"]

_HOLDS_NO_ANSWER = re.compile(
    r"(.*\.(md|toml|lock|json|ya?ml|cfg|ini|log|db|sqlite3?|pyc|csv)|makefile|licen[cs]e.*|readme.*"
    r"|requirements.*\.txt|conftest\.py|hatch_build\.py|__init__\.py)"
)
# Rich text, a web page, a notebook and a pointer to Git LFS, each saved under a lab's name.
_NOT_PYTHON = re.compile(r"\s*(\{\\rtf|<|\{\s*\"|version https://git-lfs|%PDF|$)")
_INSTALLED = {*sys.stdlib_module_names, "temporalio", "durable_labs", "services"}


@dataclass
class Work:
    files: dict[LabSpec, Answer] = field(default_factory=dict)
    doubts: dict[LabSpec, Doubt] = field(default_factory=dict)
    """The labs that get no score until a person has looked."""
    notes: list[str] = field(default_factory=list)


def take(sent: list[Entry], labs: Sequence[LabSpec]) -> Work:
    """Raises Refused."""
    search, work = Search(sent, {lab.id for lab in labs}), Work()
    for lab in labs:
        found = search.answers[lab.id]
        best = choose(lab, found)
        if len(best) > 1:
            work.doubts[lab] = "ambiguous"
            work.notes.append(f"Lab {lab.id} has different answers: {_some(_paths(best))}.")
        elif problem := _packaging_problem(lab, best[0] if best else None, search):
            work.doubts[lab] = "unsettled"
            work.notes.append(f"Lab {lab.id}: {problem}.")
        elif best:
            work.files[lab] = best[0]
            others = [it for it in found if it is not best[0] and it.source != best[0].source]
            if others:
                graded, passed_over = _some(_paths(best)), _some(_paths(others))
                work.notes.append(f"Lab {lab.id}: graded {graded}, not {passed_over}.")
    if absent := [lab.id for lab in labs if lab not in work.files and lab not in work.doubts]:
        work.notes.append(f"No file for lab {', '.join(absent)}.")
    return work


def _packaging_problem(lab: LabSpec, answer: Answer | None, search: Search) -> str | None:
    """Why a zero for this lab might come from how it was sent, and not from its code."""
    if not answer or not answer.is_started(lab):
        if files := _may_hold_answer(lab, search):
            return f"its answer may be in {_some(files)}, which cannot be graded as it is"
    elif answer.problem:
        return f"{_some([answer.path])} is larger than 1 MB"
    elif "\0" in answer.source or _NOT_PYTHON.match(answer.source):
        return f"{_some([answer.path])} is empty, or is not a Python file"
    elif modules := _own_imports(answer, search):
        return f"it imports the student's own `{modules[0]}`, and a lab is graded as one file"
    return None


def _may_hold_answer(lab: LabSpec, search: Search) -> list[Path]:
    known = {it.id for it in Course(lab.root).labs} if search.others else set()
    sent_a_lab = any(search.answers.values()) or any(
        answered_lab(path.name) in known for path in search.others
    )

    def may_hold(path: Path) -> bool:
        if not sent_a_lab:  # Then anything may be the work, or a link to it.
            return True
        named = lab_numbers(path.name) & known
        return not _HOLDS_NO_ANSWER.fullmatch(path.name.lower()) and (not named or lab.id in named)

    return [path for path in search.others if may_hold(path)]


def _own_imports(answer: Answer, search: Search) -> list[str]:
    """The modules that it imports from beside itself."""
    try:
        tree = ast.parse(answer.source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []  # Grading explains that.
    paths = [*search.others, *(it.path for found in search.answers.values() for it in found)]
    paths = [path for path in paths if path.suffix == ".py"]
    sent = {name for path in paths for name in path.with_suffix("").parts} - _INSTALLED
    imported = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imported.append("." * node.level + (node.module or ""))
    return [name for name in imported if name.startswith(".") or name.split(".")[0] in sent]


def _paths(files: Sequence[Answer]) -> list[Path]:
    return [file.path for file in files]


def _some(paths: Sequence[Path]) -> str:
    shown = ", ".join(shorten(str(path), 160) for path in paths[:4])
    return f"{shown} and {len(paths) - 4} more" if len(paths) > 4 else shown
