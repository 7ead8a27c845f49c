import re

from hypothesis import strategies as st
from lab401_store import ADA, BOB, NEW, User, contrast, expect_stored, fill, query_in, stored

from durable_labs.judge import (
    ACTIVITIES,
    Definition,
    Lab,
    Mention,
    Option,
    Place,
    Run,
    Step,
    activity,
    chain,
    check,
    expect,
    expect_steps,
    fail,
    promise,
    recording,
    replay_check,
    show,
    show_failure,
)

STEPS = {
    "CreateUser": ["insert_user"],
    "GetUser": ["select_user"],
    "ListUsers": ["select_users"],
    "UpdateUser": ["update_user"],
    "GetProfile": ["select_user", "select_addresses", "select_orders"],
}
DATABASE = "lab401_database.py"
CHANGED = {"id": "u2", "name": "Ada O'Neill", "email": "Al.o'n@example.com", "mobile": ""}
PARTS = {
    "addresses": [["u2", "1 Mill Lane"], ["u1", "2 Quay Road"], ["u2", "9 Hill Street"]],
    "orders": [["u1", "kettle"], ["u2", "lamp"]],
}
CROWD = [[f"c{n}", "Bob", f"crowd{n}@example.com", "555-0101"] for n in range(201, 100, -1)]
PROFILE = {"user": ADA, "addresses": ["1 Mill Lane", "9 Hill Street"], "orders": ["lamp"]}


async def start(lab: Lab, workflow: str, *args: object) -> Run:
    """Every run of a type has one workflow ID, so an answer cannot take that for the run's own."""
    return await lab.start(workflow, *args, id=workflow)


async def finish(lab: Lab, workflow: str, *args: object) -> Run:
    run = await start(lab, workflow, *args)
    await run.closed()
    return run


def expect_activities(run: Run) -> None:
    """The three queries of a profile may overlap."""
    names = STEPS[run.history.workflow.name]
    expect_steps(run, *(activity(name, awaited=False) for name in names), among=ACTIVITIES)


async def expect_result(run: Run, expected: object) -> None:
    result = await run.result()
    expect_activities(run)
    workflow = run.history.workflow.name
    expect(
        result == expected,
        "wrong-result",
        f"`{workflow}` gave the wrong result.\n{contrast(result, expected)}",
        "Compare the query, and what the workflow does with its result, with the lesson's table.",
        at=run,
        also=[
            query_in(STEPS[workflow][0]),
            (Definition(STEPS[workflow][0]), "It is read or written here."),
        ],
        promise=1,
    )


async def create(lab: Lab, new: User) -> User:
    run = await start(lab, "CreateUser", new)
    user = await run.result()
    expect_activities(run)
    id = user.get("id") if isinstance(user, dict) else None
    expect(
        id and isinstance(id, str) and user == {"id": id, **new},
        "wrong-result",
        f"`CreateUser` returned {show(user, 130)}.",
        "Return a `User` with the given name, email and mobile, and a string as its ID.",
        at=run,
    )
    return dict(user or {})


async def expect_refusal(lab: Lab, error: str, workflow: str, argument: object) -> None:
    expect_refused(await finish(lab, workflow, argument), error)


def expect_refused(run: Run, error: str) -> None:
    """The workflow failed with this type of error, after one attempt."""
    workflow, [argument] = run.history.workflow.name, run.history.workflow.args
    ended, [name, *_] = run.history.workflow, STEPS[workflow]
    call = f"`{workflow}` with {show(argument, 100)}"
    if not ended.failure:
        fail(
            "error-swallowed",
            f"{call} should fail with {error}, but it completed.\n"
            "To Temporal and to the caller, anything that is returned is a success.",
            "See that the activity notices this case and raises an `ApplicationError`, and that "
            "the workflow lets it through.",
            at=run if any(step.failure for step in run.history.activities) else Definition(name),
            also=[] if any(step.failure for step in run.history.activities) else [query_in(name)],
        )
    expect(
        error in [link.application_failure_info.type for link in chain(ended.failure)],
        "wrong-error",
        f"{call} should fail with {error}, but it failed with {show_failure(ended.failure)}\n"
        "A caller tells one failure from another by its type.",
        f"Give the error the type `{error}`, and keep it as the cause if you raise another.",
        at=run if any(step.failure for step in run.history.activities) else Definition(name),
    )
    for step in run.history.of("activity", name):
        expect(
            step.attempts <= 1,
            "permanent-error-retried",
            f"`{name}` was tried {step.attempts} times before {error} ended the workflow.\n"
            "Asking again cannot change this answer, and the caller waits through every attempt.",
            "Mark the error as non-retryable.",
            at=Option(step, "retry_policy"),
            also=[(Definition(name), "The error comes from this activity.")],
        )


