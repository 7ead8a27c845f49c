"""`labs replay`."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import click

from durable_labs.cli.options import OUTPUT, PATH, is_stdout, write
from durable_labs.errors import UsageError
from durable_labs.processes import cores

if TYPE_CHECKING:
    from durable_labs.replay.batch import Batch
    from durable_labs.replay.model import HistoryFile, Setup

_OF_A_SERVER = ("address", "query", "limit", "sample", "save")
_NEVER_SET = ("help", "lab", "from", "accept")
_PROJECT = "durable_labs.project"


class _WithSettings(click.Command):
    """Takes its defaults from pyproject.toml."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        from durable_labs.replay.settings import find_settings

        values = self.make_parser(ctx).parse_args(list(args))[0]
        given = {name for name, it in values.items() if isinstance(it, str | tuple | bool) and it}
        if not given & {"lab", "help"}:
            options = {it.opts[0].removeprefix("--"): it for it in self.params}
            kinds = {key: _kind(it) for key, it in options.items() if key not in _NEVER_SET}
            ctx.meta[_PROJECT], settings = find_settings(kinds)
            # Histories that are named here replace the project's, wherever those are.
            replaced = _OF_A_SERVER if "paths" in given and "address" not in given else ()
            if "address" in given:
                settings.pop("paths", None)
            ctx.default_map = {
                options[key].name or "": value
                for key, value in settings.items()
                if key not in replaced
            }
        return super().parse_args(ctx, args)


def _kind(option: click.Parameter) -> type:
    if option.multiple or option.nargs == -1:
        return list
    return {"boolean": bool, "integer range": int, "float range": float}.get(option.type.name, str)


@click.command(cls=_WithSettings)
@click.argument(
    "paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--code",
    multiple=True,
    metavar="FILE_OR_MODULE",
    help="The workflows: a file, folder, module, package or module:Class. Repeatable.",
)
@click.option(
    "--python",
    metavar="PATH",
    help="The project's interpreter. Default: the active or nearest environment.",
)
@click.option("--lab", metavar="LAB", help="Use your answer to this lab as the code.")
@click.option("--from", "source", type=PATH, metavar="DIR", help="Find the lab's file under DIR.")
@click.option("--data-converter", metavar="MODULE:NAME", help="The workers' DataConverter.")
@click.option("--codec", metavar="MODULE:NAME", help="The workers' PayloadCodec.")
@click.option(
    "--interceptor",
    "interceptors",
    multiple=True,
    metavar="MODULE:NAME",
    help="A worker interceptor.",
)
@click.option("--plugin", "plugins", multiple=True, metavar="MODULE:NAME", help="A worker plugin.")
@click.option("--passthrough", multiple=True, metavar="MODULE", help="Pass it through the sandbox.")
@click.option("--unsandboxed", is_flag=True, help="For workers that run without the sandbox.")
@click.option("--build-id", metavar="ID", help="This code's build. Runs pinned to it must pass.")
@click.option("--workflow-id", metavar="ID", help="For histories that do not hold their own.")
@click.option("--address", metavar="HOST:PORT", help="Fetch histories from this server.")
@click.option(
    "--namespace", metavar="NAME", help="The runs' namespace. Default: the Temporal CLI's."
)
@click.option("--query", metavar="FILTER", help="Fetch only runs that match this list filter.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Fetch at most N runs.")
@click.option(
    "--sample", type=click.IntRange(1), metavar="N", help="Fetch at most N runs of each type."
)
@click.option("--allow-empty", is_flag=True, help="Pass when there is no history to replay.")
@click.option("--save", type=PATH, metavar="DIR", help="Keep the fetched histories in DIR.")
@click.option("--strict/--no-strict", help="Fail on drift too.")
@click.option("--accepted", type=PATH, metavar="FILE", help="Differences that were reviewed.")
@click.option("--accept", is_flag=True, help="Add the differences found to the --accepted file.")
@click.option("--coverage", type=OUTPUT, help="Write the lines that ran, as coverage.py's data.")
@click.option(
    "--min-coverage",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="Fail if fewer of the workflows' lines ran.",
)
@click.option(
    "--github/--no-github",
    default=lambda: os.environ.get("GITHUB_ACTIONS") == "true",
    help="Print annotations. Default: on in GitHub Actions.",
)
@click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="Processes. Default: one for each core, up to 8.",
)
@click.option("--json", "json_path", type=OUTPUT, help="Write the verdicts as JSON; - for stdout.")
@click.option("--junit", "junit_path", type=OUTPUT, help="Write the verdicts as JUnit XML.")
def replay(**given: Any) -> int:
    """Replay saved histories against code. PATH is a JSON file, a folder or a zip.

    Options can be kept in pyproject.toml, under [tool.durable-labs.replay].
    """
    from contextlib import ExitStack, closing
    from itertools import chain

    from durable_labs.cli.console import console_beside
    from durable_labs.processes.lifeline import ScratchFolder
    from durable_labs.replay import reports
    from durable_labs.replay.accepted import Accepted
    from durable_labs.replay.batch import Batch, progress
    from durable_labs.replay.coverage import Coverage
    from durable_labs.replay.model import Selection
    from durable_labs.replay.patches import Patches
    from durable_labs.replay.sources import find_sources

    options = SimpleNamespace(**given)
    paths, save = options.paths, options.save
    outputs = [it for it in (options.json_path, options.junit_path, options.coverage) if it]
    _check(options, outputs)
    setup = _setup(options)
    runs = options.address and Selection(
        options.address,
        setup.namespace,
        options.query,
        options.limit,
        options.sample,
        options.allow_empty,
    )
    console = console_beside(*outputs)
    own_files = [*outputs, *filter(None, [options.accepted])]

    def fetched(stack: ExitStack) -> Iterator["HistoryFile"]:
        if runs:
            from durable_labs.replay.fetch import fetch

            folder = save or stack.enter_context(closing(ScratchFolder())).path
            saved = 0
            for file in stack.enter_context(closing(fetch(runs, folder, keep=bool(save)))):
                saved += 1
                yield file
            if save:
                console.out(f"Saved {reports.histories(saved)} in {save}", highlight=False)

    if not setup.code:
        with ExitStack() as stack, progress(console, "Fetching", lambda: None) as advance:
            for _ in fetched(stack):
                advance()
        return 0

    batch = Batch(
        setup,
        Accepted(options.accepted, adding=options.accept),
        Patches(bool(runs and runs.has_every_open_run)),
        Coverage(setup.notes_lines),
        options.strict,
        options.min_coverage or 0,
        is_lab=bool(options.lab),
    )
    terminal = reports.Terminal(console, options.strict)

    def total() -> int | None:
        return None if runs else sum(1 for _ in find_sources(paths, own_files))

    with closing(batch.verdicts):
        with ExitStack() as stack, progress(console, "Replaying", total) as advance:
            files = chain(find_sources(paths, own_files), fetched(stack))
            for is_first, verdict in batch.run(files, options.jobs or min(len(cores.usable()), 8)):
                terminal.add(verdict)
                if is_first:
                    advance()
        if not batch.verdicts.counts and not options.allow_empty:
            raise UsageError(f"There is no .json file in {', '.join(map(str, paths))}.")
        terminal.end(batch)
        _write_reports(batch, options)
        return batch.exit_code


