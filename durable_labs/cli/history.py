"""`labs history`."""

import gc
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
@click.option(
    "--workflow-id",
    metavar="ID",
    help="Which one in a folder, or the ID of a history that has none.",
)
@click.option("--data-converter", metavar="MODULE:NAME", help="Decode with this DataConverter.")
@click.option("--codec", metavar="MODULE:NAME", help="Decode with this PayloadCodec.")
@click.option("--python", metavar="PATH", help="The interpreter to run either in.")
@click.option(
    "--namespace", metavar="NAME", help="What the codec is told. Default: the Temporal CLI's."
)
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
    data_converter: str | None,
    codec: str | None,
    python: str | None,
    namespace: str | None,
    html_path: Path | None,
    json_path: Path | None,
) -> None:
    """Tell the summary of a saved history, from any Temporal SDK.

    For a folder, it follows the chain of runs in it.
    """
    gc.disable()  # A long history is millions of objects, and none of them is garbage.
    from rich.console import Console

    from durable_labs.history.chains import read_chain
    from durable_labs.history.files import read_histories, to_json
    from durable_labs.history.listing import type_filter
    from durable_labs.history.summary import VALUE_LIMIT, Summary
    from durable_labs.report.summary import print_events, print_notes, print_summary

    keep = type_filter(types)
    histories = (read_chain if file.is_dir() else read_histories)(file, workflow_id)
    if data_converter or codec:
        from durable_labs.replay.decoding import decode_histories
        from durable_labs.replay.interpreter import find_python
        from durable_labs.replay.model import Setup
        from durable_labs.sdk.connection import configured_namespace

        namespace = namespace or configured_namespace()
        setup = Setup(
            (), data_converter, namespace=namespace, codec=codec, python=find_python(python)
        )
        histories = decode_histories(histories, setup)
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