async def expect_retry(lab: Lab, workflow: str, *args: object) -> Run:
    """Run the workflow while the database fails its first attempt, and the network its second."""
    names = STEPS[workflow]
    await lab.call("jam_database", driver=DATABASE)
    second = lab.hold(names[0], times=1, when=lambda call: call.made_in.number == 2)
    lab.fail(names[0], when=lambda call: call.made_in.number == 2)
    for name in names[1:]:
        lab.fail(name, times=2)
    run = await start(lab, workflow, *args)
    await lab.until(lambda: second.held or not run.history.open, f"a retry of `{names[0]}`")
    await lab.call("free_database", driver=DATABASE)
    second.release()
    await run.closed()

    with promise(4):
        for step in run.history.activities:
            expect_retried(run, step)
    return run


def expect_retried(run: Run, step: Step) -> None:
    if step.failure and step.failure.application_failure_info.non_retryable:
        frames = re.findall(r'File "(.+)", line (\d+)', step.failure.stack_trace)
        fail(
            "not-retried",
            f"The database was locked, and `{step.name}` made that a non-retryable error: "
            f"{show_failure(step.failure)}",
            "Catch only the error that means what you report, and let any other go on up.",
            at=run,
            also=[
                *((Place(file, int(line)), "It is raised here.") for file, line in frames[-1:]),
                (Mention("except", step.name), "Errors are caught here."),
            ],
        )
    expect(
        not step.failure,
        "not-retried",
        f"`{step.name}` met a busy database, and was given up. Attempts: {step.attempts}.",
        "Allow three attempts or more, for every error but the lesson's two.",
        at=Option(step, "retry_policy"),
    )
    expect(
        step.attempts != 1,
        "error-swallowed",
        f"The database was locked, yet `{step.name}` completed with {show(step.result)}.",
        "Let the error leave the activity, so that it is retried.",
        at=Definition(step.name),
    )


@check(
    task=1,
    points=2,
    examples=[{"name": " Cy  O'Hara"}],
    promises=[1],
    given={"name": st.text("aZé '\";-%", min_size=1, max_size=8)},
    draws=2,
)
async def test_stores_new_users(lab: Lab, name: str) -> None:
    first = await create(lab, NEW | {"name": name})
    await expect_stored(lab, first, at=Definition("insert_user"))
    second = await create(lab, NEW | {"name": name, "email": "Di.o'k@example.com"})

    expect(
        first["id"] != second["id"],
        "same-id",
        f"Two users, alike but for their email, were both given the ID {show(first['id'])}.\n"
        "The two runs had one workflow ID, which can be used again once a run has closed.",
        "Make a new ID in each run of the workflow.",
        at=Definition("CreateUser"),
        also=[(Mention(r".*\.workflow_id\b"), "The workflow ID is read here.")],
    )
    await expect_stored(lab, first, second, at=Definition("insert_user"))


@check(task=1, points=2, promises=[2], needs=[test_stores_new_users], crashes=True)
async def test_makes_one_user_when_the_reply_is_lost(lab: Lab) -> None:
    lab.lose_reply("insert_user")
    run = await finish(lab, "CreateUser", NEW)
    [step, *_] = run.history.activities
    lost = "`insert_user` committed its row, and then its reply was lost."

    expect(
        step.attempts > 1,
        "not-retried",
        f"{lost} It was not retried, so the user exists and the caller never hears of it.",
        "Leave retries on, and make the activity safe to run twice.",
        at=step,
    )
    rows, result = await stored(lab), run.history.workflow.result
    failure = run.history.workflow.failure
    outcome = f"failed with {show_failure(failure)}" if failure else f"gave {show(result, 130)}"
    expect(
        rows == [result],
        "not-idempotent",
        f"{lost} The retry {outcome}\nThe table holds the IDs {show([r['id'] for r in rows])}. "
        "A retry has to recognise the row that an earlier attempt wrote.",
        "Give every attempt the same ID, and treat a row with that ID as success.",
        at=Definition("insert_user"),
    )


