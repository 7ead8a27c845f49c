from itertools import pairwise

from hypothesis import strategies as st
from mailings import (
    HUNDRED,
    SUBJECT,
    Advice,
    addresses,
    bounce,
    emails,
    expect_in_flight,
    expect_no_other_step,
    expect_outage_to_fail,
    expect_sent,
    expect_started_in_order,
    outage,
    release,
    sent_to,
)

from durable_labs.judge import Lab, Run, check, expect, promise, recording, replay_check
from durable_labs.services import mail

OVERFULL = Advice(
    "too-many-at-once",
    "The window is the most that the mail service may be given at once.",
    "Make each email wait for a free place in the window.",
)
UNDERFULL = Advice(
    "window-not-full",
    "A sliding window starts the next email as soon as any one ends.",
    "Free a place when one email ends, not when a whole group or the oldest has.",
)
TOGETHER = Advice(
    "window-not-full",
    "Those two ended in one workflow task, which frees two places.",
    "Fill every free place, however many emails have ended since you last looked.",
)


async def start(lab: Lab, to: list[str], **sizes: int) -> Run:
    lab.state(mail.MailingList).addresses = to
    return await lab.start("LongMailingWorkflow", {"subject": SUBJECT, **sizes}, id="mailing")


async def expect_a_run_for_each_page(run: Run, count: int, page_size: int) -> None:
    await run.result()
    for number, history in enumerate(run.histories):
        sends, loads = (history.of("activity", name) for name in ("send_email", "load_page"))
        expect(
            len(sends) <= page_size,
            "history-limit",
            f"One run sent {len(sends)} emails, with a page size of {page_size}. Its history grows "
            "with the list, and the server terminates a run at 51,200 events.",
            "Send one page in each run, and continue as new for the next.",
            at=loads[-1] if loads else run,
        )
        wanted = {"offset": number * page_size, "limit": page_size}
        asked = [arg for load in loads for arg in load.args]
        expect(
            asked == [wanted],
            "wrong-page",
            f"Run {number + 1} should load the page {wanted}, but it loaded {asked or 'none'}.",
            "A new run knows only its input. Pass on where the next page begins, and the sizes.",
            at=run.histories[number - 1].workflow if number else run,
        )
    expect(
        len(run.histories) == count // page_size + 1,
        "wrong-page",
        f"The mailing should end with run {count // page_size + 1}, whose page is the first that "
        f"is not full. It ended with run {len(run.histories)}.",
        "Continue as new after a full page, however many of its addresses were bad or repeated.",
        at=run,
    )


def expect_window_passed_on(run: Run, window: int) -> None:
    for number, (before, after) in enumerate(pairwise(run.histories), start=2):
        given = next((a.get("window") for a in after.workflow.args if isinstance(a, dict)), window)
        expect(
            given == window,
            "wrong-input",
            f"The mailing asked for a window of {window}, but run {number} was given {given}.\n"
            "A new run knows only its input, and a field that is left out takes its default.",
            "Pass every setting on when you continue as new.",
            at=before.workflow,
        )


@check(
    task=1,
    points=2,
    promises=[1],
    examples=[{"count": 6, "window": 3}, {"count": 2, "window": 1}, {"count": 0, "window": 2}],
)
async def test_keeps_the_window_full(lab: Lab, count: int, window: int) -> None:
    to, hold = addresses(count), lab.hold(mail.send)
    good = bounce(lab, to)
    run = await start(lab, to, window=window)

    left = list(to)
    while flying := left[:window]:
        await expect_in_flight(run, hold, flying, too_many=OVERFULL, too_few=UNDERFULL)
        release(hold, flying[-1])
        left.remove(flying[-1])
    await expect_sent(lab, run, to, good)
    expect_started_in_order(emails(lab), to)


