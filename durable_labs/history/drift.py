"""Values that differ between commands which replay took to be the same."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import Any, NamedTuple

from temporalio.api.common.v1 import Payload

from durable_labs.history.commands import Command
from durable_labs.history.values import decode_all
from durable_labs.model.causes import explain
from durable_labs.model.finding import Finding

_VALUE_WIDTH = 120
_NAMES = {"timer": "the timer's duration", "signal to": "the signal's name"}
_OTHER_NAMES = {
    "nexus": "the Nexus operation",
    "upsert": "the list of search attributes",
    "memo": "the list of memos",
}
_VALUES = {"return": "the result", "memo": "the value of {}"}
_TARGETS = {"signal to": "the signal's target", "cancel of": "the workflow to cancel"}


class Difference(NamedTuple):
    old: Command
    new: Command
    what: str
    before: str | list[Any]
    """A name, or decoded values."""
    after: str | list[Any]

    @property
    def finding(self) -> Finding:
        sides = (self.before, self.after)
        texts = [it if isinstance(it, str) else ", ".join(map(repr, it)) for it in sides]
        happened = f"At event {self.old.event_id}, {self.what} differs."
        return explain("drift", f"{happened}\n{both(*_cut_alike(texts))}", self.new.place)

    @property
    def fields(self) -> list[str]:
        """Where inside the values they differ, such as `0.address.city`."""
        if isinstance(self.before, str):
            return []
        if len(self.before) != len(self.after):
            return ["count"]
        pairs = enumerate(zip(self.before, self.after, strict=True))
        return [path for index, pair in pairs for path in _paths(str(index), *pair)]

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.after).encode()).hexdigest()[:12]


def twins(recorded: list[Command], issued: list[Command]) -> Iterator[tuple[Command, Command]]:
    """Each recorded command, with the issued one of the same kind and ID."""
    waiting: dict[tuple[str, str], deque[Command]] = defaultdict(deque)
    for command in issued:
        waiting[command.kind, command.id].append(command)
    for old in recorded:
        if queue := waiting[old.kind, old.id]:
            yield old, queue.popleft()


def in_arguments(old: Command, new: Command) -> Iterator[Difference]:
    """Differences in an input, a result, a timer's duration or a signal's name."""
    if old.kind in _NAMES and old.name != new.name:
        yield Difference(old, new, _NAMES[old.kind], old.name, new.name)
    if values := _differing(old.values, new.values):
        what = _VALUES.get(old.kind, "the input of {}").format(old)
        yield Difference(old, new, what, *values)


def find_differences(
    recorded: list[Command], issued: list[Command], workflow_type: str, run_ids: Sequence[str]
) -> Iterator[Difference]:
    """All of them, in the history's order. A run that was reset has had several `run_ids`."""
    pairs = list(twins(recorded, issued))
    paired = {id(command) for pair in pairs for command in pair}
    for kind in _TARGETS:  # Their ID is their target, so those left over have changed it.
        left, right = (
            [it for it in side if it.kind == kind and it.id and id(it) not in paired]
            for side in (recorded, issued)
        )
        pairs += zip(left, right, strict=False)
    for old, new in sorted(pairs, key=lambda pair: pair[0].event_id or 0):
        for found in (*_in_options(old, new, workflow_type), *in_arguments(old, new)):
            before, after = repr(found.before), repr(found.after)
            for run_id in run_ids[:-1]:
                before, after = (text.replace(run_id, run_ids[-1]) for text in (before, after))
            if before != after:
                yield found


def both(before: object, after: object) -> str:
    return f"  recorded:  {before}\n  on replay: {after}"


def _in_options(old: Command, new: Command, workflow_type: str) -> Iterator[Difference]:
    if old.id != new.id:
        yield Difference(old, new, _TARGETS[old.kind], old.id, new.id)
    if old.kind in _OTHER_NAMES and old.name != new.name:
        yield Difference(old, new, _OTHER_NAMES[old.kind], old.name, new.name)
    if old.next_type and old.next_type != (next_type := new.next_type or workflow_type):
        yield Difference(old, new, "the next run's type", old.next_type, next_type)
    for label, before, after in (
        ("memo", old.memo, new.memo),
        ("search attribute", old.search_attributes, new.search_attributes),
    ):
        # A next run inherits those that the code does not give.
        for key in sorted({*after, *(before if old.kind == "child" else ())}):
            sides = ([side[key]] if key in side else [] for side in (before, after))
            if values := _differing(*sides):
                yield Difference(old, new, f"the {label} `{key}` of {old}", *values)


def _differing(old: Sequence[Payload], new: Sequence[Payload]) -> tuple[Any, Any] | None:
    if list(old) == list(new):
        return None
    before, after = decode_all(old), decode_all(new)
    return None if before == after else (before, after)


def _paths(path: str, before: Any, after: Any) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted({*before, *after}):
            yield from _paths(f"{path}.{key}", before.get(key, ...), after.get(key, ...))
    elif before != after:
        yield path


def _cut_alike(texts: list[str]) -> list[str]:
    """Long values are cut so that their first difference shows."""
    same = len(commonprefix(texts))  # noqa: RUF071
    if same > _VALUE_WIDTH - 20:
        texts = [f"…{text[same - 30 :]}" for text in texts]
    return [
        f"{text[:_VALUE_WIDTH]}…" if len(text) > _VALUE_WIDTH else text or "nothing"
        for text in texts
    ]
