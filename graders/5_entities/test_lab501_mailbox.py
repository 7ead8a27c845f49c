from collections.abc import Sequence
from typing import Any

from hypothesis import strategies as st

from durable_labs.judge import Budget, Definition, Lab, Run, check, expect, fail, recording, show
from durable_labs.services import notices

PER_RUN = 5
SEND = Definition("send")


async def start(lab: Lab, box: dict[str, Any] | None = None, **options: Any) -> Run:
    input = {"user": "ada"} | (box or {})
    run = await lab.start("MailboxWorkflow", input, id="mailbox-ada", **options)
    await run.parked()
    return run


async def burst(lab: Lab, run: Run, texts: Sequence[str | None]) -> None:
    """Post all the texts while the first is being delivered. None closes the mailbox."""
    slow = lab.hold("deliver")
    for index, text in enumerate(texts):
        await (run.signal("close") if text is None else run.signal("post", text))
        if index == 0:
            await lab.settle()
    await lab.settle()
    for step in [step for step in run.history.activities if step.pending][1:]:
        fail(
            "overlapping-deliveries",
            "This delivery began while the one before was still running, so it could overtake it.",
            "Let the handler only queue the message, and await each delivery in one loop.",
            at=step,
        )
    slow.release()
    await run.quiet()


def expect_delivered(lab: Lab, run: Run, texts: list[str], first: int = 1) -> None:
    steps = [step for history in run.histories for step in history.activities]
    shown = [notice.text for notice in lab.state(notices.Board).posted if notice.to == "ada"]
    due = [f"{number}. {text}" for number, text in enumerate(texts, first)]
    if shown == due and len(steps) == len(due):
        return
    same = next((i for i, (a, b) in enumerate(zip(shown, due, strict=False)) if a != b), None)
    index = min(len(shown), len(due)) if same is None else same
    happened = (
        f"From delivery {first + index} on, ada should see {show(due[index:])}, "
        f"but saw {show(shown[index:])}."
    )
    if index and index % PER_RUN == 0 and len(run.histories) > 1:
        before = run.histories[min(index // PER_RUN, len(run.histories) - 1) - 1].workflow
        fail(
            "lost-at-continue-as-new",
            f"{happened}\nThe run before had handed on {show(before.result, 120)}.",
            "A new run knows only its input. Pass it the count and every waiting message.",
            at=before,
        )
    fail(
        "wrong-deliveries",
        happened,
        "Give every message one `deliver` activity, oldest first, with the next number. "
        "The input's `pending` comes first, though `post` can run before `run` does.",
        at=steps[index] if index < len(steps) else run,
    )


async def expect_end(run: Run, total: int) -> None:
    await run.ends(
        "never-ends",
        "The mailbox was closed and has nothing left to deliver, but it still waits here.",
        "Let `close` end this wait too, and hand it on when you continue as new.",
    )
    await run.returns(total)


@check(
    task=1,
    points=2,
    examples=[{"texts": ["b", "a", "c"]}, {"texts": ["hi", "", "hi", "hi"]}, {"texts": []}],
)
async def test_delivers_a_burst_in_order(lab: Lab, texts: list[str]) -> None:
    run = await start(lab)
    await burst(lab, run, texts)
    expect_delivered(lab, run, texts)
    await run.parked()
    await run.signal("close")

    await expect_end(run, len(texts))


@check(task=1, points=2, needs=[test_delivers_a_burst_in_order])
async def test_loses_nothing_at_the_start_or_the_end(lab: Lab) -> None:
    box = {"delivered": 7, "pending": ["carried"]}
    run = await start(lab, box, start_signal="post", start_signal_args=["with the start"])
    expect_delivered(lab, run, ["carried", "with the start"], first=8)
    await burst(lab, run, ["before close", None, "after close"])

    texts = ["carried", "with the start", "before close", "after close"]
    expect_delivered(lab, run, texts, first=8)
    await expect_end(run, 11)


@check(task=2, points=2, needs=[test_delivers_a_burst_in_order])
async def test_sends_whether_or_not_the_mailbox_is_running(lab: Lab) -> None:
    for user, text in [("ada", "one"), ("bob", "two"), ("ada", "three")]:
        bare_starts = await lab.call("send", lab.client, user, text, driver="lab501_sender.py")
        await lab.settle()
        ids = [history.workflow_id for history in lab.histories]
        expect(
            f"mailbox-{user}" in ids,
            "wrong-workflow-id",
            f"After a message to {user}, there is no `mailbox-{user}`. The workflows are {ids}.",
            "Start the workflow under an ID that depends on the user alone.",
            at=SEND,
        )
        expect(
            not bare_starts,
            "not-signal-with-start",
            "The mailbox was started without its first signal.\n"
            "A sender that dies between two requests leaves a mailbox and loses the message.",
            "Make one request that both starts and signals.",
            at=SEND,
        )
    await lab.run("mailbox-ada").signal("close")
    await lab.settle()
    await lab.call("send", lab.client, "ada", "four")
    await lab.settle()

    shown = [(notice.to, notice.text) for notice in lab.state(notices.Board).posted]
    due = [("ada", "1. one"), ("bob", "1. two"), ("ada", "2. three"), ("ada", "1. four")]
    expect(
        shown == due,
        "wrong-deliveries",
        f"Four messages were sent, the last after ada's mailbox had ended.\n"
        f"  due:   {due}\n  shown: {show(shown, 120)}",
        "Start an empty mailbox for that user, and send the text only in the signal.",
        at=SEND,
    )


@check(
    task=3,
    points=3,
    needs=[test_delivers_a_burst_in_order],
    examples=[{"posts_per_burst": [12]}, {"posts_per_burst": [5, 1, 4]}],
    given={"posts_per_burst": st.lists(st.integers(1, 6), min_size=2, max_size=3)},
    draws=2,
    budget=Budget(events=700),
)
async def test_loses_nothing_across_continue_as_new(lab: Lab, posts_per_burst: list[int]) -> None:
    run = await start(lab)
    texts: list[str] = []
    for number, size in enumerate(posts_per_burst, 1):
        new = [f"m{len(texts) + i + 1}" for i in range(size)]
        texts += new
        await burst(lab, run, [*new, None] if number == len(posts_per_burst) else [*new])
        for history in run.histories:
            count = len(history.activities)
            expect(
                count == PER_RUN if history.next_run_id else count <= PER_RUN,
                "wrong-run-length",
                f"One run made {count} deliveries. Each should make {PER_RUN}, and then hand over.",
                "Count this run's deliveries, and continue as new even if messages are waiting.",
                at=history.workflow,
            )
        expect_delivered(lab, run, texts)

    await expect_end(run, len(texts))


@check(task=3, points=1, replays=True, restarts=True)
async def test_survives_a_crash_and_replays(lab: Lab) -> None:
    await lab.replay_recorded()
    run = await start(lab, {"pending": list("abcd")})
    await lab.worker.crash()
    await burst(lab, run, ["e", "f", None])

    expect_delivered(lab, run, list("abcdef"))
    await lab.replay()


@recording("closed")
async def closed(lab: Lab) -> Run:
    run = await start(lab, start_signal="post", start_signal_args=["one"])
    await burst(lab, run, ["two", "three", None])
    return run
