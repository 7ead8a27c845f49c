"""Every verdict of a run, kept on disk so that memory does not grow with their number."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from durable_labs.model.records import from_json
from durable_labs.replay.model import VERDICTS, Verdict

_EXAMPLES = 3


class Group(NamedTuple):
    """Histories that share a cause."""

    size: int
    examples: list[Verdict]
    types: list[str]


class Verdicts:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._database = sqlite3.connect("")
        self._database.execute(
            "CREATE TABLE verdicts (file, run, cause, type, body, PRIMARY KEY (file, run))"
        )
        self._database.execute("CREATE INDEX by_cause ON verdicts (cause, file, run)")

    def add(self, file: int, run: int, verdict: Verdict) -> None:
        self.counts[verdict.verdict] += 1
        row = (file, run, _cause(verdict), verdict.workflow_type, json.dumps(verdict, default=vars))
        self._database.execute("INSERT INTO verdicts VALUES (?, ?, ?, ?, ?)", row)

    def __iter__(self) -> Iterator[Verdict]:
        """In the order that the files were named."""
        return self._select("ORDER BY file, run")

    def groups(self) -> Iterator[Group]:
        """Drift first, then the failures, each with its commonest cause first."""
        causes = self._database.execute(
            "SELECT cause, count(*) FROM verdicts WHERE cause NOT NULL "
            "GROUP BY cause ORDER BY substr(cause, 1, 2), count(*) DESC, min(file)"
        )
        for cause, size in causes:
            examples = self._select("WHERE cause = ? ORDER BY file, run LIMIT ?", cause, _EXAMPLES)
            types = self._database.execute(
                "SELECT DISTINCT type FROM verdicts WHERE cause = ? ORDER BY type", (cause,)
            )
            yield Group(size, list(examples), [name for (name,) in types])

    def exit_code(self, strict: bool) -> int:
        if self.counts.keys() == {"unreadable"}:
            return 2
        return int(any(Verdict("", verdict=name).fails(strict) for name in self.counts))

    def close(self) -> None:
        self._database.close()

    def _select(self, clauses: str, *values: object) -> Iterator[Verdict]:
        for (body,) in self._database.execute(f"SELECT body FROM verdicts {clauses}", values):
            yield from_json(json.loads(body), Verdict)


def _cause(verdict: Verdict) -> str | None:
    """Messages hold each history's own values, so causes are told apart by line and remedy."""
    if not (finding := verdict.finding) or verdict.verdict == "unreadable":
        return None
    where = finding.place or (verdict.verdict != "unknown_workflow" and verdict.workflow_type)
    return json.dumps([VERDICTS.index(verdict.verdict), finding.code, where, finding.fix])
