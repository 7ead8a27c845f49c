"""Deadlines, and what missing one costs."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal, Self

from durable_labs.errors import UsageError

_PENALTY = re.compile(r"(\d+(?:\.\d+)?) ?%(?: ?(?:/|per |an? ) ?(day|hour))?")
_PERIODS = {"day": timedelta(days=1), "hour": timedelta(hours=1)}


def read_time(text: str) -> datetime:
    """A date alone means the end of that day."""
    with suppress(ValueError):
        return _in_range(datetime.combine(date.fromisoformat(text), time.max), text)
    try:
        return _in_range(datetime.fromisoformat(text), text)
    except ValueError:
        raise UsageError(
            f"{text!r} is not a time. Write 2027-03-01, 2027-03-01 23:59 or 2027-03-01T23:59-05:00."
        ) from None


def _in_range(moment: datetime, text: str) -> datetime:
    if not 2000 <= moment.year < 3000:
        raise UsageError(f"{text!r} is not in this millennium.")
    return moment


@dataclass(frozen=True)
class Penalty:
    percent: float
    """Of the points that could be earned."""
    per: Literal["day", "hour"] | None = None
    """It is taken for each of these that has begun, or else once."""

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _PENALTY.fullmatch("0%" if text == "0" else text.strip().lower())
        if not found or float(found[1]) > 100:
            raise UsageError(f"{text!r} is not a penalty. Write 20%, 10%/day, 1%/hour or 0.")
        return cls(float(found[1]), "day" if found[2] == "day" else "hour" if found[2] else None)

    def __str__(self) -> str:
        return f"{self.percent:g}%/{self.per}" if self.per else f"{self.percent:g}%"

    def periods(self, delay: timedelta) -> int:
        """Work that is late by an unknown time has begun at least one."""
        return max(1, math.ceil(delay / _PERIODS[self.per])) if self.per else 1

    def percent_for(self, delay: timedelta) -> float:
        return min(100, self.percent * self.periods(delay))

    def describe(self, delay: timedelta) -> str:
        if not (self.per and delay):
            return "Late"
        count = self.periods(delay)
        return f"{count} {self.per}{'s' if count > 1 else ''} late"


def delay_of(submitted: datetime, due: datetime, class_due: datetime | None) -> timedelta:
    """A time with no zone is in that of the class's deadline, or else in the machine's."""
    zone = class_due.tzinfo if class_due else None
    sent, limit = (it.replace(tzinfo=it.tzinfo or zone).astimezone() for it in (submitted, due))
    return sent - limit
