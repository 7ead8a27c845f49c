from collections.abc import Callable

from lab20x_options import expect_default_retries, expect_timeouts

from durable_labs.judge import (
    Call,
    Definition,
    Lab,
    Run,
    Step,
    activity,
    check,
    expect,
    expect_steps,
    recording,
    replay_check,
)
from durable_labs.services import catalog

SUPPLIER = "acme"
SIZES = [2, 3, 1, 4, 2, 1, 3]
"""Rows on each page. They differ, so that a total cannot be worked out from a page's number."""
ACTIVITY = Definition("import_catalog")
SEND_PROGRESS = "Send the position and the count, and nothing more."


async def start(lab: Lab, sizes: list[int] = SIZES, row_bytes: int = 0) -> tuple[Run, Step]:
    lab.state(catalog.Catalog).feeds[SUPPLIER] = [
        [(f"{page}-{row}" if row else "repeated").ljust(row_bytes, ".") for row in range(size)]
        for page, size in enumerate(sizes)
    ]
    job = {"supplier": SUPPLIER}
    run = await lab.start("ImportWorkflow", job, id="import")
    await lab.settle()
    [step] = expect_steps(run, activity("import_catalog", job))
    return run, step


def fetches(lab: Lab, attempt: int) -> list[Call]:
    return [call for call in lab.calls(catalog.fetch) if call.made_in.number == attempt]


def on_page(page: int) -> Callable[[Call], object]:
    return lambda call: call.arguments["page"] == page


async def reach_page(lab: Lab, page: int) -> None:
    await lab.until(
        lambda: any(map(on_page(page), lab.calls(catalog.save))), f"page {page} to be saved"
    )


async def moves_on(lab: Lab, run: Run) -> bool:
    """Whether the pause ends in time. It is timed from now, so a slow machine cannot stretch it."""
    before = len(lab.calls(catalog.fetch))
    await lab.sleep(1.5)
    return len(lab.calls(catalog.fetch)) > before or not run.history.open


async def expect_imported(lab: Lab, run: Run) -> None:
    result, shop = await run.result(), lab.state(catalog.Catalog)
    pages = shop.feeds[SUPPLIER]
    for number, rows in enumerate(pages):
        expect(
            shop.saved.get(SUPPLIER, {}).get(number) == rows,
            "page-skipped",
            f"The import ended, but the rows of page {number} were never saved as that page.",
            "Save every page. Report one as done only after saving it, and resume at the next.",
            at=ACTIVITY,
            also=last_heartbeat(lab),
        )
    total = sum(map(len, pages))
    expect(
        result == total or run.history.activities[0].attempts == 1,
        "total-lost",
        f"After resuming, the import returned {result!r}, but the catalog has {total} rows.\n"
        "A new attempt knows only what the last heartbeat carried.",
        "Send the running total with the position, and restore both.",
        at=ACTIVITY,
        also=last_heartbeat(lab),
    )
    await run.returns(total)
    expect_steps(run, activity("import_catalog"))


def last_heartbeat(lab: Lab) -> list[tuple[Call, str]]:
    """The last of each attempt, which is the one that the next attempt finds."""
    beats = {beat.made_in.number: beat for beat in lab.heartbeats}
    return [(beat, f"Attempt {n} sent its last heartbeat here.") for n, beat in beats.items()]


def expect_progress_kept(lab: Lab, attempt: int) -> None:
    """For an attempt that went back: no empty heartbeat had replaced the progress before it."""
    beats = [beat for beat in lab.heartbeats if beat.made_in.number < attempt]
    if any(beat.arguments["has_details"] for beat in beats):
        expect(
            beats[-1].arguments["has_details"],
            "progress-erased",
            f"Attempt {attempt} started over, for this heartbeat had erased the progress.\n"
            "Each heartbeat replaces the details of the one before, and this one has none.",
            "Send the position and the count with every heartbeat.",
            at=beats[-1] if beats[-1].place else ACTIVITY,
        )


async def expect_resumed(lab: Lab, run: Run) -> None:
    await run.result()
    reached = 0
    for attempt in range(1, run.history.activities[0].attempts + 1):
        for call in fetches(lab, attempt):
            page = call.arguments["page"]
            if page < reached:
                expect_progress_kept(lab, attempt)
            expect(
                page >= reached,
                "started-over",
                f"It had reached page {reached}, but attempt {attempt} went back to page {page}.",
                "Put the position in each heartbeat, and begin from the last one's details.",
                at=call,
                also=last_heartbeat(lab),
            )
            reached = page
    await expect_imported(lab, run)


@check(
    task=1,
    points=1,
    promises=[1],
    examples=[{"sizes": [2, 1], "row_bytes": 750_000}, {"sizes": [], "row_bytes": 10}],
)
async def test_imports_without_blocking_the_worker(
    lab: Lab, sizes: list[int], row_bytes: int
) -> None:
    run, _ = await start(lab, sizes, row_bytes)

    await expect_imported(lab, run)


@check(task=1, points=1, promises=[2], needs=[test_imports_without_blocking_the_worker])
async def test_pauses_after_each_page(lab: Lab) -> None:
    sizes = SIZES[:3]
    run, step = await start(lab, sizes)
    steady = [await moves_on(lab, run) for _ in sizes]
    await run.result()

    expect(
        all(steady),
        "long-pause",
        "The import went 1.5s without asking for a page, though no call was slow.",
        "Pause once after each save, for one second.",
        at=ACTIVITY,
    )
    expect(
        step.end_time - step.began > len(sizes) - 0.1,
        "no-pause",
        f"The import of {len(sizes)} pages took under {len(sizes)}s, which the supplier forbids.",
        "Keep the pause of a second after each page, and await it.",
        at=ACTIVITY,
    )


