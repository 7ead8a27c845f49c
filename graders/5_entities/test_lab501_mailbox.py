from collections.abc import Sequence
from typing import Any

from durable_labs.judge import (
    Budget,
    Definition,
    Failed,
    Lab,
    Mention,
    Run,
    check,
    expect,
    fail,
    promise,
    recording,
    show,
)
from durable_labs.services import notices

PER_RUN = 5
SEND = Definition("send")
STARTED = Mention(r"[\w.]+\.start_workflow\("), "The mailbox is started here."
QUEUED = (
    Mention(r"if |.*\.(append|put|add|insert)", within="post"),
    "`post` takes the message here.",
)
TAKEN = Mention(r"[\w.]+\.(pop|get_nowait|clear)\w*\("), "Messages leave the queue here."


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
            promise=1,
        )
    slow.release()
    await run.quiet()


async def trickle(lab: Lab, run: Run, texts: Sequence[str], close_during: int) -> None:
    """Post each text while the one before is being delivered."""
    slow = lab.hold("deliver")
    for number, text in enumerate(texts):
        earlier = slow.held
        if number == close_during:
            await run.signal("close")
        await run.signal("post", text)
        await lab.settle()
        for call in earlier:
            slow.release(call)
        await run.quiet()
        if not run.history.open:
            break
    slow.release()
    await run.quiet()


def expect_no_time_limit(lab: Lab) -> None:
    for history in lab.histories:
        timeouts = history.workflow.timeouts
        name = "execution_timeout" if timeouts.workflow_execution else "run_timeout"
        expect(
            not (timeouts.workflow_execution or timeouts.workflow_run),
            "entity-expires",
            f"The mailbox has `{name}` set. When that passes, the server ends it, "
            "and the messages that are waiting are lost.",
            "Set no time limit on a workflow that must live until it is closed.",
            at=Mention(rf"(?s)[\w.]+\(.*{name}="),
            promise=4,
        )


def expect_run_lengths(run: Run) -> None:
    for history in run.histories:
        count = len(history.activities)
        expect(
            count == PER_RUN if history.next_run_id else count <= PER_RUN,
            "wrong-run-length",
            f"One run made {count} deliveries. Each should make {PER_RUN}, and then hand over.",
            "Count this run's deliveries, and continue as new even if messages are waiting.",
            at=history.workflow,
            also=[(Mention(r"(if|while|for) [^\n]*(PER_RUN|limit)"), "The count is tested here.")],
            promise=5,
        )


