"""Tell whether a cron expression, in any form that Temporal documents, fires every minute."""

import re

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_DAYS = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
_FIELDS = [(0, 59, []), (0, 23, []), (1, 31, []), (1, 12, _MONTHS), (0, 6, _DAYS)]
"""The first and last value of each, and the names of its values."""
_UNITS = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}


def is_every_minute(cron: str, *, in_schedule: bool) -> bool:
    """A Schedule's may also have a comment, a year, a second before those, or an offset."""
    text = cron.partition("#")[0] if in_schedule else cron
    if in_schedule and "?" in text:  # Only a cron workflow takes it for `*`.
        return False
    fields = re.sub(r"^(CRON_)?TZ=\S+", "", text.strip()).lower().split()
    if len(fields) == 2 and fields[0] == "@every":
        return _seconds(fields[1].partition("/")[0] if in_schedule else fields[1]) == 60
    if in_schedule and len(fields) == 7 and len(_values(fields[0], 0, 59, [])) == 1:
        fields = fields[1:]
    if in_schedule and len(fields) == 6 and fields[-1] == "*":
        fields = fields[:-1]
    return len(fields) == 5 and all(
        _values(field, first, last, names) >= set(range(first, last + 1))
        for field, (first, last, names) in zip(fields, _FIELDS, strict=True)
    )


def _seconds(duration: str) -> float:
    """The length of `1m`, `60s` or `0h1m0s`."""
    part = r"(\d+(?:\.\d+)?)(ms|h|m|s)"
    if not re.fullmatch(f"({part})+", duration):
        return 0
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(part, duration))


def _values(field: str, first: int, last: int, names: list[str]) -> set[int]:
    def value(word: str) -> int:
        return names.index(word[:3]) + first if word[:3] in names else int(word)

    values: set[int] = set()
    for part in field.split(","):
        span, _, step = part.partition("/")
        start, _, end = (f"{first}-{last}" if span in ("*", "?") else span).partition("-")
        try:
            stop = value(end) if end else last if step else value(start)
            values.update(range(value(start), min(stop, 60) + 1, int(step or 1)))
        except ValueError:
            return set()
    return values
