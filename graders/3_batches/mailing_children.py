"""What labs 303 and 304 require of a parent's children."""

from mailings import SUBJECT, batches, expect_sent, listed

from durable_labs.judge import Lab, Run, expect, show


async def expect_sent_by_children(
    lab: Lab, run: Run, child_type: str, to: list[str], size: int, good: list[str] | None = None
) -> None:
    await run.closed()
    children, wanted = run.history.children, batches(to, size)
    ids = [child.id for child in children]
    for index, child in enumerate(children):
        expect(
            child.id not in ids[:index],
            "duplicate-child-id",
            f"Two children were given the ID {child.id!r}.\n"
            "Only one workflow with an ID can be open, and a later one hides the earlier.",
            "Put the batch's number in the ID.",
            at=child,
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
            at=child,
        )
