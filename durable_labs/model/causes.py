"""The causes that any lab can show, which causes.toml explains."""

import re
from pathlib import Path
from typing import Any

from durable_labs.model.finding import Finding, Place
from durable_labs.text import shorten

known: dict[str, dict[str, Any]] = {}
"""Filled on first use. A process whose Python cannot read TOML is sent them."""


def causes() -> dict[str, dict[str, Any]]:
    """The causes that are common to all labs, by code."""
    if not known:
        import tomllib

        known.update(tomllib.loads(Path(__file__).with_name("causes.toml").read_text("utf-8")))
    return known


def explain(code: str, happened: str, place: Place | None = None) -> Finding:
    """Join what happened to the standing explanation of its cause."""
    cause = causes()[code]
    return Finding(code, f"{happened}\n{cause['why']}".strip("\n"), cause["fix"]).at(place)


def recognise(error: str) -> str | None:
    """The code of the cause that gives errors like this one, written as `Type: message`."""
    for code, cause in causes().items():
        if any(re.search(pattern, error) for pattern in cause.get("errors", ())):
            return code
    return None


def explain_error(error: str, otherwise: str, subject: str, place: Place | None) -> Finding:
    """Explain an error by its recognised cause, or else by the cause `otherwise`."""
    code = recognise(error) or otherwise
    if code == "todo":
        return explain(code, error.rpartition("NotImplementedError")[2].lstrip(": "), place)
    # The sandbox goes on to advise passing the import through, which is seldom the right fix.
    error = error.partition(" If this is code from a module")[0].replace(".__call__", "")
    return explain(code, f"{subject} {shorten(error, 240)}", place)
