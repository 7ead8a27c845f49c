"""Set recorded commands beside issued ones, and explain where they part."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from durable_labs.history.commands import Command
from durable_labs.history.drift import both, in_arguments, twins
from durable_labs.model.causes import explain
from durable_labs.model.finding import Finding, Place
from durable_labs.text import shorten

_ROWS_BEFORE = 2
_ALWAYS_RECORDED = ("activity", "timer", "return", "fail", "continue as new")


@dataclass(frozen=True)
class Outcome:
    """What replaying one history showed."""

    verdict: str
    """ok, drift, nondeterministic, crashed, unknown_workflow or unreadable."""
    event_id: int | None = None
    finding: Finding | None = None


def explain_nondeterminism(
    recorded: list[Command], issued: list[Command], message: str, waiting: Place | None
) -> Outcome:
    """The first command that differs, in a table with the few before it."""
    # A patch marker on one side only may be a deprecated one, which replay passes over.
    shared = {c.id for c in recorded if c.kind == "patch"} & {
        c.id for c in issued if c.kind == "patch"
    }
    if "patch" not in message.lower() and "marker" not in message.lower():
        recorded, issued = (
            [c for c in side if c.kind != "patch" or c.id in shared] for side in (recorded, issued)
        )
    pairs, index = _align(recorded, issued, "nexus" in message.lower())
    if index is None:
        said = message.rpartition("Nondeterminism error: ")[2].partition('", source')[0]
        finding = explain("nondeterminism", f"Temporal says: {shorten(said, 240)}", waiting)
        named = re.search(r"HistoryEvent\(id: (\d+)", said)
        return Outcome("nondeterministic", int(named[1]) if named else None, finding)

    old, new = pairs[index]
    with_ids = bool(old and new and str(old) == str(new))
    rows = [f"  event  {'the history recorded':<30} your code asked for"]
    for i in range(max(0, index - _ROWS_BEFORE), index + 1):
        left, right = (_label(command, with_ids and i == index) for command in pairs[i])
        event = step.event_id if (step := pairs[i][0]) else ""
        rows.append(f"{'✗' if i == index else ' '} {event:>5}  {left:<30} {right}")
    finding = explain("nondeterminism", "\n".join(rows), new.place if new else waiting)
    rest = [command for command, _ in pairs[index:] if command]
    finding = replace(finding, fix=_likely_fix(old, new, rest) or finding.fix)
    return Outcome("nondeterministic", old.event_id if old else None, finding)


def find_drift(recorded: list[Command], issued: list[Command]) -> Outcome:
    """The first argument or result that differs between commands that replay took as the same."""
    for old, new in twins(recorded, issued):
        if old.kind != "memo" and (found := next(in_arguments(old, new), None)):
            return Outcome("drift", old.event_id, found.finding)
    return Outcome("ok")


def find_unissued(recorded: list[Command], issued: list[Command]) -> Outcome:
    """A recorded command that a replay is said to have passed without."""
    asked = Counter((command.kind, command.id) for command in issued)
    for old in recorded:
        asked[old.kind, old.id] -= 1
        if old.kind in (*_ALWAYS_RECORDED, "child") and asked[old.kind, old.id] < 0:
            happened = f"The code did not ask for event {old.event_id}: {old}."
            return Outcome("nondeterministic", old.event_id, explain("nondeterminism", happened))
    return Outcome("ok")


def find_unrecorded(recorded: list[Command], issued: list[Command]) -> Outcome:
    """A command past the last that an open run recorded, which Temporal lets pass."""
    known = {(command.kind, command.id) for command in recorded}
    for new in issued:
        if new.kind in _ALWAYS_RECORDED and (new.kind, new.id) not in known:
            happened = f"Where this open run waits, the code goes on.\n{both('nothing', new)}"
            why = "A worker would do this late, when the run next wakes."
            fix = "If runs that already wait should not, put it behind `workflow.patched(...)`."
            return Outcome("drift", None, Finding("drift", f"{happened}\n{why}", fix).at(new.place))
    return Outcome("ok")


def _align(
    recorded: list[Command], issued: list[Command], by_operation: bool
) -> tuple[list[tuple[Command | None, Command | None]], int | None]:
    """Commands side by side, and the first pair that differs."""
    # A local activity is recorded when it ends, so it need not be where the code asked for it.
    left, right = (
        {(it.name, it.id) for it in side if it.kind == "local activity"}
        for side in (recorded, issued)
    )
    for left_out in (left & right, set()):
        sides = (
            [it for it in side if it.kind != "local activity" or (it.name, it.id) not in left_out]
            for side in (recorded, issued)
        )
        pairs: list[Any] = list(zip_longest(*sides))
        index = next((i for i, it in enumerate(pairs) if not _same_step(it, by_operation)), None)
        waits_for_one = bool(issued) and issued[-1].kind == "local activity"
        if index is not None and (pairs[index][1] or not waits_for_one):
            break
    return pairs, index


def _same_step(pair: tuple[Command | None, Command | None], by_operation: bool) -> bool:
    old, new = pair
    if not old or not new or old.kind != new.kind:
        return False
    named = old.kind in ("activity", "local activity", "child", "patch")
    if named or (by_operation and old.kind == "nexus"):
        return (old.name, old.id) == (new.name, new.id)
    return True


def _label(command: Command | None, with_id: bool) -> str:
    if command is None:
        return "nothing"
    return shorten(f"{command.kind} ID {command.id}" if with_id else str(command), 30)


def _likely_fix(old: Command | None, new: Command | None, rest: list[Command]) -> str | None:
    if old and old.kind == "patch":
        return (
            f"This run took the patched path. Let `workflow.patched({old.id!r})` alone decide "
            "that, on replay too; or `workflow.deprecate_patch`, once no run takes the old path."
        )
    if old and new and str(old) == str(new):
        return "Build the ID from the input, the workflow's own ID or `workflow.uuid4()`."
    if not old or not new or new.kind == "patch":
        return None
    if any(str(later) == str(new) for later in rest):
        return (
            f"The code now skips or delays the {old.kind} that came first. Keep it there for runs "
            "that have begun, and put the new order behind `workflow.patched(...)`."
        )
    if old.kind == new.kind and old.kind in ("activity", "child"):
        decorator = "activity" if old.kind == "activity" else "workflow"
        return (
            f"If this is a renaming, keep the old name with `@{decorator}.defn(name=...)`. "
            "If it is a new step, put it behind `workflow.patched(...)`."
        )
    return None
