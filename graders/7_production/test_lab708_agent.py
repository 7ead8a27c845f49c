from typing import Any

from durable_labs.judge import (
    Budget,
    Definition,
    Lab,
    Run,
    Step,
    check,
    expect,
    fail,
    promise,
    recording,
    replay_check,
    show,
)
from durable_labs.services import model
from durable_labs.services.model import Reply

GOAL = "Help Ada"
PER_RUN, WINDOW, HOUR = 4, 3, 3600
ANSWER = Reply("end", text="All done")
DECIDE = Definition("decide"), "Decisions are taken here."
KEY_FIX = "Send a key that every attempt of one activity shares, and no other activity has."


def call(id: str, tool: str = "look_up") -> Reply:
    return Reply(id, tool, f'{{"order_id": "order-{id}"}}', text="Let me see.")


def looked_up(id: str) -> str:
    return f"{id}: order-{id} arrived broken"


async def start(lab: Lab, *script: Reply, **task: Any) -> Run:
    lab.state(model.Model).script = [*script, ANSWER]
    return await lab.start("AgentWorkflow", {"goal": GOAL, "budget": 10_000} | task)


def steps(run: Run, name: str) -> list[Step]:
    return [step for history in run.histories for step in history.of("activity", name)]


def expect_notes(run: Run, notes: list[str]) -> None:
    """The model was asked once at the start, and once after each of these notes."""
    for step in run.history.of("local activity"):
        fail("local-activity", f"`{step.name}` ran as a local activity.", at=step)
    asked = steps(run, "ask_model")
    for turn, step in enumerate(asked[: len(notes) + 1]):
        due = [GOAL, *notes[:turn][-WINDOW:]]
        expect(
            step.args == [due],
            "wrong-messages",
            f"Turn {turn + 1} sent the wrong messages.\n"
            f"  sent: {show(step.args[0] if step.args else None, 200)}\n  due:  {show(due, 200)}",
            "Send the goal and the last 3 notes, with one note for each call to a tool.",
            at=step,
        )
    if len(asked) <= len(notes) and not run.history.open:
        run.require_no_failure()
    expect(
        len(asked) == len(notes) + 1,
        "wrong-messages",
        f"By now the model should have been asked {len(notes) + 1} times, not {len(asked)}.",
        "Ask again as soon as a call has its outcome, and stop at the answer.",
        at=run,
    )


@check(task=1, points=1, promises=[1])
async def test_asks_the_model_and_pays_for_each_question(lab: Lab) -> None:
    lab.state(model.Model).script = [call("a"), ANSWER]
    replies = [await lab.activity("ask_model", [GOAL]) for _ in range(2)]
    expect(
        replies == [vars(call("a")), vars(ANSWER)]
        and lab.state(model.Model).billed == [[GOAL]] * 2,
        "key-reused",
        f"Two workflows asked the same question. Each needs its own reply.\n"
        f"They got {show(replies, 200)}",
        f"Pass the messages on, and return the reply. {KEY_FIX}",
        at=next(reversed(lab.calls(model.complete)), Definition("ask_model")),
    )


@check(task=2, points=2, promises=[3, 4], examples=[{"calls": "good"}, {"calls": "bad"}])
async def test_runs_good_calls_and_reports_bad_ones(lab: Lab, calls: str) -> None:
    if calls == "good":
        with promise(3):
            run = await start(lab, call("a"), call("b"))
            await run.closed()
            expect_notes(run, [looked_up("a"), looked_up("b")])
            await run.returns(ANSWER.text)
        return
    arguments = ['{"order_id": ', '["order_id"]', '{"order_id": 7}', "{}", "null"]
    script = [Reply(f"c{n}", ("look_up", "refund")[n % 2], it) for n, it in enumerate(arguments)]
    script.append(call("x", "ask_model"))
    with promise(4):
        run = await start(lab, *script)
        await run.quiet()
        for step in steps(run, "look_up") + steps(run, "refund"):
            happened = f"`{step.name}` ran on {show(step.args)}, which came from a bad call."
            fail("extra-step", happened, "Check the type of `order_id` too.", at=step)
        expect_notes(run, [f"{reply.id}: bad call" for reply in script])


