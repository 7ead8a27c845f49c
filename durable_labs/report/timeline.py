"""Lay a summary out in lanes.

Runs mix milliseconds with days, so everything is placed twice: by the clock, and on a fitted
scale, where each event gets some room and a wait grows only with its logarithm.
"""

import heapq
import math
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from temporalio.api.history.v1 import HistoryEvent

from durable_labs.history.steps import event_kind
from durable_labs.history.summary import Row, Summary
from durable_labs.history.values import seconds, show_roughly

_GROUPS = {
    "workflow": ("workflow",),
    "activities": ("activity", "local activity"),
    "timers": ("timer",),
    "children": ("child",),
    "Nexus": ("nexus",),
    "messages": ("signal", "update", "cancel request", "signal to", "cancel of"),
    "tasks": ("workflow task",),
    "other": ("patch", "marker", "upsert", "event"),
}
_LAST = 90.0
"""Where the last event lies, in percent. What is still open runs on past it."""
_TICKS = 8
_LANE, _THINNEST, _TALLEST_GROUP = 24, 0.25, 288


class Spot(NamedTuple):
    """Percent of the width, on each scale."""

    fitted: float
    clock: float


_EDGE = Spot(100, 100)


@dataclass(frozen=True)
class Bar:
    row: Row
    lane: int
    start: Spot
    end: Spot


@dataclass(frozen=True)
class Group:
    name: str
    bars: list[Bar]
    lanes: int

    @property
    def is_tall(self) -> bool:
        return self.lanes * _LANE > _TALLEST_GROUP

    @property
    def thin_lane(self) -> float:
        """The height of a lane when all are to be seen at once."""
        return max(_THINNEST, min(_LANE, _TALLEST_GROUP / self.lanes))


class Tick(NamedTuple):
    scale: str
    zoom: int
    """The least zoom at which it shows."""
    at: float
    label: str


class Timeline:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        events = summary.history.events
        # Time can step back: an activity's start is recorded only when it ends.
        times = list(accumulate((seconds(e.event_time) * summary.timed for e in events), max))
        self._elapsed = [time - times[0] for time in times]
        room = [0.25 if _is_task(e) else 1 for e in events[1:]]
        waits = [math.log10(1 + b - a) for a, b in pairwise(times)]
        fitted = _percent([0, *accumulate(map(sum, zip(room, waits, strict=True)))])
        spots = map(Spot, fitted, _percent(self._elapsed))
        self._spots = {event.event_id: spot for event, spot in zip(events, spots, strict=True)}
        self.zooms = [zoom for zoom in (1, 8, 64) if zoom == 1 or len(events) > 8 * zoom]

    @property
    def marked(self) -> Spot | None:
        return self._spots.get(self.summary.mark or 0)

    @cached_property
    def groups(self) -> list[Group]:
        run = self.summary.history.workflow
        whole = Row(
            "workflow",
            run.name,
            f" {self.summary.status}",
            self.summary.tone,
            run.events,
            lasts=True,
            open=run.pending,
        )
        kinds = defaultdict(list)
        names = {kind: name for name, members in _GROUPS.items() for kind in members}
        for row in (whole, *self.summary.rows):
            if row.kind in names:
                kinds[names[row.kind]].append(row)
        return [self._group(name, kinds[name]) for name in _GROUPS if name in kinds]

    @cached_property
    def ticks(self) -> list[Tick]:
        events, total = self.summary.history.events, self._elapsed[-1]
        notable = [i for i, e in enumerate(events) if not _is_task(e) or e is events[-1]]
        places = [self._spots[events[i].event_id].fitted for i in notable]
        ticks: dict[tuple[str, float], Tick] = {}
        for zoom in self.zooms:
            count, before = _TICKS * zoom, Tick("", 0, -100, "")
            for share in (n / count for n in range(count + 1)):
                index = min(bisect_left(places, share * _LAST), len(places) - 1)
                label = self._label(notable[index])
                if places[index] - before.at > 0.7 * _LAST / count and label != before.label:
                    before = Tick("fitted", zoom, places[index], label)
                    ticks.setdefault(("fitted", share), before)
                clock = Tick("clock", zoom, share * _LAST, show_roughly(share * total))
                ticks.setdefault(("clock", share), clock)
        return list(ticks.values())

    def _label(self, index: int) -> str:
        """The time that the run had reached by this event."""
        if self.summary.timed:
            return show_roughly(self._elapsed[index])
        return f"event {self.summary.history.events[index].event_id}"

    def _group(self, name: str, rows: list[Row]) -> Group:
        """Each step takes the first lane that is free, so lanes count what ran at once."""
        bars, lanes = [], 0
        busy: list[tuple[float, int]] = []
        free: list[int] = []
        for row, following in pairwise([*rows, None]):
            assert row
            start, end = self._spots[row.event_id], self._spots[row.events[-1].event_id]
            if row.open:
                end = _EDGE if self.summary.history.open else Spot(_LAST, _LAST)
            while busy and busy[0][0] <= start.fitted:
                heapq.heappush(free, heapq.heappop(busy)[1])
            lane = heapq.heappop(free) if free else lanes
            lanes = max(lanes, lane + 1)
            heapq.heappush(busy, (end.fitted, lane))
            if not row.lasts:  # Its label may use the room up to the next step.
                end = self._spots[following.event_id] if following else _EDGE
            bars.append(Bar(row, lane, start, end))
        return Group(name, bars, lanes)


def _is_task(event: HistoryEvent) -> bool:
    return event_kind(event).startswith("workflow_task_")


def _percent(values: list[float]) -> list[float]:
    return [_LAST * value / (values[-1] or 1) for value in values]
