"""Every verdict of a run, kept on disk so that memory does not grow with their number."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from durable_labs.model.records import from_json
from durable_labs.replay.model import VERDICTS, Problem, Verdict, fails

_EXAMPLES = 3


class Group(NamedTuple):
    """Histories that share a cause."""

    problem: Problem
    """As the first example has it."""
    size: int
    examples: list[Verdict]
    types: list[str]


class Verdicts:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._database = sqlite3.connect("")
        self._database.executescript(
            "CREATE TABLE verdicts (file, run, type, body, PRIMARY KEY (file, run));"
            "CREATE TABLE causes (cause, file, run, position, PRIMARY KEY (cause, file, run));"
        )

    def add(self, file: int, run: int, verdict: Verdict) -> None:
        self.counts[verdict.verdict] += 1
        row = (file, run, verdict.workflow_type, json.dumps(verdict, default=vars))
        self._database.execute("INSERT INTO verdicts VALUES (?, ?, ?, ?)", row)
        if verdict.verdict not in ("pinned", "unreadable"):
            for position, problem in enumerate(verdict.open_problems):
                cause = (_cause(verdict, problem), file, run, position)
                self._database.execute("INSERT OR IGNORE INTO causes VALUES (?, ?, ?, ?)", cause)

    def __iter__(self) -> Iterator[Verdict]:
        """In the order that the files were named."""
        for (body,) in self._database.execute("SELECT body FROM verdicts ORDER BY file, run"):
            yield from_json(json.loads(body), Verdict)

    def groups(self) -> Iterator[Group]:
        """Drift first, then the failures, each with its commonest cause first."""
        query = self._database.execute
        causes = query(
            "SELECT cause, count(*) FROM causes GROUP BY cause "
            "ORDER BY substr(cause, 1, 2), count(*) DESC, min(file), min(position)"
        )
        having = "FROM causes JOIN verdicts USING (file, run) WHERE cause = ?"
        for cause, size in causes:
            first = f"SELECT position, body {having} ORDER BY file, run LIMIT {_EXAMPLES}"
            rows = query(first, (cause,)).fetchall()
            examples = [from_json(json.loads(body), Verdict) for _, body in rows]
            types = query(f"SELECT DISTINCT type {having} ORDER BY type", (cause,))
            problem = examples[0].open_problems[rows[0][0]]
            yield Group(problem, size, examples, [name for (name,) in types])

    def exit_code(self, strict: bool) -> int:
        if self.counts.keys() == {"unreadable"}:
            return 2
        return int(any(fails(name, strict) for name in self.counts))

    def close(self) -> None:
        self._database.close()


def _cause(verdict: Verdict, problem: Problem) -> str:
    """Messages hold each history's own values, so causes are told apart by line and remedy."""
    finding = problem.finding
    place = None if problem.verdict == "dropped" else finding.place
    where = place or (problem.verdict != "unknown_workflow" and verdict.workflow_type)
    rank = VERDICTS.index(problem.verdict)
    return json.dumps([rank, finding.code, where, problem.what, finding.fix])
