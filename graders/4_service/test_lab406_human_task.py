from temporalio.exceptions import ApplicationError

from durable_labs.judge import (
    Definition,
    Failed,
    Lab,
    Option,
    Run,
    chain,
    check,
    expect,
    fail,
    promise,
    recording,
    replay_check,
    show,
    show_duration,
)
from durable_labs.services import tickets

DAY = 86400
EXPIRED = {"status": "expired", "by": None}
VERDICTS = [{"approved": True}, {"approved": False}]


def outcome(approved: bool, by: str) -> dict[str, str]:
    return {"status": "approved" if approved else "rejected", "by": by}


async def start(lab: Lab, id: str = "e17") -> Run:
    run = await lab.start("ApproveExpense", {"id": id, "amount": 250}, id=f"expense-{id}")
    await run.quiet()
    for step in run.history.activities:
        expect(
            step.status != "timed out",
            "holds-a-slot",
            f"`{step.name}` kept running until it timed out.\n"
            "Waiting in an activity fills a worker's slot, and the wait dies with the worker.",
            "End the function at once, in the way that leaves the activity open.",
            at=Definition(step.name),
        )
    return run


def tickets_of(lab: Lab, approver: str) -> list[tickets.Ticket]:
    return [ticket for ticket in lab.state(tickets.Desk).tickets.values() if ticket.to == approver]


async def asked(lab: Lab, run: Run, *approvers: str) -> str:
    """It has asked these people in turn, and waits for the last. Gives that one's token."""
    await run.quiet()
    steps = run.history.activities
    for step in steps[-1:]:
        expect(
            step.status != "completed",
            "completed-at-once",
            f"`{step.name}` returned {show(step.result)} before anyone had answered.\n"
            "An activity that returns is complete, and its token is of no more use.",
            "End the function in the way that leaves the activity open.",
            at=Definition(step.name),
        )
    await run.parked()
    questions = [step.args[0] for step in steps if step.name == "ask" and step.args]
    people = [question.get("approver") for question in questions if isinstance(question, dict)]
    expect(
        people == list(approvers) and len(steps) == len(people) and steps[-1].pending,
        "wrong-question",
        f"By now it should have asked the {', then the '.join(approvers)}, and be waiting for the "
        f"answer.\n{run.last_steps}",
        "Run `ask` with a `Question` for one approver at a time, and await it.",
        at=steps[-1] if steps else run,
        promise=1,
    )
    expect(
        questions[-1].get("expense") == run.history.workflow.args[0],
        "wrong-question",
        f"The {approvers[-1]} was asked about {show(questions[-1].get('expense'))}.",
        "Pass the expense on as it came.",
        at=steps[-1],
        promise=1,
    )
    theirs, id = tickets_of(lab, approvers[-1]), run.history.workflow.args[0]["id"]
    theirs = [ticket for ticket in theirs if id in ticket.text]
    calls = lab.calls(tickets.assign)
    own = [c for c in calls if c.arguments["to"] == approvers[-1] and id in c.arguments["text"]]
    if own and not theirs:
        key = own[-1].arguments["key"]
        if other := lab.state(tickets.Desk).tickets.get(key):
            fail(
                "key-reused",
                f"The {approvers[-1]}'s ticket for expense {id} is gone. It was replaced by "
                f"{show(other.text)}, which has the same key, {show(key)}.",
                "Use a key that every attempt shares, and no other expense has.",
                at=own[-1],
            )
    expect(
        len(theirs) == 1,
        "not-idempotent" if theirs else "no-ticket",
        f"The {approvers[-1]} has {len(theirs)} tickets that name expense {id}, not 1.",
        "Assign a ticket with the expense's ID in its text, under a key that every attempt shares "
        "and no other expense has.",
        at=calls[-1] if calls else Definition("ask"),
        also=[(Definition("key"), "`key` is made here.")],
        promise=5,
    )
    return theirs[0].token


