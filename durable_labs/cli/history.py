"""`labs history`."""

from pathlib import Path

import click

from durable_labs.cli.options import OUTPUT, PATH, is_stdout, write
from durable_labs.errors import UsageError


@click.command()
@click.argument("file", type=PATH)
@click.option("--all", "whole", is_flag=True, help="Fold no steps away, and cut no values.")
@click.option("--events", is_flag=True, help="List the raw events instead of the summary.")
@click.option("--type", "types", multiple=True, help="List only events with this in their type.")
@click.option("--mark", type=int, metavar="EVENT", help="Point at the event with this ID.")
@click.option("--workflow-id", metavar="ID", help="For a history that does not hold its own.")
@click.option("--html", "html_path", type=OUTPUT, help="Write a self-contained timeline.")
@click.option(
    "--json", "json_path", type=OUTPUT, help="Write Temporal's standard JSON; - for stdout."
)
def history(
    file: Path,
    whole: bool,
    events: bool,
    types: tuple[str, ...],
    mark: int | None,
    workflow_id: str | None,
    html_path: Path | None,
    json_path: Path | None,
) -> None:
    """Tell the summary of a saved history, from any Temporal SDK."""
    from rich.console import Console

    from durable_labs.history.files import read_histories, to_json
    from durable_labs.history.listing import type_filter
    from durable_labs.history.summary import VALUE_LIMIT, Summary
    from durable_labs.report.summary import print_events, print_notes, print_summary

    keep = type_filter(types)
    histories = read_histories(file, workflow_id)
    if any(path and path.exists() and path.samefile(file) for path in (html_path, json_path)):
        raise UsageError(f"{file} is the history itself. Write to another file.")
    if mark is not None and not any(e.event_id == mark for h in histories for e in h.events):
        raise UsageError(f"{file} has no event {mark}.")
    summaries = [Summary(h, mark, None if whole else VALUE_LIMIT) for h in histories]

    if html_path:
        from durable_labs.report.html import history_page

        write(html_path, history_page(summaries))
    if json_path:
        texts = list(map(to_json, histories))
        write(json_path, texts[0] if len(texts) == 1 else f"[{','.join(texts)}]\n")

    # Last, so that the files are written even if a pager closes the pipe.
    console = Console(stderr=is_stdout(html_path, json_path))
    for index, summary in enumerate(summaries):
        if console.stderr:
            print_notes(summary, console)
            continue
        console.line(2 * bool(index))
        if events or types:
            print_events(summary, console, keep)
        else:
            print_summary(summary, console)
