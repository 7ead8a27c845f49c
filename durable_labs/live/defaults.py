"""What a lesson's `live` front matter says, and what a command line changes in it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from durable_labs.course import Course, LabSpec
from durable_labs.errors import UsageError


@dataclass(frozen=True)
class Invocation:
    """A workflow type, signal, query or update, with its arguments."""

    name: str
    args: list[Any]


def live(lab: LabSpec) -> dict[str, Any]:
    if not (found := lab.front_matter.get("live")):
        raise UsageError(
            f"Lab {lab.id} has no workflow to run.\n"
            f'See "Watch it live" in `labs show {lab.id}` for what to try instead.'
        )
    return dict(found)


def call(
    lab: LabSpec, kind: str, name: str | None = None, inputs: Sequence[str] = ()
) -> Invocation:
    """The lab's `workflow`, `signal`, `query` or `update`, or the one named in its place."""
    given = live(lab)
    default = given.get(kind, {})
    if kind == "workflow":
        default = {"name": default, "args": given.get("args")}
    if not (name := name or default.get("name")):
        raise UsageError(f"Lab {lab.id} has no {kind}. If your code has one, give its --name.")
    # A lab's workflows tend to take the same input. Its handlers do not.
    args = default.get("args") if kind == "workflow" or name == default.get("name") else None
    return Invocation(name, list(map(parse, inputs)) or args or [])


def parse(text: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError):
        raise UsageError(
            f"The input {text[:60]!r} is not JSON. A string needs its own quotes: '\"like this\"'."
        ) from None
    return value


def routes(course: Course) -> dict[str, LabSpec]:
    """The labs that `labs live api` serves, by path."""
    found = {lab.front_matter.get("live", {}).get("route", ""): lab for lab in course.labs}
    return {path: lab for path, lab in found.items() if path}


def route_groups(course: Course) -> dict[str, list[LabSpec]]:
    """The labs under one prefix, such as /emails, do one job in different ways."""
    groups: dict[str, list[LabSpec]] = {}
    for path, lab in routes(course).items():
        if prefix := path.rpartition("/")[0]:
            groups.setdefault(prefix, []).append(lab)
    return groups


def search_attributes(course: Course) -> dict[str, str]:
    """The type of each attribute that some lab needs."""
    wanted = (lab.front_matter.get("live", {}).get("search_attributes", {}) for lab in course.labs)
    return {name: kind for attributes in wanted for name, kind in attributes.items()}