async def answer(lab: Lab, token: str, approved: bool, *, counts: bool, when: str) -> None:
    try:
        result = await lab.call("answer", lab.client, token, {"approved": approved})
    except Failed as failure:
        if counts or failure.finding.code != "function-raised":
            raise
        fail(
            "refusal-uncaught",
            f"For {when}, {failure.finding.message}",
            "The server refuses a token whose activity has closed. Return False for that status.",
            at=failure.finding.place,
        )
    expect(
        result is counts,
        "wrong-receipt",
        f"`answer` returned {show(result)} for {when}, not {counts}.\n"
        "The person needs to know whether their decision counted.",
        "Return whether the server accepted the completion of this very token.",
        at=Definition("answer"),
    )
    await lab.settle()


async def decide(lab: Lab, run: Run, token: str, approved: bool, by: str) -> None:
    step = run.history.activities[-1]
    await answer(lab, token, approved, counts=True, when=f"the {by}'s answer, given in time")
    expect(
        not step.pending,
        "not-completed",
        "`answer` returned True, but the activity is still open.",
        "Complete the activity that the token names, and await that.",
        at=Definition("answer"),
    )
    await run.quiet()
    expect(
        not run.history.open,
        "answer-ignored",
        f"The {by} has decided, but the workflow goes on waiting here.\n{run.last_steps}",
        "Return on the first decision, whether it is yes or no.",
        at=run,
    )
    with promise(2):
        await run.returns(outcome(approved, by))


async def pass_deadline(lab: Lab, run: Run) -> None:
    step = run.history.activities[-1]
    deadline = step.timeouts.schedule_to_close
    limits = {
        "start_to_close_timeout": step.timeouts.start_to_close,
        "heartbeat_timeout": step.timeouts.heartbeat,
        "schedule_to_start_timeout": step.timeouts.schedule_to_start,
    }
    expect(
        deadline == DAY,
        "wrong-deadline",
        "The schedule-to-close timeout of `ask` is "
        f"{show_duration(deadline) if 0 < deadline < 365 * DAY else 'not set'}, and should be 24 "
        "hours.\nOnly this one is final: after any other timeout, a retry asks again.",
        "Put the deadline on the whole activity, with all of its attempts.",
        at=Option(step, "schedule_to_close_timeout"),
        promise=3,
    )
    for name, limit in limits.items():
        expect(
            not limit or limit >= DAY,
            "short-attempt",
            f"The `{name}` of `ask` is {show_duration(limit)}.\n"
            "When that passes, the person's token stops working, or they are never asked.",
            "Set no timeout that is shorter than the deadline.",
            at=Option(step, name),
            promise=3,
        )
    await lab.sleep_until(step.began + DAY + 1)
    failure = run.history.workflow.failure
    expect(
        not failure or not any(link.HasField("timeout_failure_info") for link in chain(failure)),
        "timeout-ends-workflow",
        "Nobody answered for 24 hours, and the timeout of `ask` failed the whole workflow.\n"
        "It arrives as an `ActivityError`, caused by Temporal's `TimeoutError`, not Python's.",
        "Catch that error, and go on when its cause is a timeout.",
        at=run,
    )


@check(task=1, points=2, promises=[1, 2, 5], examples=VERDICTS)
async def test_returns_what_the_manager_decides(lab: Lab, approved: bool) -> None:
    run = await start(lab)
    token = await asked(lab, run, "manager")

    await decide(lab, run, token, approved, "manager")


@check(task=1, points=1, promises=[5], needs=[test_returns_what_the_manager_decides], restarts=True)
async def test_keeps_one_working_ticket_for_each_expense(lab: Lab) -> None:
    lab.lose_reply(tickets.assign)
    first = await lab.start("ApproveExpense", {"id": "e17", "amount": 250}, id="expense-e17")
    await lab.settle()
    for step in first.history.activities[:1]:
        expect(
            not step.failure,
            "not-retried",
            "The ticket service's reply was lost, and `ask` was not tried again.",
            "Leave retries on. The deadline bounds them.",
            at=Option(step, "retry_policy"),
            promise=4,
        )
    # The retry then runs on another machine.
    await lab.worker.crash()
    await asked(lab, first, "manager")
    second = await start(lab, "e18")

    await decide(lab, second, await asked(lab, second, "manager"), False, "manager")
    await decide(lab, first, await asked(lab, first, "manager"), True, "manager")


