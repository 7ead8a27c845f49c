"""Commands for those who write labs."""

import click

from durable_labs.cli.options import labs_argument, seed_option


@click.command()
@labs_argument
@seed_option
@click.option(
    "--variant", default="", metavar="NAME", help="Only variants with this in their name."
)
@click.option("--show", is_flag=True, help="Show each finding as a learner would see it.")
def verify(names: tuple[str, ...], seed: int, variant: str, show: bool) -> int:
    """Prove the graders on stubs, solutions and variants."""
    from textwrap import indent

    from durable_labs.authoring import verify
    from durable_labs.course import Course
    from durable_labs.grading.judges import Judges
    from durable_labs.report.text import finding_lines

    passed = failed = 0
    with Judges() as judges:
        for lab in Course.find().select(names):
            click.echo(f"{lab.id}  {lab.title}")
            for proof in verify.verify(lab, judges, seed, variant):
                failure = proof.result and proof.result.first_failure
                if proof.problem:
                    failed += 1
                    click.echo(f"  ✗ {proof.subject}: {indent(proof.problem, '      ').lstrip()}")
                    continue
                passed += 1
                if show:
                    click.echo(f"  ✓ {proof.subject}")
                if show and failure and failure.finding:
                    click.echo(indent("\n".join(finding_lines(failure.finding)), "      "))
    click.echo(f"{passed} passed, {failed} failed")
    return int(failed > 0)


@click.command()
@labs_argument
@click.option("--stub", is_flag=True, help="Save the files in exercises/ as the stubs instead.")
def record(names: tuple[str, ...], stub: bool) -> None:
    """Record the labs' histories from real runs of their solutions."""
    import asyncio
    from contextlib import closing

    from durable_labs.authoring import record
    from durable_labs.course import Course, stubs
    from durable_labs.files import show_path
    from durable_labs.protocol.fork_servers import ForkServers

    labs = Course.find().select(names)
    if stub:
        for lab in labs:
            stubs.remember(lab)
        return
    with closing(ForkServers.start()) as fork_servers:
        for lab in labs:
            for path in asyncio.run(record.record(lab, fork_servers)):
                click.echo(show_path(path))


@click.command()
@click.argument("number", type=click.IntRange(100, 999))
@click.argument("name")
@click.option(
    "--track", metavar="FOLDER", help="Default: the track of the labs in the same hundred."
)
def new(number: int, name: str, track: str | None) -> None:
    """Start a lab from a small one that works, as in `labs new 701 refunds`.

    Outside a course, this starts a course in the current folder.
    """
    from durable_labs.authoring.new import new_lab
    from durable_labs.export.bundle import write_kit
    from durable_labs.files import show_path

    for path in new_lab(number, name, track, write_kit):
        click.echo(show_path(path))
    click.echo(
        f"\nEdit these, then: labs record {number} --stub && labs record {number} "
        f"&& labs verify {number}"
    )
