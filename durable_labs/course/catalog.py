"""A course's labs, and choosing among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from durable_labs.course.checks import CheckLists
from durable_labs.course.spec import LabSpec
from durable_labs.errors import UsageError
from durable_labs.files import show_path

_GRADERS = "graders/*/test_lab[0-9]*_*.py"


def _enclosing(pattern: str) -> Path | None:
    here = Path.cwd()
    return next((path for path in (here, *here.parents) if any(path.glob(pattern))), None)


def find_workspace() -> Path:
    """The folder that holds the learner's answers."""
    return _enclosing("exercises/") or Path.cwd()


def require_workspace() -> Path:
    if workspace := _enclosing("exercises/"):
        return workspace
    raise UsageError(
        "There is no exercises folder here or above. Change to your workspace,\n"
        "or make one with `labs init DIR`."
    )


@dataclass(frozen=True)
class Course:
    root: Path

    @classmethod
    def find(cls) -> Self:
        """The course around the current folder, or else the one that came with the kit."""
        package = Path(__file__).parents[1]
        shipped = package / "_course"
        return cls(_enclosing(_GRADERS) or (shipped if shipped.is_dir() else package.parent))

    @cached_property
    def labs(self) -> list[LabSpec]:
        graders = sorted(self.root.glob(_GRADERS))
        lists = CheckLists(self.root)
        labs: dict[str, LabSpec] = {}
        for grader in graders:
            lab = LabSpec(self.root, grader.parent.name, grader.stem.removeprefix("test_"), lists)
            if (first := labs.setdefault(lab.id, lab)) is not lab:
                raise UsageError(
                    f"Lab {lab.id} has two graders: {show_path(first.grader)} and "
                    f"{show_path(grader)}. Remove one, or give it another number."
                )
        return list(labs.values())

    def select(self, words: Sequence[str]) -> list[LabSpec]:
        """The labs named by number, name, file, track or range. No words select them all."""
        chosen = {lab for word in words for lab in self._matching(word)}
        return [lab for lab in self.labs if lab in chosen or not words]

    def one(self, word: str) -> LabSpec:
        labs = self._matching(word)
        if len(labs) > 1:
            raise UsageError(f"'{word}' is {len(labs)} labs. Name one, such as {labs[0].id}.")
        return labs[0]

    def _matching(self, word: str) -> list[LabSpec]:
        key = Path(word).stem.lower().removeprefix("test_")
        if span := re.fullmatch(r"(\d+)-(\d+)", key):
            labs = [lab for lab in self.labs if int(span[1]) <= int(lab.id) <= int(span[2])]
        else:
            labs = [lab for lab in self.labs if key.replace("-", "_") in _names(lab)]
        if labs:
            return labs

        import difflib

        known = sorted({name for lab in self.labs for name in _names(lab)})
        close = difflib.get_close_matches(key, known, n=1)
        advice = f"Did you mean {close[0]}?" if close else "`labs list` shows them all."
        raise UsageError(f"There is no lab '{word}'. {advice}")


def _names(lab: LabSpec) -> set[str]:
    return {lab.id, f"lab{lab.id}", lab.name, lab.stem, lab.track, *lab.track.split("_", 1)}
