"""`labs live`."""

import functools
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from durable_labs.cli.options import PATH
from durable_labs.live import ADDRESS, PORT

if TYPE_CHECKING:
    from durable_labs.live.runs import LiveRun

_PORT = click.IntRange(1, 65535)
_SECONDS = click.FloatRange(0, 1e6, min_open=True)

_address = click.option(
    "--address",
    default=ADDRESS,
    envvar="TEMPORAL_ADDRESS",
    metavar="HOST:PORT",
    show_default=True,
    show_envvar=True,
    help="The server.",
)
_database = click.option(
    "--db",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The server's database.  [default: .labs/live/temporal.db]",
)
_from = click.option(
    "--from",
    "folder",
    type=PATH,
    metavar="DIR",
    help="Find lab files under DIR, such as solutions.",
)
_id = click.option("--id", "workflow_id", metavar="ID", help="A workflow ID in place of the lab's.")
_name = click.option("--name", help="A handler in place of the lab's.")
_inputs = click.option(
    "--input", "inputs", multiple=True, metavar="JSON", help="An argument in place of the lab's."
)


def _timeout(default: float | None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--timeout",
        type=_SECONDS,
        default=default,
        metavar="SECONDS",
        show_default=True,
        help="How long to wait.",
    )


@click.group()
def live() -> None:
    """Run a lab on a real Temporal server, with its Web UI.

    Run `labs live server` and `labs live worker 103` in two terminals, and then
    `labs live start 103` in a third.
    """


@live.command()
@click.option(
    "--port", type=_PORT, default=PORT, show_default=True, help="For workers and clients."
)
@click.option("--ui-port", type=_PORT, help="For the Web UI.  [default: the port + 1000]")
@_database
def server(port: int, ui_port: int | None, db: Path | None) -> None:
    """Run the dev server and its Web UI. Runs survive a restart."""
    from durable_labs.course import Course
    from durable_labs.live.defaults import search_attributes
    from durable_labs.live.server import default_database, serve

    ui_port = ui_port or min(port + 1000, 65535)
    serve(port, ui_port, db or default_database(), search_attributes(Course.find()))


@live.command()
@click.argument("lab")
@_from
@click.option("--debug", is_flag=True, help="Stop at breakpoints in workflow code. No reloading.")
@_address
def worker(lab: str, folder: Path | None, debug: bool, address: str) -> None:
    """Run a lab's file as a worker, and reload it at each save."""
    import asyncio

    from durable_labs.course import Course
    from durable_labs.live import defaults
    from durable_labs.live.code import answer_for
    from durable_labs.live.worker import LiveWorker

    spec = Course.find().one(lab)
    defaults.live(spec)  # Refuses a lab that has no workflow.
    asyncio.run(LiveWorker(answer_for(spec, folder), address, debug).run())


def _run_command(action: Callable[..., Awaitable[int | None]]) -> click.Command:
    """Make a command of `action(run, **options)`."""

    @live.command()
    @click.argument("lab")
    @_address
    @_id
    @functools.wraps(action)
    def command(lab: str, workflow_id: str | None, address: str, **options: Any) -> int | None:
        import asyncio

        from durable_labs.course import Course
        from durable_labs.live import defaults
        from durable_labs.live.runs import LiveRun

        spec = Course.find().one(lab)
        name = workflow_id or defaults.live(spec)["id"]

        async def act() -> int | None:
            async with LiveRun.at(address, spec, name) as run:
                return await action(run, **options)

        return asyncio.run(act())

    return command


@_run_command
@click.option("--type", "name", metavar="NAME", help="A workflow type in place of the lab's.")
@_inputs
@click.option("--debug", is_flag=True, help="Give workflow tasks the longest timeout there is.")
async def start(run: "LiveRun", name: str | None, inputs: tuple[str, ...], debug: bool) -> None:
    """Start the lab's workflow."""
    await run.start(name, inputs, debug)


@_run_command
@_name
@_inputs
async def signal(run: "LiveRun", name: str | None, inputs: tuple[str, ...]) -> None:
    """Send the lab's signal. It needs no worker."""
    await run.signal(name, inputs)


@_run_command
@_name
@_inputs
@_timeout(15)
async def query(run: "LiveRun", name: str | None, inputs: tuple[str, ...], timeout: float) -> int:
    """Ask the lab's query, and print the answer."""
    return await run.query(name, inputs, timeout)


@_run_command
@_name
@_inputs
@_timeout(15)
async def update(run: "LiveRun", name: str | None, inputs: tuple[str, ...], timeout: float) -> int:
    """Send the lab's update, and print the answer."""
    return await run.update(name, inputs, timeout)


@_run_command
@_timeout(None)
async def result(run: "LiveRun", timeout: float | None) -> int:
    """Wait for the run to end, and print its result."""
    return await run.result(timeout)


@_run_command
async def describe(run: "LiveRun") -> None:
    """Say what the run waits for, or why it is stuck."""
    await run.describe()


@_run_command
@click.option("--all", "whole", is_flag=True, help="Fold no steps away, and cut no values.")
@click.option("--events", is_flag=True, help="List the raw events instead of the story.")
async def history(run: "LiveRun", whole: bool, events: bool) -> None:
    """Tell the story of the run so far."""
    await run.history(whole, events)


@_run_command
@click.option("--cancel", is_flag=True, help="Ask it to cancel, so that its code can clean up.")
async def stop(run: "LiveRun", cancel: bool) -> None:
    """Terminate the run."""
    await run.stop(cancel)


@live.command()
@click.argument("lab", required=False)
@_id
@click.option("--query", "text", metavar="SQL", help="Your own query. In it, :id is the run's ID.")
@_database
def sql(lab: str | None, workflow_id: str | None, text: str | None, db: Path | None) -> None:
    """Read the server's own rows for a run, or list all runs."""
    from durable_labs.course import Course
    from durable_labs.live import defaults
    from durable_labs.live.server import default_database
    from durable_labs.live.sql import look

    if lab and not workflow_id:
        workflow_id = defaults.live(Course.find().one(lab))["id"]
    look(db or default_database(), workflow_id, text)


@live.command()
@_from
@click.option("--port", type=_PORT, default=3310, show_default=True, help="For HTTP.")
@_address
def api(folder: Path | None, port: int, address: str) -> None:
    """Serve HTTP routes that start workflows, with their workers."""
    import asyncio

    from durable_labs.course import Course
    from durable_labs.live.api import serve

    asyncio.run(serve(Course.find(), folder, address, port))


@live.command()
@_from
@click.option(
    "--items",
    "--emails",
    "count",
    type=click.IntRange(1, 1000),
    default=100,
    show_default=True,
    help="List length.",
)
@_timeout(120)
@_address
def compare(folder: Path | None, count: int, timeout: float, address: str) -> int:
    """Time the labs that do one job in different ways, as a bar chart."""
    import asyncio

    from durable_labs.course import Course
    from durable_labs.live.compare import compare

    return asyncio.run(compare(Course.find(), folder, address, count, timeout))
