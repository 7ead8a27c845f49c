"""Arguments that several commands share."""

from collections.abc import Iterable
from pathlib import Path

import click

from durable_labs.errors import UsageError

PATH = click.Path(path_type=Path)
OUTPUT = click.Path(path_type=Path, dir_okay=False, allow_dash=True)

labs_argument = click.argument("names", metavar="[LAB]...", nargs=-1)
prints_option = click.option(
    "--prints", is_flag=True, help="Show all that your code prints, under passing checks too."
)
seed_option = click.option("--seed", type=int, default=0, help="Seed for the drawn inputs.")


def is_stdout(*paths: Path | None) -> bool:
    return Path("-") in paths


def write(path: Path, text: str | Iterable[str]) -> None:
    """Write a report, whole or in pieces, to a file or, for `-`, to standard output."""
    pieces = [text] if isinstance(text, str) else text
    if is_stdout(path):
        for piece in pieces:
            click.echo(piece, nl=False)
        return
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