@check(
    task=2,
    points=2,
    needs=[test_asks_the_model_and_pays_for_each_question],
    restarts=True,
    promises=[1, 2],
    budget=Budget(attempts=16),
)
async def test_waits_out_rate_limits_and_pays_once_despite_a_crash(lab: Lab) -> None:
    delays = [40, 7, *[3] * 9]
    for delay in delays:
        lab.fail(model.complete, model.RateLimited(str(delay)))
    unrecorded = lab.hold(model.complete, times=1, after=True)
    run = await start(lab)
    with promise(2):
        await lab.until(lambda: unrecorded.held, "a model call after 11 rate limits")
        calls = lab.calls(model.complete)
        for delay, before, after in zip(delays, calls, calls[1:], strict=False):
            expect(
                after.made_in != before.made_in,
                "own-retry-loop",
                "One attempt called the model again after a rate limit.",
                "Fail the attempt with `next_retry_delay`, and let the server wait.",
                at=after,
            )
            expect(
                delay - 1 < after.time - before.time < delay + 20,
                "wrong-spacing",
                f"The model said to stay away for {delay} s, "
                f"and was called again after {after.time - before.time:.0f} s.",
                "Raise an `ApplicationError` with `next_retry_delay`.",
                at=after,
            )
    with promise(1):
        await lab.worker.crash()
        await run.returns(ANSWER.text)
        expect(
            len(lab.state(model.Model).billed) == 1,
            "paid-twice",
            "The worker died before the reply was recorded, and the retry was billed again.",
            KEY_FIX,
            at=lab.calls(model.complete)[-1],
        )


def expect_refunds(run: Run, ids: str, when: str) -> None:
    refunds = steps(run, "refund")
    made, due = [step.args for step in refunds], [[f"order-{id}"] for id in ids]
    expect(
        made == due,
        "not-approved",
        f"{when}, the refunds should be {due}, but they are {show(made)}.",
        "Take only the first decision that names the waiting call, and forget it afterwards.",
        at=refunds[-1] if len(made) > len(due) else run,
        also=[DECIDE],
    )


def decision(id: str, approved: bool) -> dict[str, object]:
    return {"call_id": id, "approved": approved}


@check(task=3, points=2, races=True, promises=[5])
async def test_refunds_only_what_a_person_approved(lab: Lab) -> None:
    run = await start(lab, *(call(id, "refund") for id in "abc"))
    await run.quiet()
    expect_refunds(run, "", "Before any decision")
    await run.parked()
    await run.signal("decide", decision("b", True))
    await run.quiet()
    expect_refunds(run, "", "After an approval of a call that was not yet made")
    await run.signal("decide", decision("a", True))
    await run.quiet()
    expect_refunds(run, "a", "After call a was approved, while call b waits")
    async with lab.one_task():
        await run.signal("decide", decision("b", False))
        await run.signal("decide", decision("b", True))
    await run.quiet()
    expect_refunds(run, "a", "After call b was refused, and then approved")
    notes = ["a: order-a is refunded", "b: denied"]
    expect_notes(run, notes)
    asked = steps(run, "ask_model")[-1].end_time
    await lab.sleep_until(asked + HOUR - 60)
    expect_notes(run, notes)
    await lab.sleep(120)
    expect_refunds(run, "a", "After an hour with no decision on call c")
    expect_notes(run, [*notes, "c: denied"])


@check(task=4, points=2, promises=[6, 7], examples=[{"budget": 600}, {"budget": 601}])
async def test_keeps_to_its_budget_across_runs(lab: Lab, budget: int) -> None:
    script = [call("a"), Reply("b", "guess", tokens=200), *map(call, "cde")]
    run = await start(lab, *script, budget=budget + 50, spent=50)
    ending = await run.closed()
    for history in run.histories:
        handed_on = str(history.workflow.args)
        expect(
            len(history.of("activity", "ask_model")) <= PER_RUN and looked_up("a") not in handed_on,
            "history-limit",
            "A run took more than 4 turns, or was handed more than the last 3 notes.",
            "Continue as new after 4 turns of any kind, and drop the older notes.",
            at=run.histories[0].workflow,
            promise=7,
        )
    asked, due = steps(run, "ask_model"), 5 if budget == 600 else 6
    expect(
        len(asked) == due,
        "over-budget",
        f"With 50 of {budget + 50} tokens spent, and replies of 100, 200, 100, 100, ... tokens, "
        f"the model should be asked {due} times, not {len(asked)}.",
        "Add every reply's tokens to `spent`, hand that on, and test it before each turn.",
        at=asked[-1] if len(asked) > due else run,
        promise=6,
    )
    if due == 6:
        with promise(7):
            expect_notes(run, [looked_up("a"), "b: bad call", *map(looked_up, "cde")])
        with promise(6):
            await run.returns(ANSWER.text)
        return
    expect(
        ending.failure and ending.failure.application_failure_info.type == "OverBudget",
        "wrong-failure",
        f"The budget ran out, and the workflow ended as {ending.status}, with no `OverBudget`.",
        'Raise an `ApplicationError` with `type="OverBudget"`.',
        at=run,
        promise=6,
    )


async def look_up_and_answer(lab: Lab) -> Run:
    run = await start(lab, call("a"), Reply("b", "guess"))
    await run.closed()
    return run


@replay_check(task=4, points=1, promises=[8])
async def test_replays(lab: Lab) -> None:
    await look_up_and_answer(lab)


answered = recording("answered")(look_up_and_answer)
