"""What of the code the histories reached, and what none did."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from durable_labs.files import show_path
from durable_labs.model.finding import Place
from durable_labs.replay.model import Inventory, Reach, Verdict

_SCHEMA = """
CREATE TABLE coverage_schema (version integer);
CREATE TABLE meta (key text, value text, unique (key));
CREATE TABLE file (id integer primary key, path text, unique (path));
CREATE TABLE context (id integer primary key, context text, unique (context));
CREATE TABLE line_bits (file_id integer, context_id integer, numbits blob,
    unique (file_id, context_id));
CREATE TABLE arc (file_id integer, context_id integer, fromno integer, tono integer,
    unique (file_id, context_id, fromno, tono));
CREATE TABLE tracer (file_id integer primary key, tracer text);
INSERT INTO coverage_schema VALUES (7);
INSERT INTO meta VALUES ('has_arcs', '0');
INSERT INTO context VALUES (1, '');
"""
"""coverage.py's data file, as its documentation describes it."""


class Coverage:
    def __init__(self, with_lines: bool) -> None:
        self.with_lines = with_lines
        self.idle = 0
        """Histories that passed without running any code."""
        self._handlers: dict[str | None, set[str]] = {}
        self._lines: set[Place] = set()

    def add(self, verdict: Verdict, reach: Reach) -> None:
        self._lines.update(reach.lines)
        if reach.ran:
            self._handlers.setdefault(verdict.workflow_type, set()).update(reach.handlers)
        elif verdict.verdict == "ok":
            self.idle += 1

    def missed_types(self, code: Inventory) -> list[str]:
        reached = set(self._handlers)
        if reached - {it.name for it in code.workflows}:
            reached.add(None)
        return sorted(it.name or "(dynamic)" for it in code.workflows if it.name not in reached)

    def missed_handlers(self, code: Inventory) -> list[str]:
        return [
            f"{handler} of {it.name}"
            for it in code.workflows
            for handler in it.handlers
            if it.name and handler not in self._handlers.get(it.name, ())
        ]

    def missed_lines(self, code: Inventory) -> dict[str, list[int]]:
        missed = _by_file(_workflow_lines(code) - self._lines)
        return {show_path(file): lines for file, lines in missed.items()}

    def percent(self, code: Inventory) -> float:
        lines = _workflow_lines(code)
        return 100 * len(lines & self._lines) / len(lines) if lines else 100

    def as_json(self, code: Inventory) -> dict[str, Any]:
        return {
            "missed_types": self.missed_types(code),
            "missed_handlers": self.missed_handlers(code),
            "missed_lines": self.missed_lines(code) if self.with_lines else None,
            "percent": round(self.percent(code), 1) if self.with_lines else None,
            "histories_that_ran_no_code": self.idle,
        }

    def as_data_file(self, code: Inventory) -> bytes:
        """It has the files that hold workflows, and those whose functions a replay ran."""
        files = {line.file for line in _workflow_lines(code) | self._lines}
        run = _by_file(self._lines | set(code.lines_run))
        with closing(sqlite3.connect(":memory:")) as database:
            database.executescript(_SCHEMA)
            for id, file in enumerate(sorted(files), 1):
                bits = sum(1 << line for line in run.get(file, ()))
                blob = bits.to_bytes(bits.bit_length() // 8 + 1, "little")
                database.execute("INSERT INTO file VALUES (?, ?)", (id, file))
                database.execute("INSERT INTO line_bits VALUES (?, 1, ?)", (id, blob))
            database.commit()
            return database.serialize()


def _workflow_lines(code: Inventory) -> set[Place]:
    return {line for workflow in code.workflows for line in workflow.lines}


def _by_file(places: Iterable[Place]) -> dict[str, list[int]]:
    lines = defaultdict(list)
    for file, line in sorted(places):
        lines[file].append(line)
    return lines
