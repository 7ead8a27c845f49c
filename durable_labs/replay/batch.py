"""One run of `labs replay`: gather the histories, replay them, and show progress."""

import linecache
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from durable_labs.files import show_path
from durable_labs.model.finding import Finding
from durable_labs.replay.model import HistoryFile, Setup
from durable_labs.replay.pool import replay_all
from durable_labs.replay.reports import Terminal
from durable_labs.replay.verdicts import Verdicts


def download(
    address: str,
    namespace: str,
    query: str | None,
    limit: int | None,
    folder: Path,
    console: Console,
) -> list[HistoryFile]:
    import asyncio

    from durable_labs.replay.fetch import fetch

    with _progress(console, "Fetching", lambda: None) as advance:
        return asyncio.run(fetch(address, namespace, query, limit, folder, advance))


def replay(
    find: Callable[[], Iterable[HistoryFile]],
    setup: Setup,
    width: int,
    console: Console,
    strict: bool,
) -> Verdicts:
    """`find` is called twice where progress is shown, so that no list of files is kept."""
    verdicts, terminal = Verdicts(), Terminal(console, strict)
    with (
        _progress(console, "Replaying", lambda: sum(1 for _ in find())) as advance,
        closing(replay_all(find(), setup, width)) as replayed,
    ):
        for job, verdict in replayed:
            verdict.finding = verdict.finding and _with_source(verdict.finding)
            verdicts.add(job.number, job.skip, verdict)
            terminal.add(verdict)
            if not job.skip:
                advance()
    if verdicts.counts:
        terminal.end(verdicts)
    return verdicts


@contextmanager
def _progress(
    console: Console, label: str, total: Callable[[], int | None]
) -> Iterator[Callable[[], None]]:
    if not console.is_terminal or console.quiet:
        yield lambda: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as progress:
        task = progress.add_task(label, total=total())
        yield lambda: progress.advance(task)


def _with_source(finding: Finding) -> Finding:
    if not (place := finding.place):
        return finding
    return replace(finding, file=show_path(place.file), source=linecache.getline(*place).strip())