@check(task=1, points=1, promises=[3], needs=[test_stores_new_users])
async def test_refuses_an_email_that_is_taken(lab: Lab) -> None:
    await fill(lab)
    clash = await finish(lab, "CreateUser", NEW | {"email": ADA["email"]})
    expect(
        ADA in await stored(lab),
        "user-overwritten",
        f"`CreateUser` was given {ADA['email']}, which was taken, and the user who had it was "
        "deleted or overwritten.\nA write that replaces on any conflict does so for `email` too.",
        "Treat only a clash on `id` as your own earlier attempt, and let one on `email` raise.",
        at=Definition("insert_user"),
    )
    expect_refused(clash, "EmailTaken")
    retried = await expect_retry(lab, "CreateUser", NEW)
    user = await retried.result()
    again = await finish(lab, "CreateUser", NEW)
    expect(
        again.history.workflow.failure,
        "error-swallowed",
        "`CreateUser` ran twice with the same input and workflow ID. The second run should fail "
        "with EmailTaken, but it completed.\nIt took the first run's row for its own.",
        "Recognise a retry by something that is new in each run, not by the input or workflow ID.",
        at=Definition("CreateUser"),
        also=[(Definition("insert_user"), "The row is recognised here.")],
        promise=2,
    )
    expect_refused(again, "EmailTaken")

    await expect_stored(lab, ADA, BOB, user, at=Definition("insert_user"))


@check(task=2, points=1, promises=[1, 4])
async def test_gets_lists_and_updates_users(lab: Lab) -> None:
    await expect_result(await finish(lab, "ListUsers"), [])
    await fill(lab, users=CROWD)
    crowd = [dict(zip(ADA, row, strict=True)) for row in reversed(CROWD)]
    await expect_result(await expect_retry(lab, "GetUser", "u2"), ADA)
    await expect_result(await expect_retry(lab, "ListUsers"), [ADA, BOB, *crowd])
    await expect_result(await expect_retry(lab, "UpdateUser", CHANGED), CHANGED)
    await expect_stored(lab, CHANGED, BOB, *crowd, at=Definition("update_user"))
    for user in (CHANGED, CHANGED | {"name": "Bob"}, CHANGED | {"email": "b_b@example.com"}):
        await expect_result(await finish(lab, "UpdateUser", user), user)
    await expect_result(await finish(lab, "GetUser", "u1"), BOB)
    # Compared exactly, a capital comes before every small letter.
    capital = CHANGED | {"email": "Zed@example.com"}
    await expect_result(await finish(lab, "UpdateUser", capital), capital)
    await expect_result(await finish(lab, "ListUsers"), [capital, BOB, *crowd])


@check(task=2, points=1, promises=[3])
async def test_does_not_retry_what_cannot_succeed(lab: Lab) -> None:
    await fill(lab)
    await expect_refusal(lab, "UserNotFound", "GetUser", "U2")
    await expect_refusal(lab, "UserNotFound", "GetUser", "u9' OR ''='")
    await expect_refusal(lab, "UserNotFound", "UpdateUser", CHANGED | {"id": "u9"})
    await expect_refusal(lab, "EmailTaken", "UpdateUser", CHANGED | {"email": BOB["email"]})

    await expect_stored(lab, ADA, BOB, at=Definition("update_user"))


@check(task=3, points=2, promises=[5])
async def test_reads_a_profile_in_parallel(lab: Lab) -> None:
    await fill(lab, users=[["u3", *NEW.values()]], **PARTS)
    holds = [lab.hold(name) for name in STEPS["GetProfile"]]
    run = await start(lab, "GetProfile", "u2")
    await run.quiet()

    running = [step.name for step in run.history.activities if step.pending]
    expect(
        not run.history.open or len(running) >= len(holds),
        "not-parallel",
        f"The workflow waits here with only {', '.join(running) or 'nothing'} running.\n"
        "No read needs another's result, so the caller should wait for the slowest, not the sum.",
        "Start all three before you wait for any.",
        at=run,
    )
    for hold in reversed(holds):
        hold.release()
        await lab.settle()
    await expect_result(run, PROFILE)
    await expect_result(await expect_retry(lab, "GetProfile", "u2"), PROFILE)
    await expect_result(
        await finish(lab, "GetProfile", "u3"),
        {"user": {"id": "u3", **NEW}, "addresses": [], "orders": []},
    )
    with promise(3):
        await expect_refusal(lab, "UserNotFound", "GetProfile", "u9")


@replay_check(task=3, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await fill(lab, **PARTS)
    await create(lab, NEW)
    await finish(lab, "GetProfile", "u2")


async def recorded(lab: Lab, workflow: str, *args: object) -> Run:
    await fill(lab, **PARTS)
    return await finish(lab, workflow, *args)


# CreateUser is not recorded, because how it makes an ID is the learner's choice.
get = recording("get")(lambda lab: recorded(lab, "GetUser", "u2"))
listing = recording("list")(lambda lab: recorded(lab, "ListUsers"))
update = recording("update")(lambda lab: recorded(lab, "UpdateUser", CHANGED))
profile = recording("profile")(lambda lab: recorded(lab, "GetProfile", "u2"))