@check(
    task=2,
    points=2,
    promises=[1, 3],
    examples=VERDICTS,
    needs=[test_returns_what_the_manager_decides],
)
async def test_escalates_after_a_day(lab: Lab, approved: bool) -> None:
    run = await start(lab)
    await asked(lab, run, "manager")
    if approved:
        lab.lose_reply(tickets.assign)
    await pass_deadline(lab, run)
    token = await asked(lab, run, "manager", "director")

    await decide(lab, run, token, approved, "director")


@check(task=2, points=1, promises=[2, 4], needs=[test_escalates_after_a_day])
async def test_expires_only_when_nobody_answers(lab: Lab) -> None:
    run = await start(lab)
    await pass_deadline(lab, run)
    await pass_deadline(lab, run)
    expect(
        not run.history.open,
        "never-expires",
        f"Both approvers have had their day, and the workflow still waits here.\n{run.last_steps}",
        "Ask each of them once, and then return.",
        at=run,
    )
    await run.returns(EXPIRED)

    error = ApplicationError("the login timed out", type="AccountTimeout", non_retryable=True)
    lab.fail("ask", error)
    expect_failure(await start(lab, "e18"), "manager")
    run = await start(lab, "e19")
    lab.fail("ask", error)
    await lab.sleep_until(run.history.activities[0].began + DAY + 1)
    expect_failure(run, "director")


def expect_failure(run: Run, approver: str) -> None:
    expect(
        run.history.workflow.failure,
        "error-swallowed",
        f"`ask` raised an error of its own, and the workflow went on as if the {approver} had been "
        f"silent.\n{run.last_steps}",
        "Look at the class of the `ActivityError`'s cause, and go on only for a timeout.",
        at=run,
        promise=4,
    )


@check(task=2, points=1, promises=[6], needs=[test_escalates_after_a_day], restarts=True)
async def test_takes_a_last_minute_answer_with_no_worker_up(lab: Lab) -> None:
    run = await start(lab)
    token = await asked(lab, run, "manager")
    await lab.worker.stop()
    await lab.sleep_until(run.history.activities[0].began + DAY - 60)
    await answer(lab, token, True, counts=True, when="an answer with a minute to spare")
    await lab.worker.start()

    await run.returns(outcome(True, "manager"))


@check(task=3, points=2, promises=[6], needs=[test_escalates_after_a_day])
async def test_turns_away_late_and_doubled_answers(lab: Lab) -> None:
    run = await start(lab)
    late = await asked(lab, run, "manager")
    await pass_deadline(lab, run)
    token = await asked(lab, run, "manager", "director")
    await answer(lab, late, True, counts=False, when="the manager's answer, after the deadline")

    for status in ("UNAVAILABLE", "DEADLINE_EXCEEDED", "PERMISSION_DENIED", "INVALID_ARGUMENT"):
        outage = await lab.call("answer", lab.client, token, status, driver="lab406_outage.py")
        expect(
            outage is None,
            "error-swallowed",
            f"The call failed with {status}, and `answer` returned {outage and outage['returned']}."
            "\nThe ticket is still open, but the person would not try again.",
            "Catch only the status that says the activity is gone, and let any other go on up.",
            at=Definition("answer"),
        )
    await decide(lab, run, token, False, "director")
    await answer(lab, token, True, counts=False, when="a second answer to one ticket")


@replay_check(task=3, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await escalated(lab)


async def escalated(lab: Lab) -> Run:
    run = await start(lab)
    await pass_deadline(lab, run)
    await decide(lab, run, await asked(lab, run, "manager", "director"), True, "director")
    return run


record_waiting = recording("waiting")(start)
record_escalated = recording("escalated")(escalated)


@recording("expired")
async def expired(lab: Lab) -> Run:
    run = await start(lab)
    await run.result()
    return run
