"""For each patch in the code: how many open runs still depend on it, and what can be done."""

from collections import Counter
from dataclasses import dataclass

from durable_labs.files import show_path
from durable_labs.replay.model import Inventory, PatchCall, Reach, Verdict
from durable_labs.text import shorten


@dataclass
class Patch:
    id: str | None
    file: str
    line: int
    deprecated: bool
    open_runs: int
    """Of the workflows that it can be in."""
    needed_by: int
    """Open runs that took the old branch or, once it is deprecated, that need the call."""
    next_step: str
    """keep, deprecate, remove or unknown."""
    advice: str


class Patches:
    def __init__(self, has_every_open_run: bool) -> None:
        self._has_every_open_run = has_every_open_run
        self._open = Counter[str | None]()
        self._failed = Counter[str | None]()
        self._unreadable = 0
        self._old_branch = Counter[str | None]()
        self._marked = Counter[str | None]()

    def add(self, verdict: Verdict, reach: Reach) -> None:
        self._unreadable += verdict.verdict == "unreadable"
        if not reach.is_open or verdict.pinned_to or verdict.verdict == "unknown_workflow":
            return
        self._open[verdict.workflow_type] += 1
        self._failed[verdict.workflow_type] += verdict.fails(strict=False)
        self._old_branch.update(reach.old_branches)
        self._marked.update(reach.markers)

    def report(self, code: Inventory) -> list[Patch]:
        calls: dict[object, list[PatchCall]] = {}
        for call in code.patches:
            calls.setdefault(call.id or call.place, []).append(call)
        return [self._judge(alike) for alike in calls.values()]

    def _judge(self, calls: list[PatchCall]) -> Patch:
        call = min(calls, key=lambda it: it.deprecated)
        is_anywhere = not all(it.workflows for it in calls)
        types = set(self._open) if is_anywhere else {name for it in calls for name in it.workflows}
        open_runs = sum(self._open[name] for name in types)
        failed = sum(self._failed[name] for name in types) + self._unreadable
        needed_by = (self._marked if call.deprecated else self._old_branch)[call.id]
        need = "the call" if call.deprecated else "the old branch"

        step = "unknown"
        if call.id is None:
            advice = "its ID is worked out as the code runs, so its runs are not counted"
        elif needed_by:
            step, advice = (
                "keep",
                f"keep it. Open runs that need {need}: {needed_by:,} of {open_runs:,}",
            )
        elif failed:
            advice = f"these histories cannot show who needs {need}: {failed:,} did not replay"
        elif not open_runs and not self._has_every_open_run:
            advice = f"these histories cannot show who needs {need}: none is an open run with it"
        else:
            step = "remove" if call.deprecated else "deprecate"
            advice = f"it can be {step}d"
            if not self._has_every_open_run:
                advice += ", if these are all the open runs"
            advice += f". Open runs that need {need}: 0 of {open_runs:,}"
        file, line = show_path(call.place.file), call.place.line
        return Patch(call.id, file, line, call.deprecated, open_runs, needed_by, step, advice)


def describe_patch(patch: Patch) -> str:
    name = f" `{shorten(patch.id)}`" if patch.id else ""
    return f"Patch{name} at {patch.file}:{patch.line}: {patch.advice}."
