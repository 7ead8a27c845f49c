"""Each grader's list of checks. Importing graders is slow, so the lists are kept on disk."""

import hashlib
import json
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from durable_labs.errors import KitError
from durable_labs.files import write_whole

_COLLECTOR = Path(__file__).parents[1] / "judge" / "collect.py"


@dataclass(frozen=True)
class CheckSpec:
    name: str
    task: int
    points: int
    needs: tuple[str, ...]
    """The checks that must pass before this one runs."""
    promises: tuple[int, ...] = ()
    hidden: bool = False


class CheckLists:
    """Those of one course, as its files were when the first was asked for."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def of(self, grader: Path) -> list[CheckSpec]:
        found = self._lists[str(grader.relative_to(self._root))]
        if isinstance(found, str):
            raise KitError(f"The grader cannot be loaded. This is no fault of an answer.\n{found}")
        return [
            CheckSpec(name, task, points, tuple(needs), tuple(promises), hidden)
            for name, task, points, needs, promises, hidden in found
        ]

    @cached_property
    def _lists(self) -> dict[str, Any]:
        """By grader: its checks, or why it cannot be imported."""
        cache, key = self._root / "graders" / "__pycache__" / "checks.json", self._key()
        with suppress(OSError, ValueError, LookupError, TypeError):
            if (stored := json.loads(cache.read_bytes()))["key"] == key:
                return dict(stored["lists"])
        lists = self._collect()
        if not any(isinstance(found, str) for found in lists.values()):
            with suppress(OSError):
                write_whole(cache, json.dumps({"key": key, "lists": lists}).encode())
        return lists

    def _key(self) -> str:
        """A check's points may come from any file beside the graders, or from a module above."""
        patterns = ("*.py", "services/*.py", "graders/[!_]*/*")
        files = [_COLLECTOR, *(path for it in patterns for path in self._root.glob(it))]
        digest = hashlib.sha256()
        for path in sorted(filter(os.path.isfile, files), key=str):
            digest.update(os.fsencode(path.name) + path.read_bytes())
        return digest.hexdigest()

    def _collect(self) -> dict[str, Any]:
        """In another process, or the judges forked from this one would find stale modules."""
        import subprocess

        command = [sys.executable, "-P", "-B", "-m", "durable_labs.judge.collect", str(self._root)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise KitError(f"The graders cannot be listed: {done.stderr.strip()[-500:]}")
        return dict(json.loads(done.stdout))
