"""Arguments in, exit code out. Each command imports what it needs when it runs."""

import io
import sys
from typing import NoReturn

import click

from durable_labs import __version__
from durable_labs.cli import author, classroom, export, grade, history, live, replay, student
from durable_labs.errors import KitError, UsageError
from durable_labs.machine import restart_in_plain_python


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def labs() -> None:
    """Learn Temporal in Python through graded labs."""


for command in (
    grade.grade,
    *student.COMMANDS,
    live.live,
    replay.replay,
    history.history,
    classroom.classroom,
    export.export,
    author.new,
    author.verify,
    author.record,
):
    labs.add_command(command)


def main() -> NoReturn:
    restart_in_plain_python()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may have no tick or bar.
        sys.stdout.reconfigure(errors="replace")
    try:
        sys.exit(labs.main(prog_name="labs", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        sys.exit(130)
    except (UsageError, KitError) as error:
        click.echo(error, err=True)
        sys.exit(2 if isinstance(error, UsageError) else 3)
    except Exception:
        sys.excepthook(*sys.exc_info())
        sys.exit(3)
