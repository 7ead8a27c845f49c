"""What labs 303 and 304 require of a parent's children."""

from mailings import (
    SUBJECT,
    addresses,
    batches,
    expect_no_local_activity,
    expect_sent,
    listed,
    start,
)

from durable_labs.judge import Lab, Option, Run, expect, show, show_duration
from durable_labs.services import mail

SLOWEST_EMAIL = 33
"""Seconds: three attempts of ten, and the waits between them."""


async def expect_sent_by_children(
    lab: Lab, run: Run, child_type: str, to: list[str], size: int, good: list[str] | None = None
) -> None:
    await run.closed()
    expect_no_local_activity(lab)
    children, wanted = run.history.children, batches(to, size)
    ids = [child.id for child in children]
    for index, child in enumerate(children):
        expect(
            child.id not in ids[:index],
            "duplicate-child-id",
            f"Two children were given the ID {child.id!r}.\n"
            "Only one workflow with an ID can be open, and a later one hides the earlier.",
            "Put the batch's own number in the ID. Two batches can be equal, so count them.",
            at=Option(child, "id"),
        )
    run.require_no_failure()
    for child, batch in zip(children, wanted, strict=False):
        expect(
            (child.name, child.args) == (child_type, [{"subject": SUBJECT, "addresses": batch}]),
            "wrong-child",
            f"This child should be a `{child_type}` for {listed(batch)}, but it was a "
            f"`{child.name}` given {show(child.args, 160)}.",
            "Start one child for each batch, in order, and pass it that `Batch`.",
            at=child,
        )
        expect(
            not child.pending,
            "left-unfinished",
            f"The parent ended while its child {child.id!r} was still running.",
            "`start_child_workflow` returns once the child has started. Await its handle too.",
            at=run,
        )
    expect(
        len(children) == len(wanted) and not run.history.activities,
        "missing-child",
        f"Batches: {len(wanted)}. Children: {len(children)}. "
        f"Activities in the parent itself: {len(run.history.activities)}.\n"
        "Only what a child does stays out of the parent's history.",
        f"Give each batch to a `{child_type}` child, and send nothing from the parent.",
        at=run,
    )
    await expect_sent(lab, run, to, good)


def expect_child_ids(run: Run) -> None:
    for number, child in enumerate(run.history.children):
        wanted = f"{run.id}-batch-{number}"
        # An ID that the answer drew at random would make the message differ from run to run.
        actual = f", not {child.id!r}" if "batch" in child.id else ""
        expect(
            child.id == wanted,
            "wrong-child-id",
            f"The parent is {run.id!r}, so this child's ID should be {wanted!r}{actual}.\n"
            "IDs are shared by the whole namespace, and they are how people find a batch.",
            "Build `id=` from the parent's own workflow ID and the batch's number.",
            at=Option(child, "id"),
        )


def expect_no_child_retried(run: Run) -> None:
    for child in run.history.children:
        expect(
            not child.attributes.HasField("retry_policy")
            or child.retry_policy.maximum_attempts == 1,
            "child-retried",
            "This child has a retry policy. A retry is a new run, with new keys, so it would send "
            "the batch's earlier emails a second time.",
            "Leave retrying to each email's activity.",
            at=Option(child, "retry_policy"),
        )


def expect_time_to_finish(run: Run) -> None:
    for child in run.history.children:
        count, timeouts = len(child.args[0]["addresses"]), child.timeouts
        limits = {"execution": timeouts.workflow_execution, "run": timeouts.workflow_run}
        for kind, limit in limits.items():
            expect(
                not limit or limit >= count * SLOWEST_EMAIL,
                "child-cut-short",
                f"This child's {kind} timeout is {show_duration(limit)}, but with retries its "
                f"{count} emails can take {show_duration(count * SLOWEST_EMAIL)}.\n"
                "The server would stop it in the middle of its batch.",
                "A child needs no timeout: each of its activities has one.",
                at=Option(child, f"{kind}_timeout"),
            )


async def expect_time_for_a_large_batch(lab: Lab, earlier: Run) -> None:
    """A timeout that was enough for the earlier run's batches may be the same for any size."""
    limits = [child.timeouts for child in earlier.history.children]
    if any(it.workflow_execution or it.workflow_run for it in limits):
        lab.hold(mail.send)
        run = await start(
            lab, earlier.history.workflow.name, addresses(105), id="large", batch_size=105
        )
        await run.quiet()
        expect_time_to_finish(run)
