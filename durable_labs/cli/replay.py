"""`labs replay`."""

from pathlib import Path

import click

from durable_labs.cli.options import OUTPUT, PATH, write
from durable_labs.errors import UsageError
from durable_labs.processes import cores


@click.command()
@click.argument(
    "paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--code",
    multiple=True,
    metavar="FILE_OR_MODULE",
    help="The workflows: a file, folder, module or package. Repeatable.",
)
@click.option("--lab", metavar="LAB", help="Use your answer to this lab as the code.")
@click.option("--from", "source", type=PATH, metavar="DIR", help="Find the lab's file under DIR.")
@click.option("--data-converter", metavar="MODULE:NAME", help="The workers' DataConverter.")
@click.option("--plugin", "plugins", multiple=True, metavar="MODULE:NAME", help="A worker plugin.")
@click.option("--passthrough", multiple=True, metavar="MODULE", help="Pass it through the sandbox.")
@click.option("--workflow-id", metavar="ID", help="For histories that do not hold their own.")
@click.option("--address", metavar="HOST:PORT", help="Fetch histories from this server.")
@click.option(
    "--namespace",
    default="default",
    envvar="TEMPORAL_NAMESPACE",
    metavar="NAME",
    help="The runs' namespace.",
    show_default=True,
)
@click.option("--query", metavar="FILTER", help="Fetch only runs that match this list filter.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Fetch at most N runs.")
@click.option("--save", type=PATH, metavar="DIR", help="Keep the fetched histories in DIR.")
@click.option("--strict", is_flag=True, help="Fail on drift too.")
@click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Processes. Default: one for each core, up to 8.",
)
@click.option("--json", "json_path", type=OUTPUT, help="Write the verdicts as JSON; - for stdout.")
@click.option("--junit", "junit_path", type=OUTPUT, help="Write the verdicts as JUnit XML.")
def replay(
    paths: tuple[Path, ...],
    code: tuple[str, ...],
    lab: str | None,
    source: Path | None,
    data_converter: str | None,
    plugins: tuple[str, ...],
    passthrough: tuple[str, ...],
    workflow_id: str | None,
    address: str | None,
    namespace: str,
    query: str | None,
    limit: int | None,
    save: Path | None,
    strict: bool,
    jobs: int | None,
    json_path: Path | None,
    junit_path: Path | None,
) -> int:
    """Replay saved histories against code. PATH is a JSON file, a folder or a zip."""
    from contextlib import closing
    from itertools import chain

    from durable_labs.cli.console import console_beside
    from durable_labs.course import Course
    from durable_labs.processes.lifeline import ScratchFolder
    from durable_labs.replay import batch, reports
    from durable_labs.replay.model import Setup
    from durable_labs.replay.sources import find_sources

    outputs = [path for path in (json_path, junit_path) if path]
    if not address and (query or limit or save):
        raise UsageError("--query, --limit and --save need --address.")
    if not paths and not address:
        raise UsageError("Name the histories: files, folders or zips, or --address for a server.")
    if any(path.is_fifo() or path == Path("/dev/stdin") for path in paths):
        raise UsageError("Histories cannot be piped in. Save them to a file first.")
    if source and not lab:
        raise UsageError("--from needs --lab.")
    if not (code or lab or (save and not paths and not outputs)):
        raise UsageError("Name the code to replay against, with --code or --lab.")
    if {path.resolve() for path in outputs} & {path.resolve() for path in paths}:
        raise UsageError("A report cannot be written over a history.")
    import_from: tuple[str, ...] = ()
    if lab:
        code, passthrough = (*code, _lab_file(lab, source)), (*passthrough, "services")
        import_from = (str(Course.find().root),)

    console = console_beside(*outputs)
    with closing(ScratchFolder()) as scratch:
        fetched = []
        if address:
            fetched = batch.download(
                address, namespace, query, limit, save or scratch.path, console
            )
        if save:
            fetched = [file._replace(name=file.path) for file in fetched]
            console.out(f"Saved {reports.histories(len(fetched))} in {save}", highlight=False)
        if not code:
            return 0
        verdicts = batch.replay(
            lambda: chain(find_sources(paths, outputs), fetched),
            Setup(code, data_converter, plugins, passthrough, namespace, workflow_id, import_from),
            jobs or min(len(cores.usable()), 8),
            console,
            strict,
        )
    with closing(verdicts):
        if not verdicts.counts:
            raise UsageError(f"There is no .json file in {', '.join(map(str, paths))}.")
        if json_path:
            write(json_path, reports.as_json(verdicts))
        if junit_path:
            write(junit_path, reports.as_junit(verdicts, strict))
        return verdicts.exit_code(strict)


def _lab_file(lab: str, source: Path | None) -> str:
    from durable_labs.course import Course
    from durable_labs.course.answers import find_answers
    from durable_labs.course.catalog import find_workspace

    [answer] = find_answers([Course.find().one(lab)], find_workspace(), source)
    return str(answer.path)
