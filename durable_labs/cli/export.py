"""`labs export`."""

from pathlib import Path

import click

from durable_labs.cli.options import PATH, labs_argument


@click.command()
@click.argument(
    "kind", type=click.Choice(["student", "gradescope", "actions", "gitlab", "classroom50", "kit"])
)
@labs_argument
@click.option("--out", type=PATH, required=True, help="A new folder, or a new file ending in .zip.")
@click.option("--seed", type=int, help="Seed for the drawn inputs.  [default: drawn now]")
def export(kind: str, names: tuple[str, ...], out: Path, seed: int | None) -> None:
    """Write a hand-out for students, or an autograder, with no solutions in it.

    LAB is a number, a name, a track, or a range such as 101-105. Without one, every lab goes in.
    Only `gradescope` gets hidden checks. `kit` is this version of the engine, with no labs.
    """
    from durable_labs.course import Course
    from durable_labs.export.bundle import write_bundle, write_kit

    if kind != "kit":
        click.echo(write_bundle(kind, Course.find().select(names), out, seed))
    elif names or seed is not None:
        raise click.UsageError("The kit has no labs and no seed.")
    else:
        click.echo(write_kit(out))
