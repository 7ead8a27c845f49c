"""One lab's files, and what can be read from them."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from durable_labs.course.checks import CheckLists, CheckSpec
from durable_labs.errors import UsageError


@dataclass(frozen=True)
class LabSpec:
    root: Path
    track: str
    stem: str
    """The name that the lab's files share, such as `lab103_signal`."""
    check_lists: CheckLists | None = field(default=None, compare=False, repr=False)
    """Shared by a course's labs."""

    @property
    def id(self) -> str:
        return self.stem.partition("_")[0].removeprefix("lab")

    @property
    def name(self) -> str:
        return self.stem.partition("_")[2]

    @property
    def file_name(self) -> str:
        return f"{self.stem}.py"

    def exercise(self, workspace: Path) -> Path:
        return workspace / "exercises" / self.track / self.file_name

    @property
    def lesson(self) -> Path:
        return self.exercise(self.root).with_suffix(".md")

    @property
    def solution(self) -> Path:
        return self.root / "solutions" / self.track / self.file_name

    @property
    def variants(self) -> Path:
        return self.solution.parent / "variants" / f"lab{self.id}"

    @property
    def grader(self) -> Path:
        return self.root / "graders" / self.track / f"test_{self.file_name}"

    @property
    def histories(self) -> Path:
        return self.grader.parent / "histories" / f"lab{self.id}"

    @cached_property
    def front_matter(self) -> dict[str, Any]:
        import yaml

        loader = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
        return dict(yaml.load(self._lesson_parts[0], loader))

    @property
    def title(self) -> str:
        """A plain title needs no YAML, which is slow to import."""
        plain = re.search(r"(?m)^title: (\w[\w ,'-]*\w)$", self._lesson_parts[0])
        return plain[1] if plain else str(self.front_matter["title"])

    @property
    def hidden_points(self) -> int:
        """Those of its hidden checks. A hand-out lacks the checks, so its lesson has the number."""
        if stated := re.search(r"(?m)^hidden_points: (\d+)$", self._lesson_parts[0]):
            return int(stated[1])
        return sum(check.points for check in self.checks if check.hidden)

    @property
    def text(self) -> str:
        """The lesson, without its front matter and its hints."""
        return self._lesson_parts[1].partition("\n## Hints\n")[0].strip()

    @cached_property
    def promises(self) -> dict[int, str]:
        """The numbered entries of the lesson's contract. Each is one paragraph."""
        contract = self.text.partition("## Contract\n")[2].partition("\n## ")[0]
        entries = re.findall(r"(?m)^(\d+)\. (.*(?:\n +\S.*)*)", contract)
        return {int(number): " ".join(text.split()) for number, text in entries}

    def hints(self, task: int) -> list[str]:
        """The hints for a task, from a nudge to nearly the answer."""
        pattern = r"<summary>Task (\d+), hint \d+</summary>(.*?)</details>"
        found = re.findall(pattern, self._lesson_parts[1], re.DOTALL)
        return [text.strip() for number, text in found if int(number) == task]

    @cached_property
    def _lesson_parts(self) -> tuple[str, str]:
        parts = re.match(r"---\n(.*?)\n---\n(.*)", self.lesson.read_text("utf-8-sig"), re.DOTALL)
        if not parts:
            raise UsageError(f"{self.lesson} must begin with front matter between two --- lines.")
        return parts[1], parts[2]

    @cached_property
    def checks(self) -> list[CheckSpec]:
        """Raises KitError if the grader cannot be imported."""
        return (self.check_lists or CheckLists(self.root)).of(self.grader)

    def select(self, words: str | None) -> list[CheckSpec]:
        """The checks whose names hold these words, and the checks that they need."""
        wanted = {c.name for c in self.checks if sentence(words or "") in c.name}
        for check in reversed(self.checks):
            if check.name in wanted:
                wanted.update(check.needs)
        return [check for check in self.checks if check.name in wanted]


def sentence(function_name: str) -> str:
    return function_name.removeprefix("test_").replace("_", " ")
