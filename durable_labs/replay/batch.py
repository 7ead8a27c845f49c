"""One run of `labs replay`: replay the histories, settle each verdict, and add them up."""

import linecache
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

from rich.console import Console

from durable_labs.files import show_path
from durable_labs.model.finding import Finding
from durable_labs.replay.accepted import Accepted
from durable_labs.replay.advice import for_a_project
from durable_labs.replay.coverage import Coverage
from durable_labs.replay.model import VERDICTS, HistoryFile, Inventory, Setup, Verdict
from durable_labs.replay.patches import Patches
from durable_labs.replay.pool import replay_all
from durable_labs.replay.verdicts import Verdicts


@dataclass
class Batch:
    setup: Setup
    accepted: Accepted
    patches: Patches
    coverage: Coverage
    strict: bool = False
    min_coverage: float = 0
    is_lab: bool = False
    code: Inventory = field(default_factory=Inventory)
    verdicts: Verdicts = field(default_factory=Verdicts)
    with_accepted: int = 0
    """How many histories had a difference that was accepted."""

    def run(self, files: Iterable[HistoryFile], width: int) -> Iterator[tuple[bool, Verdict]]:
        """Each verdict, and whether it is the first of its file."""
        with closing(replay_all(files, self.setup, width, self._loaded)) as replayed:
            for job, verdict, reach in replayed:
                self._settle(verdict)
                self.verdicts.add(job.number, job.skip, verdict)
                self.coverage.add(verdict, reach)
                self.patches.add(verdict, reach)
                yield not job.skip, verdict

    @property
    def lacks_coverage(self) -> bool:
        return self.coverage.percent(self.code) < self.min_coverage

    @property
    def exit_code(self) -> int:
        return self.verdicts.exit_code(self.strict) or int(self.lacks_coverage)

    def _loaded(self, code: Inventory) -> None:
        self.code = code

    def _settle(self, verdict: Verdict) -> None:
        for problem in verdict.problems:
            problem.finding = self._for_display(problem.finding)
            problem.accepted = not verdict.pinned_to and self.accepted.covers(verdict, problem)
        self.with_accepted += any(problem.accepted for problem in verdict.problems)
        if not (problems := verdict.open_problems):
            return
        verdict.verdict = max((problem.verdict for problem in problems), key=VERDICTS.index)
        verdict.event_id, verdict.finding = problems[0].event_id, problems[0].finding
        if verdict.pinned_to and verdict.verdict != "unreadable":
            verdict.notes.append(
                f"it is PINNED to {verdict.pinned_to}, so it will never meet this code. "
                f"If it were moved here, it would be: {verdict.verdict.replace('_', ' ')}"
            )
            verdict.verdict = "pinned"

    def _for_display(self, finding: Finding) -> Finding:
        if not self.is_lab:
            finding = for_a_project(finding)
        if not (place := finding.place):
            return finding
        related = tuple(replace(it, file=show_path(it.file)) for it in finding.related)
        text = linecache.getline(*place).strip()
        return replace(finding, file=show_path(place.file), source=text, related=related)


@contextmanager
def progress(
    console: Console, label: str, total: Callable[[], int | None]
) -> Iterator[Callable[[], None]]:
    if not console.is_terminal or console.quiet:
        yield lambda: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(label, total=total())
        yield lambda: bar.advance(task)