def expect_heartbeat_timeout(step: Step) -> None:
    expect(
        step.timeouts.heartbeat,
        "no-heartbeat-timeout",
        "The activity has no heartbeat timeout. A dead worker would go unnoticed until the attempt "
        "timed out, and heartbeats would be sent so seldom that a cancellation came late.",
        "Tell the server how long a silence to allow.",
        at=step,
        promise=3,
    )


@check(task=2, points=1, promises=[3], needs=[test_imports_without_blocking_the_worker])
async def test_allows_five_seconds_of_silence(lab: Lab) -> None:
    run, step = await start(lab, [])

    expect_heartbeat_timeout(step)
    expect_timeouts(step, start_to_close=3600, heartbeat=5)
    expect_default_retries(step)
    await run.result()


@check(task=2, points=1, promises=[4], needs=[test_imports_without_blocking_the_worker])
async def test_heartbeats_while_it_makes_progress(lab: Lab) -> None:
    run, step = await start(lab)

    expect_heartbeat_timeout(step)
    await lab.until(lambda: not run.history.open or fetches(lab, 2), "the import to end")
    expect(
        not fetches(lab, 2) and step.status != "timed out",
        "no-heartbeat",
        "Nothing was wrong, but the server heard no heartbeat for 5s, and gave the attempt up.\n"
        "A retry begins, though this attempt is alive and still at work.",
        "Heartbeat for every page.",
        at=ACTIVITY,
    )
    await expect_imported(lab, run)


@check(
    task=3,
    points=2,
    promises=[5],
    needs=[test_heartbeats_while_it_makes_progress],
    examples=[
        {"mishap": m} for m in ("a crash in a save", "two failed saves", "two failed fetches")
    ],
    restarts=True,
)
async def test_resumes_from_its_last_heartbeat(lab: Lab, mishap: str) -> None:
    if mishap == "a crash in a save":
        lab.hold(catalog.save, times=1, when=on_page(2))
    elif mishap == "two failed saves":
        lab.fail(catalog.save, when=on_page(1))
        lab.fail(catalog.save, when=on_page(3))
    else:
        lab.fail(catalog.fetch, times=2, when=on_page(4))
    run, _ = await start(lab, SIZES[:4])
    if mishap == "a crash in a save":
        await reach_page(lab, 2)
        await lab.worker.crash()

    await expect_resumed(lab, run)


@check(
    task=3,
    points=1,
    promises=[4],
    needs=[test_allows_five_seconds_of_silence, test_resumes_from_its_last_heartbeat],
)
async def test_a_replaced_attempt_stops(lab: Lab) -> None:
    hung = lab.hold(catalog.save, times=1, when=on_page(1))
    run, step = await start(lab, row_bytes=1000)
    await reach_page(lab, 1)
    await expect_small_heartbeat(run)
    await lab.sleep(7.5)
    expect(
        any(call.made_in.number > 1 for call in lab.calls("import_catalog")),
        "hang-unnoticed",
        "A save hung for 7s, but heartbeats kept coming, so no other attempt took over.",
        "Heartbeat from the loop that does the work, so that a hang means silence.",
        at=next((beat for beat in reversed(lab.heartbeats) if beat.place), step),
    )
    before = len(fetches(lab, 1))
    hung.release()
    await lab.sleep(3.5)

    expect_stopped(fetches(lab, 1)[before:], "A hung attempt woke up after it had been replaced")
    await expect_imported(lab, run)


async def expect_small_heartbeat(run: Run) -> None:
    [pending] = (await run.handle.describe()).raw_description.pending_activities
    size = pending.heartbeat_details.ByteSize()
    expect(
        size, "empty-heartbeat", "The last heartbeat has no details.", SEND_PROGRESS, at=ACTIVITY
    )
    expect(
        size < 1000,
        "payload-limit",
        "The last heartbeat carries the rows themselves, so it grows with the catalog.",
        SEND_PROGRESS,
        at=ACTIVITY,
    )


def expect_stopped(later: list[Call], event: str) -> None:
    expect(
        len(later) <= 2,
        "ran-on",
        f"{event}, and it fetched {len(later)} more pages.\n"
        "Nothing kills an activity. A heartbeat brings it the news, and it has to let that end it.",
        "Let the cancellation out of the activity: do not swallow it or shield the loop from it.",
        promise=6,
        at=later[-1] if later else None,
    )


@check(task=4, points=2, promises=[6, 7], needs=[test_heartbeats_while_it_makes_progress])
async def test_stops_when_cancelled(lab: Lab) -> None:
    run, step = await start(lab)
    await reach_page(lab, 1)
    before = len(lab.calls(catalog.fetch))
    await run.cancel()
    ending = await run.closed()

    expect(
        not step.pending,
        "left-running",
        "The workflow ended while `import_catalog` was still running.\n"
        "Whoever cancelled it would take the import for stopped while pages were being saved.",
        "Choose a `cancellation_type` that waits for the activity.",
        promise=7,
        at=step,
    )
    expect_stopped(lab.calls(catalog.fetch)[before:], "The import was cancelled")
    expect(
        ending.status == "cancelled",
        "cancellation-swallowed",
        f"Half an import was cancelled, but the workflow ended as {ending.status}.\n"
        f"{run.last_steps}",
        "Let the cancellation through. Where you catch it to clean up, raise it again.",
        promise=7,
        at=run if step.status == "cancelled" else ACTIVITY,
    )


@replay_check(task=4, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    run, _ = await start(lab, SIZES[:1])
    await run.result()


@recording("imported")
async def imported(lab: Lab) -> Run:
    run, _ = await start(lab)
    await run.result()
    return run


@recording("cancelled")
async def cancelled(lab: Lab) -> Run:
    run, _ = await start(lab)
    await run.cancel()
    await run.closed()
    return run