def expect_delivered(lab: Lab, run: Run, texts: list[str], first: int = 1) -> None:
    for step in (step for history in run.histories for step in history.of("local activity")):
        fail("local-activity", f"`{step.name}` ran as a local activity.", at=step, promise=1)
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
    if index >= PER_RUN and len(run.histories) > 1:
        before = run.histories[min(index // PER_RUN, len(run.histories) - 1) - 1].workflow
        fail(
            "lost-at-continue-as-new",
            f"{happened}\nThe run before had handed on {show(before.result, 120)}.",
            "A new run knows only its input. Pass it the count and every waiting message.",
            at=before,
            promise=5,
        )
    if len(steps) < len(due) and not run.history.open:
        run.require_no_failure()
        fail(
            "wrong-deliveries",
            f"{happened}\nThe mailbox ended without delivering them.",
            "Return only when the mailbox is closing and nothing is pending at that very moment.",
            at=run,
            also=[QUEUED, TAKEN],
            promise=2,
        )
    fail(
        "wrong-deliveries",
        happened,
        "Give every message one `deliver` activity, oldest first, with the next number. "
        "The input's `pending` comes first, though `post` can run before `run` does.",
        at=steps[index] if index < len(steps) else run,
        also=[QUEUED, TAKEN],
        promise=1,
    )


async def expect_end(run: Run, total: int) -> None:
    with promise(2):
        await run.quiet()
        expect(
            not run.history.open,
            "never-ends",
            "The mailbox was closed and has nothing left to deliver, but it still waits here.",
            "Let `close` end this wait too, and hand it on when you continue as new.",
            at=run,
            also=[
                (before.workflow, f"The run before handed on {show(before.workflow.result)} here.")
                for before in run.histories[-2:-1]
            ],
        )
        await run.returns(total)


@check(
    task=1,
    points=2,
    examples=[{"texts": ["b", " A ", "c"]}, {"texts": ["hi", "", "hi", "hi"]}, {"texts": []}],
    promises=[1, 2],
)
async def test_delivers_a_burst_in_order(lab: Lab, texts: list[str]) -> None:
    run = await start(lab)
    await burst(lab, run, texts)
    expect_delivered(lab, run, texts)
    await run.parked()
    await run.signal("close")

    await expect_end(run, len(texts))


@check(
    task=1,
    points=2,
    needs=[test_delivers_a_burst_in_order],
    examples=[{"closed": "in a burst"}, {"closed": "during a delivery"}, {"closed": "already"}],
    promises=[1, 2],
)
async def test_loses_nothing_at_the_start_or_the_end(lab: Lab, closed: str) -> None:
    if closed == "in a burst":
        await close_in_a_burst(lab)
        return
    texts = ["one", "two", "three", "four"]
    if closed == "already":
        box = {"user": "ada", "pending": texts, "closing": True}
        run = await lab.start("MailboxWorkflow", box, id="mailbox-ada")
        await run.quiet()
    else:
        run = await start(lab)
        await trickle(lab, run, texts, close_during=1)

    expect_delivered(lab, run, texts)
    await expect_end(run, len(texts))


async def close_in_a_burst(lab: Lab) -> None:
    box = {"delivered": 7, "pending": ["carried"]}
    run = await start(lab, box, start_signal="post", start_signal_args=["with the start"])
    expect_delivered(lab, run, ["carried", "with the start"], first=8)
    await burst(lab, run, ["before close", None, "after close"])

    texts = ["carried", "with the start", "before close", "after close"]
    expect_delivered(lab, run, texts, first=8)
    await expect_end(run, 11)


@check(task=2, points=2, needs=[test_delivers_a_burst_in_order], promises=[3, 4])
async def test_sends_whether_or_not_the_mailbox_is_running(lab: Lab) -> None:
    for user, text in [("ada", "one"), ("Bob B", ""), ("ada", "one")]:
        bare_starts = await lab.call("send", lab.client, user, text, driver="lab501_sender.py")
        await lab.settle()
        ids = [history.workflow_id for history in lab.histories]
        expect(
            f"mailbox-{user}" in ids,
            "wrong-workflow-id",
            f"After a message to {user}, there is no `mailbox-{user}`. The workflows are {ids}.",
            "Start the workflow under an ID that depends on the user alone.",
            at=SEND,
            also=[STARTED],
            promise=3,
        )
        expect(
            not bare_starts,
            "not-signal-with-start",
            "The mailbox was started without its first signal.\n"
            "A sender that dies between two requests leaves a mailbox and loses the message.",
            "Make one request that both starts and signals.",
            at=SEND,
            also=[STARTED],
            promise=3,
        )
    expect_no_time_limit(lab)
    await lab.run("mailbox-ada").signal("close")
    await lab.settle()
    try:
        await lab.call("send", lab.client, "ada", "four")
    except Failed as failure:
        policy = Mention(r"[\w.]*WorkflowIDReusePolicy\.")
        failure.also = [(policy, "This decides whether an ended mailbox's ID can be used again.")]
        raise
    await lab.settle()

    shown = [(notice.to, notice.text) for notice in lab.state(notices.Board).posted]
    due = [("ada", "1. one"), ("Bob B", "1. "), ("ada", "2. one"), ("ada", "1. four")]
    bob = lab.run("mailbox-Bob B")
    expect(
        shown != [notice for notice in due if notice[0] == "ada"]
        or [signal.args for signal in bob.history.of("signal", "post")] != [[""]]
        or bob.history.activities,
        "wrong-deliveries",
        "A mailbox whose only message was the empty text never delivered it.",
        "Test whether a message is waiting, not whether its text is true.",
        at=bob,
        also=[QUEUED],
        promise=1,
    )
    expect(
        shown == due,
        "wrong-deliveries",
        f"Four messages were sent, the last after ada's mailbox had ended.\n"
        f"  due:   {due}\n  shown: {show(shown, 120)}",
        "Start an empty mailbox for that user, and send the text only in the signal.",
        at=SEND,
        also=[STARTED],
        promise=3,
    )


@check(
    task=3,
    points=3,
    needs=[test_delivers_a_burst_in_order],
    examples=[{"messages": kind} for kind in ("a burst", "a trickle", "a pause", "a backlog")],
    budget=Budget(events=700),
    promises=[1, 2, 4, 5],
)
async def test_loses_nothing_across_continue_as_new(lab: Lab, messages: str) -> None:
    if messages == "a backlog":
        await hand_on_a_backlog(lab)
        return
    earlier = 0 if messages == "a burst" else 7
    run = await start(lab, {"delivered": earlier})
    texts = [f"m{number}" for number in lab.shuffled(range(12 if messages == "a burst" else 7))]
    if messages == "a burst":
        await burst(lab, run, [*texts, None])
    elif messages == "a trickle":
        await trickle(lab, run, texts, close_during=PER_RUN)
    else:
        await burst(lab, run, texts[:PER_RUN])
        await run.parked()
        await burst(lab, run, [*texts[PER_RUN:], None])

    expect_run_lengths(run)
    expect_delivered(lab, run, texts, first=earlier + 1)
    expect_no_time_limit(lab)
    await expect_end(run, earlier + len(texts))


async def hand_on_a_backlog(lab: Lab) -> None:
    texts = [f"<{number}>" for number in range(1200)]
    lab.hold("deliver", when=lambda _: len(lab.calls("deliver")) > PER_RUN)
    run = await start(lab, {"pending": texts})

    expect_run_lengths(run)
    handed_on = str(run.history.workflow.args)
    lost = [text for text in texts[PER_RUN:] if text not in handed_on]
    expect(
        not lost,
        "lost-at-continue-as-new",
        f"Of {len(texts)} waiting messages, {len(lost)} were neither delivered nor handed on.",
        "Pass the next run every waiting message, however many there are.",
        at=run.histories[0].workflow,
        promise=5,
    )


@check(task=3, points=1, replays=True, races=True, promises=[1, 2, 6])
async def test_survives_a_crash_and_replays(lab: Lab) -> None:
    with promise(6):
        await lab.replay_recorded()
    run = await start(lab, {"pending": list("abcd")})
    for timer in run.history.timers:
        fail(
            "needless-timer",
            f"An idle mailbox set a timer of {timer.name}.",
            "Wait with no timeout: only a message or `close` gives it something to do.",
            at=timer,
            promise=6,
        )
    async with lab.one_task():  # The worker is killed, and another finds all three signals.
        await run.signal("close")
        await run.signal("post", "e")
        await run.signal("post", "f")
    await run.quiet()

    expect_delivered(lab, run, list("abcdef"))
    await expect_end(run, 6)
    with promise(6):
        await lab.replay()


@recording("closed")
async def closed(lab: Lab) -> Run:
    run = await start(lab, start_signal="post", start_signal_args=["one"])
    await burst(lab, run, ["two", "three", None])
    return run