@check(task=1, points=1, promises=[1], needs=[test_keeps_the_window_full], races=True)
async def test_has_a_window_of_ten_by_default(lab: Lab) -> None:
    to, hold = addresses(13), lab.hold(mail.send)
    run = await start(lab, to)

    await expect_in_flight(run, hold, to[:10], too_many=OVERFULL, too_few=UNDERFULL)
    async with lab.one_task():
        release(hold, to[3])
        release(hold, to[5])
    flying = [address for address in to[:12] if address not in (to[3], to[5])]
    await expect_in_flight(run, hold, flying, too_many=OVERFULL, too_few=TOGETHER)
    hold.release()
    await expect_sent(lab, run, to)
    with promise(4):
        await expect_a_run_for_each_page(run, len(to), 100)


@check(
    task=1,
    points=1,
    promises=[3],
    examples=[
        {"failing": 2, "way": "plain", "window": 2},
        {"failing": 0, "way": "timeout", "window": 1},
    ],
)
async def test_fails_in_a_lasting_outage(lab: Lab, failing: int, way: str, window: int) -> None:
    to = addresses(3)
    outage(lab, to[failing], way)
    await expect_outage_to_fail(lab, await start(lab, to, window=window), to[failing])


@check(
    task=2,
    points=3,
    promises=[2, 4],
    examples=[
        {"count": 7, "page_size": 3},
        {"count": 4, "page_size": 2, "repeated": True},
        {"count": 3, "page_size": 1},
    ],
    given={"count": st.integers(1, 6), "page_size": st.integers(2, 4)},
    draws=2,
)
async def test_continues_as_new_after_each_page(
    lab: Lab, count: int, page_size: int, repeated: bool = False
) -> None:
    to = addresses(count, repeated)
    good = bounce(lab, to)
    run = await start(lab, to, window=2, page_size=page_size)

    with promise(4):
        await expect_a_run_for_each_page(run, count, page_size)
    result = await run.result()
    expect(
        result == len(good)
        or result != len([a for a in to[count - count % page_size :] if a in good])
        or count < page_size,
        "total-lost",
        f"{len(good)} emails were sent in {len(run.histories)} runs, but the workflow returned "
        f"{result!r}, the last run's share. A new run remembers nothing but its input.",
        "Pass the running total on when you continue as new, and add to it.",
        at=run.histories[0].workflow,
        promise=2,
    )
    await expect_sent(lab, run, to, good)


@check(task=2, points=1, promises=[5], needs=[test_continues_as_new_after_each_page], restarts=True)
async def test_survives_a_crash_in_a_later_run(lab: Lab) -> None:
    to = addresses(3)
    lab.hold(mail.send, times=1, when=sent_to(to[2]), after=True)
    run = await start(lab, to, window=2, page_size=2)
    await run.parked()
    await lab.worker.crash()

    await expect_sent(lab, run, to)


@check(
    task=2, points=1, promises=[1], needs=[test_continues_as_new_after_each_page], budget=HUNDRED
)
async def test_keeps_its_window_over_a_hundred_emails(lab: Lab) -> None:
    to = addresses(100)
    hold = lab.hold(mail.send, when=lambda call: call.arguments["to"] in to[60:])
    run = await start(lab, to, window=23, page_size=30)

    await run.quiet()
    if len(hold.held) != 23:  # An answer may carry the window in a field of its own.
        expect_window_passed_on(run, 23)
    await expect_in_flight(run, hold, to[60:83], too_many=OVERFULL, too_few=UNDERFULL)
    hold.release()
    with promise(4):
        await expect_a_run_for_each_page(run, 100, 30)
    await expect_sent(lab, run, to)
    expect_started_in_order(emails(lab), to)
    expect_no_other_step(lab, "load_page")


@replay_check(task=2, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await (await start(lab, addresses(7), window=3, page_size=5)).result()


# What a run passes to the next is the learner's choice, so neither recording continues as new.


@recording("short_page")
async def short_page(lab: Lab) -> Run:
    run = await start(lab, addresses(2), window=1)
    await run.result()
    return run


@recording("window_filled")
async def window_filled(lab: Lab) -> Run:
    lab.hold(mail.send)
    run = await start(lab, addresses(12))
    await run.parked()
    return run