def _check(options: SimpleNamespace, outputs: list[Path]) -> None:
    paths = options.paths
    if not options.address and (options.query or options.limit or options.sample or options.save):
        raise UsageError("--query, --limit, --sample and --save need --address.")
    if not paths and not options.address:
        raise UsageError("Name the histories: files, folders or zips, or --address for a server.")
    if any(path.is_fifo() or path == Path("/dev/stdin") for path in paths):
        raise UsageError("Histories cannot be piped in. Save them to a file first.")
    if options.source and not options.lab:
        raise UsageError("--from needs --lab.")
    if options.accept and not options.accepted:
        raise UsageError("--accept needs --accepted FILE.")
    if is_stdout(options.coverage):
        raise UsageError("--coverage needs a file, such as .coverage.")
    if not (options.code or options.lab or (options.save and not paths and not outputs)):
        raise UsageError("Name the code to replay against, with --code or --lab.")
    inputs = [*paths, *filter(None, [options.accepted])]
    if {path.resolve() for path in outputs} & {path.resolve() for path in inputs}:
        raise UsageError("A report cannot be written over a history, or the accepted differences.")


def _setup(options: SimpleNamespace) -> "Setup":
    from durable_labs.replay.interpreter import find_python
    from durable_labs.replay.model import Setup

    code, passthrough, python = options.code, options.passthrough, options.python
    root = click.get_current_context().meta.get(_PROJECT)
    if options.lab:
        from durable_labs.course import Course

        code = (*code, _lab_file(options.lab, options.source))
        passthrough = (*passthrough, "services")
        root, python = Course.find().root, python or sys.executable
    namespace = options.namespace or os.environ.get("TEMPORAL_NAMESPACE")
    # Reading the profile takes the SDK, which is slow to import.
    if not namespace and (
        options.address or options.data_converter or options.codec or options.plugins
    ):
        from durable_labs.sdk.connection import configured_namespace

        namespace = configured_namespace()
    return Setup(
        code,
        options.data_converter,
        options.plugins,
        passthrough,
        namespace or "default",
        options.workflow_id,
        import_from=(str(root),) if root else (),
        codec=options.codec,
        interceptors=options.interceptors,
        sandboxed=not options.unsandboxed,
        build_id=options.build_id,
        notes_lines=bool(options.coverage or options.min_coverage),
        python=find_python(python),
    )


def _write_reports(batch: "Batch", options: SimpleNamespace) -> None:
    from durable_labs.files import write_whole
    from durable_labs.replay import reports

    if options.accept:
        batch.accepted.save()
    if options.json_path:
        write(options.json_path, reports.as_json(batch))
    if options.junit_path:
        write(options.junit_path, reports.as_junit(batch.verdicts, options.strict))
    if options.coverage:
        try:
            write_whole(options.coverage, batch.coverage.as_data_file(batch.code))
        except OSError as error:
            raise UsageError(f"Cannot write {options.coverage}: {error.strerror}.") from None
    if options.github:
        repository = Path(os.environ.get("GITHUB_WORKSPACE", "."))
        for line in reports.as_annotations(batch, repository):
            click.echo(line, err=True)


def _lab_file(lab: str, source: Path | None) -> str:
    from durable_labs.course import Course
    from durable_labs.course.answers import find_answers
    from durable_labs.course.catalog import find_workspace

    [answer] = find_answers([Course.find().one(lab)], find_workspace(), source)
    return str(answer.path)
