"""The right and wrong answers that prove a grader."""

import tomllib
from dataclasses import dataclass
from typing import Any

from durable_labs.course import stubs
from durable_labs.course.answers import Answer
from durable_labs.course.spec import LabSpec
from durable_labs.errors import UsageError


@dataclass(frozen=True)
class Catch:
    """How a wrong answer must be caught."""

    check: str
    finding: str
    at: str
    """Text on the line to be blamed; empty where no line is at fault."""
    promise: int | None = None
    """The only one that it breaks."""
    also: str = ""
    """Text on a line that the finding must show as related."""


@dataclass(frozen=True)
class Variant:
    name: str
    answer: Answer
    catch: Catch | None = None


def right_variants(lab: LabSpec) -> list[Variant]:
    return [
        Variant(path.stem, Answer.read(path)) for path in sorted(lab.variants.glob("right_*.py"))
    ]


def wrong_variants(lab: LabSpec) -> list[Variant]:
    """The entries of wrong.toml: edits to the solution, and `stub` for the stub itself."""
    file = lab.variants / "wrong.toml"
    try:
        entries = tomllib.loads(file.read_text("utf-8"))
        return [_wrong(lab, name, entry) for name, entry in entries.items()]
    except KeyError as key:
        raise UsageError(f"{file}: an entry has no {key}.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"{file}: {error}") from None


def _wrong(lab: LabSpec, name: str, entry: dict[str, Any]) -> Variant:
    source = stubs.pristine(lab) if name == "stub" else lab.solution.read_text("utf-8")
    for old, new in entry.get("edits", ()):
        if source.count(old) != 1:
            raise ValueError(f"[{name}] replaces {old!r}, which occurs {source.count(old)} times.")
        source = source.replace(old, new)
    for key in ("at", "also"):
        text = entry.get(key, "")
        if not isinstance(text, str) or not any(text in line for line in source.split("\n")):
            raise ValueError(
                f"[{name}] has {key} = {text!r}. That must be text on one line of the answer, "
                "after its edits."
            )
    catch = Catch(
        entry["check"], entry["finding"], entry["at"], entry.get("promise"), entry.get("also", "")
    )
    return Variant(name, Answer(lab.solution, source.encode()), catch)
