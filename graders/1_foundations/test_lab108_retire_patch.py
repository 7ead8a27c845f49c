from hypothesis import strategies as st
from math_workflow import expect_activities

from durable_labs.judge import (
    Lab,
    Mention,
    Run,
    Step,
    check,
    decode,
    expect,
    fail,
    recording,
    replay_check,
)

PRICES = {"pen": 150, "ink": 425}
SHIPPING = 500
OLD_ORDER = {"item": "pen", "quantity": 4}
NEW_ORDER = {**OLD_ORDER, "discount": 100}
NEUTRAL_ORDER = {**OLD_ORDER, "discount": 0}
"""Costs the same whether or not task 3 is done, so that its mistakes fail only its own checks."""


def taxed(total: int) -> int:
    return total + total // 5


async def park(lab: Lab, order: dict[str, object], id: str = "invoice-wf") -> Run:
    run = await lab.start("InvoiceWorkflow", order, id=id)
    await run.parked()
    return run


async def park_under(lab: Lab, release: int, order: dict[str, object] = OLD_ORDER) -> Run:
    await lab.worker.deploy(f"lab108_release_{release}.py")
    return await park(lab, order, id=f"release-{release}")


async def approve(run: Run) -> Run:
    await run.signal("approve")
    await run.result()
    return run


def deprecated(marker: Step) -> bool:
    return bool(decode(marker.attributes.details["patch-data"].payloads[0])["deprecated"])


async def park_new_run(lab: Lab) -> Run:
    run = await park(lab, NEUTRAL_ORDER)
    expect_activities(run, "unit_price", "add_tax", "add_shipping")
    return run


@check(task=1, points=2, promises=[1])
async def test_marks_the_tax_patch_as_deprecated(lab: Lab) -> None:
    run = await park_new_run(lab)
    markers = run.history.of("patch", "add-tax")
    expect(
        markers,
        "patch-removed",
        "A new run recorded no marker for `add-tax`.\n"
        "Runs of releases 1 and 2 have a plain one, and cannot replay on code that ignores it.",
        "Deprecate the patch, under the same ID, where it was.",
        at=run.history.activities[1],
    )
    expect(
        deprecated(markers[0]),
        "not-deprecated",
        "A new run still records a plain marker for `add-tax`.\n"
        "For as long as runs do that, this call can never be removed.",
        "Take the next step in the lesson's diagram.",
        at=markers[0],
    )
    price, tax, _ = run.history.activities
    expect(
        price.ended_before(markers[0]) and markers[0].event_id < tax.event_id,
        "patch-moved",
        "The marker for `add-tax` is no longer between `unit_price` and `add_tax`.\n"
        "Older histories have it there, and replay expects it at the same point.",
        "Deprecate the patch at the very place where it was tested.",
        at=markers[0],
    )
    await approve(run)
    await run.returns(taxed(600) + SHIPPING)


@check(task=2, points=2, promises=[2])
async def test_removes_only_the_patch_that_no_run_needs(lab: Lab) -> None:
    run = await park_new_run(lab)
    shipping = run.history.of("patch", "add-shipping")
    expect(
        shipping and not deprecated(shipping[0]),
        "retired-too-soon",
        "A new run records no plain marker for `add-shipping`.\n"
        "Runs of release 1 have no shipping step, and only that patch lets them replay without it.",
        "Keep `workflow.patched` for as long as any run took the old path.",
        at=shipping[0] if shipping else run.history.activities[2],
    )
    for marker in run.history.of("patch"):
        if marker.id not in ("add-tax", "add-shipping"):
            fail(
                "needless-patch",
                f"A new run records a marker for `{marker.id}`, which no remaining history needs.",
                "Use the lesson's two tables to see which call can go. A new field needs no patch.",
                at=marker,
            )


@check(
    task=2,
    points=2,
    promises=[5],
    examples=[{"release": 1}, {"release": 2}],
    needs=[test_marks_the_tax_patch_as_deprecated],
    restarts=True,
)
async def test_finishes_the_runs_of_earlier_releases(lab: Lab, release: int) -> None:
    run = await park_under(lab, release, NEUTRAL_ORDER)
    await lab.worker.deploy()
    await approve(run)

    total, due = await run.result(), taxed(600) + (SHIPPING if release == 2 else 0)
    expect(
        total == due,
        "old-run-changed",
        f"An invoice was waiting for approval when your code replaced release {release}.\n"
        f"It should have come to {due}, but it came to {total!r}.\n{run.last_steps}",
        "Keep the old path of each patch that this release lacks.",
        at=run,
    )


@check(
    task=3,
    points=2,
    promises=[3],
    examples=[
        {"item": "pen", "quantity": 4, "discount": 100},
        {"item": "pen", "quantity": 1, "discount": 150},
        {"item": "ink", "quantity": 3, "discount": 1},
    ],
    given={
        "item": st.sampled_from(sorted(PRICES)),
        "quantity": st.integers(1, 100),
        "discount": st.integers(0, 150),
    },
    draws=3,
)
async def test_takes_the_discount_off_before_tax(
    lab: Lab, item: str, quantity: int, discount: int
) -> None:
    run = await park(lab, {"item": item, "quantity": quantity, "discount": discount})
    expect_activities(run, "unit_price", "add_tax", "add_shipping")
    goods, tax = PRICES[item] * quantity, run.history.activities[1]
    expect(
        tax.args == [goods - discount],
        "wrong-discount",
        f"The goods cost {goods}, so {goods - discount} should be taxed, but the run had {tax}.",
        "Subtract `discount` once, before tax. A field that `Order` lacks is silently dropped.",
        at=tax,
        also=[(Mention(r"\w+\.discount$"), "The discount is used here.")],
    )
    await approve(run)
    await run.returns(taxed(goods - discount) + SHIPPING)


@check(task=3, points=1, promises=[4], needs=[test_takes_the_discount_off_before_tax])
async def test_accepts_an_order_without_the_new_field(lab: Lab) -> None:
    lab.substitute("unit_price", 200)
    run = await park(lab, OLD_ORDER)
    expect_activities(run, "unit_price", "add_tax", "add_shipping")
    tax = run.history.activities[1]
    expect(
        tax.args == [800],
        "old-payload-changed",
        f"This order has no discount, and the grader made `unit_price` give 200.\n"
        f"So four pens cost 800, but the run had {tax}.",
        "Use the activity's price, and a default that leaves an old order's total as it was.",
        at=tax,
    )
    await approve(run)
    await run.returns(taxed(800) + SHIPPING)


@replay_check(task=3, points=1, promises=[5])
async def test_replays_three_generations_of_histories(lab: Lab) -> None:
    await approve(await park(lab, NEW_ORDER))


@recording("release_1")
async def release_1(lab: Lab) -> Run:
    return await approve(await park_under(lab, 1))


@recording("release_2")
async def release_2(lab: Lab) -> Run:
    return await approve(await park_under(lab, 2))


@recording("release_3")
async def release_3(lab: Lab) -> Run:
    return await approve(await park(lab, NEW_ORDER))
