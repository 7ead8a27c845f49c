"""Differences that a team has reviewed, in a file that it keeps beside its code."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from durable_labs.errors import UsageError
from durable_labs.files import write_whole
from durable_labs.model.records import Invalid, from_json, to_json
from durable_labs.replay.model import Problem, Verdict

_SAMPLES = 10


@dataclass
class Entry:
    workflow: str
    what: str
    code: str
    """The text of the line, so that the entry survives when the line moves."""
    fields: list[str] = field(default_factory=list)
    reason: str = ""
    samples: dict[str, str] = field(default_factory=dict)
    """Digests of a few runs, and of the value that was reviewed for each."""


@dataclass
class _File:
    format: int
    accepted: list[Entry]


class Accepted:
    def __init__(self, path: Path | None, adding: bool) -> None:
        """With `adding`, every difference that it is shown is accepted."""
        self._path, self._adding = path, adding
        entries = _read(path) if path and (path.exists() or not adding) else []
        self._entries = {(it.workflow, it.what, it.code): it for it in entries}
        self._used: set[tuple[str, str, str]] = set()

    def covers(self, verdict: Verdict, problem: Problem) -> bool:
        if not problem.what:
            return False
        # A dropped signal is shown wherever the run happens to be.
        code = (problem.finding.source or "") if problem.verdict == "drift" else ""
        key = (verdict.workflow_type or "", problem.what, code)
        run = f"{verdict.workflow_id} {verdict.run_id} {problem.event_id}"
        run = hashlib.sha256(run.encode(errors="replace")).hexdigest()[:12]
        if self._adding:
            added = self._entries.setdefault(key, Entry(*key))
            added.fields = sorted({*added.fields, *problem.fields})
            if problem.digest and (run in added.samples or len(added.samples) < _SAMPLES):
                added.samples[run] = problem.digest
        if not (entry := self._entries.get(key)):
            return False
        self._used.add(key)
        is_as_reviewed = entry.samples.get(run, problem.digest) == problem.digest
        return is_as_reviewed and set(problem.fields) <= set(entry.fields)

    @property
    def unused(self) -> list[Entry]:
        return [entry for key, entry in self._entries.items() if key not in self._used]

    def save(self) -> None:
        assert self._path
        entries = [self._entries[key] for key in sorted(self._entries)]
        text = json.dumps(to_json(_File(1, entries)), indent=2)
        try:
            write_whole(self._path, f"{text}\n".encode())
        except OSError as error:
            raise UsageError(f"Cannot write {self._path}: {error.strerror}.") from None


def _read(path: Path) -> list[Entry]:
    try:
        stored = from_json(json.loads(path.read_bytes()), _File)
    except FileNotFoundError:
        raise UsageError(f"There is no file {path}. --accept makes it.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError, Invalid) as error:
        raise UsageError(f"{path} is not a file of accepted drift: {error}") from None
    if stored.format != 1:
        raise UsageError(f"{path} is in format {stored.format}, which needs a newer `labs`.")
    return stored.accepted
