from collections.abc import Callable

from lab401_store import ADA, BOB, NEW, User, expect_stored, fill
from lab402_http import Reply, Request, post, put, send
from temporalio.api.enums.v1 import ParentClosePolicy
from temporalio.exceptions import ApplicationError

from durable_labs.judge import (
    Call,
    Definition,
    Lab,
    Option,
    Run,
    activity,
    check,
    expect,
    expect_steps,
    fail,
    promise,
    recording,
    replay_check,
    show,
    show_duration,
    timer,
)
from durable_labs.services import mail

HOUR = 3600
SUBJECTS = ["Welcome", "How is it going?"]
KEY = "7F3A-b2c4:signup_form.0123456789-0123456789-0123456789-0123456789-Z"
UNWRAP = "Follow the failure's causes to its `ApplicationError`, and answer by that error's type."
BROKEN = ApplicationError(
    "no disk: UserNotFound or EmailTaken?", type="DiskError", non_retryable=True
)
REPEAT = "Have the server refuse a second run of this ID, and answer with the first run's outcome."


def expect_mail(lab: Lab, to: str, subjects: list[str], when: str, run: Run) -> None:
    everything = [(email.to, email.subject) for email in lab.state(mail.Outbox).sent]
    sent = [email for email in everything if email[0] == to]
    calls = lab.calls(mail.send)
    if len(set(sent)) < len(sent):
        fail(
            "not-idempotent",
            f"{when}, the same email had gone out twice: {show(sent, 200)}.\n"
            "An attempt whose reply is lost has still sent its email.",
            "Pass `mail.send` a key that every attempt shares, and no other email has.",
            at=calls[-1],
        )
    expect(
        sent == [(to, subject) for subject in subjects],
        "wrong-emails",
        f"{when}, {to} should have had {subjects}. The outbox holds {show(everything, 200)}.",
        "Send each email at its time, and let a passing error be retried. Emails that share a key "
        "count as one.",
        at=calls[-1] if calls and not run.history.open else run,
        also=[
            (Option(step, "retry_policy"), f"It gave up after attempt {step.attempts}.")
            for step in run.history.activities
            if step.failure
        ],
    )


def letter(user: User, subject: str) -> Callable[[Call], bool]:
    return lambda call: (
        (call.arguments["to"], call.arguments["subject"]) == (user["email"], subject)
    )


def expect_runs(lab: Lab, workflow: str, prefix: str, *replies: Reply) -> None:
    """Each request ran this workflow, under an ID of its own."""
    ids = [h.workflow_id for h in lab.histories if h.workflow.name == workflow]
    line, at = replies[0].request.line, replies[0].start
    expect(
        len(ids) == len(replies),
        "no-workflow",
        f"{len(replies)} requests to {line} started `{workflow}` {len(ids)} times.\n"
        "Work that a route does by itself is neither recorded nor retried.",
        f"Run `{workflow}` once for each request, and answer with its result.",
        at=at,
    )
    expect(
        all(id.startswith(prefix) for id in ids) and len(set(ids)) == len(ids),
        "wrong-workflow-id",
        f"Requests to {line} used the workflow IDs {show(ids, 160)}.\n"
        "People search by ID, and two requests with one ID clash when they overlap.",
        f"Begin each with `{prefix}`, and end it with something unique.",
        at=at,
    )


def expect_server_error(reply: Reply) -> None:
    expect(
        reply.status == 500,
        "wrong-status",
        f"The workflow of {reply.request.line} failed with {BROKEN}, and the answer was "
        f"{reply.status}, not 500.\nA fault of the service must not look like the caller's.",
        "Translate only the two errors in the lesson, by their type, and let any other go on up.",
        at=reply.place,
        also=[(Definition("explain_failures"), "Failures pass through here.")],
        promise=6,
    )


def expect_created(lab: Lab, reply: Reply, key: str) -> User:
    reply.expect(201)
    ids = [h.workflow_id for h in lab.histories if h.workflow.name == "CreateUser"]
    expect(
        f"create-user-{key}" in ids,
        "wrong-workflow-id" if ids else "no-workflow",
        f"POST /users with the key {key} should run `CreateUser` as create-user-{key}, "
        f"but the runs of it are {show(ids, 160)}.",
        "Start the workflow, with an ID made from the key alone: a repeat must arrive at it too.",
        at=reply.start,
    )
    user = lab.run(f"create-user-{key}").history.workflow.result
    reply.expect(201, user or {}, fix="Wait for the workflow's result, and answer with that.")
    return dict(user or {})


@check(task=1, points=1, promises=[1])
async def test_welcomes_and_follows_up_an_hour_later(lab: Lab) -> None:
    run = await lab.start("Welcome", ADA, id="welcome-u2")
    await run.parked()
    expect_mail(lab, ADA["email"], SUBJECTS[:1], "Before the hour had passed", run)
    timers = run.history.timers
    expect(
        [timer.duration for timer in timers] == [HOUR],
        "wrong-timer",
        f"The wait should be one timer of 1h, but it set {[timer.name for timer in timers]}.",
        "Sleep once in the workflow, between the two emails. A plain number means seconds.",
        at=timers[-1] if timers else run,
    )
    await run.result()
    expect_mail(lab, ADA["email"], SUBJECTS, "When `Welcome` ended", run)
    first, second = (activity("send_email", {"to": ADA["email"], "subject": s}) for s in SUBJECTS)
    expect_steps(run, first, timer(HOUR), second)


@check(
    task=1, points=1, promises=[2], needs=[test_welcomes_and_follows_up_an_hour_later], crashes=True
)
async def test_sends_each_email_once_through_a_crash(lab: Lab) -> None:
    run = await lab.start("Welcome", ADA, id="welcome-u2")
    await run.result()

    expect_mail(lab, ADA["email"], SUBJECTS, "When `Welcome` ended", run)


@check(task=1, points=1, promises=[3], needs=[test_welcomes_and_follows_up_an_hour_later])
async def test_retries_mail_unless_the_address_is_bad(lab: Lab) -> None:
    ways = iter(("plain", "misleading", "lost reply", "chained"))
    for user in (ADA, BOB):
        for subject in SUBJECTS:
            lab.fail_by(
                next(ways), mail.send, times=2, when=letter(user, subject), like="BadAddress"
            )
        run = await lab.start("Welcome", user, id=f"welcome-{user['id']}")
        await run.closed()
        expect_mail(lab, user["email"], SUBJECTS, "After each email had failed twice", run)

    gone = {"id": "u4"} | NEW
    bounces = lab.fail(
        mail.send, mail.BadAddress("no such mailbox"), times=9, when=letter(gone, SUBJECTS[1])
    )
    await (await lab.start("Welcome", gone, id="welcome-u4")).closed()
    expect(
        len(bounces.calls) <= 1,
        "permanent-error-retried",
        f"The follow-up met `BadAddress`, and was tried {len(bounces.calls)} times.",
        "Make `BadAddress` non-retryable for both emails.",
        at=lab.calls(mail.send)[-1],
        also=[
            (Option(step, "retry_policy"), "Its retries are decided here.")
            for step in lab.run("welcome-u4").history.activities[-1:]
        ],
    )

    before = len(lab.calls(mail.send))
    run = await lab.start("Welcome", {"id": "u3"} | NEW | {"email": "nowhere"}, id="welcome-u3")
    await run.closed()
    calls = lab.calls(mail.send)[before:]
    expect(
        len(calls) <= 1,
        "permanent-error-retried",
        f"The mail service said that 'nowhere' is no address, and was asked {len(calls)} times.",
        "Make `BadAddress` non-retryable, and send nothing after it.",
        at=calls[-1] if calls else run,
    )


@check(task=1, points=1, promises=[4])
async def test_signs_up_without_waiting_for_the_email(lab: Lab) -> None:
    hold = lab.hold(mail.send)
    run = await lab.start("CreateUser", NEW)
    await run.quiet()
    expect(
        not run.history.open,
        "waits-for-email",
        "The mail service is slow, and `CreateUser` waits here. So would whoever is signing up.",
        "Wait until the child has started, and not for its result.",
        at=run,
    )
    user, children = await run.result(), run.history.children
    await expect_stored(lab, user, at=run)
    expect(
        [(child.name, child.args, bool(child.started)) for child in children]
        == [("Welcome", [user], True)],
        "missing-child",
        f"`CreateUser` ended without having started one `Welcome` for its user.\n{run.last_steps}",
        "Start it as a child workflow, and await the start before returning.",
        at=run,
    )
    [child], [insert, *_] = children, run.history.activities
    expect(
        child.event_id > (insert.end_event_id or child.event_id),
        "welcomed-too-early",
        "`Welcome` was started before the user was stored, which can still fail.",
        "Start it once `insert_user` has finished.",
        at=child,
    )
    expect(
        child.id == f"welcome-{user['id']}",
        "wrong-workflow-id",
        f"The child's ID is {show(child.id)}, not 'welcome-{user['id']}'.",
        "Make its ID from the user's, so that anyone can find it.",
        at=Option(child, "id"),
    )
    expect(
        child.attributes.parent_close_policy == ParentClosePolicy.PARENT_CLOSE_POLICY_ABANDON,
        "child-ends-with-parent",
        "A real server would stop this child as soon as `CreateUser` returns, its emails unsent.",
        "Choose the parent close policy that lets a child live on.",
        at=Option(child, "parent_close_policy"),
    )
    limits = {"execution": child.timeouts.workflow_execution, "run": child.timeouts.workflow_run}
    for kind, limit in limits.items():
        expect(
            not limit or limit > HOUR + 10,
            "child-cut-short",
            f"The child's {kind} timeout is {show_duration(limit)}. Its timer alone takes an hour, "
            "so the server would stop it before the follow-up.",
            "A child needs no timeout: each of its activities has one.",
            at=Option(child, f"{kind}_timeout"),
        )
    hold.release()
    await lab.run(child.id).result()
    expect_mail(lab, NEW["email"], SUBJECTS, "When `Welcome` ended", lab.run(child.id))


@check(task=2, points=2, promises=[5, 6])
async def test_reads_and_updates_users_over_http(lab: Lab) -> None:
    await fill(lab)
    get, changed = Request("GET /users/u2"), {"id": "u2"} | NEW
    before, update, again, after, everyone = await send(
        lab,
        get,
        put("u2", NEW | {"mobile": "555-0000"}),
        put("u2", NEW),
        get,
        Request("GET /users"),
    )
    before.expect(200, ADA)
    update.expect(200, changed | {"mobile": "555-0000"})
    again.expect(200, changed, when="for the second time")
    after.expect(200, changed, when="after a PUT")
    everyone.expect(200, [BOB, changed])
    expect_runs(lab, "GetUser", "get-user-u2-", before, after)
    expect_runs(lab, "UpdateUser", "update-user-u2-", update, again)
    expect_runs(lab, "ListUsers", "list-users-", everyone)

    *missing, taken, bad = await send(
        lab, Request("GET /users/u9"), put("u9", NEW), put("u1", NEW), put("u1", {"name": "Bo"})
    )
    with promise(6):
        for reply in missing:
            reply.expect(404, {"error": "UserNotFound"}, when="for no such user", fix=UNWRAP)
        taken.expect(409, {"error": "EmailTaken"}, when="with another user's email", fix=UNWRAP)
    bad.expect(400, when="with only a name", fix="Read the body with `read_user`.")
    await expect_stored(lab, BOB, changed, at=update.place)

    lab.fail("select_user", BROKEN)
    lab.fail("update_user", BROKEN)
    for reply in await send(lab, get, put("u2", NEW)):
        expect_server_error(reply)


@check(task=3, points=1, promises=[5])
async def test_creates_a_user_even_if_the_email_fails(lab: Lab) -> None:
    lab.fail(mail.send, mail.BadAddress("no such mailbox"))
    created, keyless, bad = await send(lab, post(NEW, KEY), post(NEW, None), post([], "k2"))
    user = expect_created(lab, created, KEY)
    keyless.expect(400, when="with no Idempotency-Key", fix="Refuse it before starting anything.")
    bad.expect(400, when="with the body []", fix="Read the body with `read_user`.")

    for when in ("with a new key and an email that is taken", "repeated after a 409"):
        [taken] = await send(lab, post(NEW, "k3"))
        taken.expect(409, {"error": "EmailTaken"}, when=when, fix=UNWRAP)
    await expect_stored(lab, user, at=created.place)

    lab.fail("insert_user", BROKEN)
    for reply in await send(lab, post(NEW | {"email": "di@example.com"}, "k4")):
        expect_server_error(reply)


@check(task=3, points=1, promises=[7], needs=[test_creates_a_user_even_if_the_email_fails])
async def test_answers_a_doubled_post_with_one_user(lab: Lab) -> None:
    await fill(lab)
    first, second = await send(lab, post(NEW, "k1"), post(NEW, "k1"), how="serve_together")
    first.expect(201, when="while its double arrived", fix=REPEAT)
    user = expect_created(lab, first, "k1")
    second.expect(
        201, user, when="repeated while the first was running", fix=REPEAT, at=second.start
    )
    [third] = await send(lab, post(NEW | {"name": "Cyrus"}, "k1"))
    third.expect(
        201, user, when="repeated with another name, after a restart", fix=REPEAT, at=third.start
    )
    await expect_stored(lab, ADA, BOB, user, at=first.place)

    [refused] = await send(lab, post(NEW, "k2"))
    [repeat] = await send(lab, post(NEW | {"email": "di@example.com"}, "k2"))
    refused.expect(409, when="with a new key and an email that is taken", fix=UNWRAP)
    repeat.expect(
        409, when="with the key of a request that had failed", fix=REPEAT, at=repeat.start
    )


@check(task=4, points=1, promises=[8])
async def test_reports_whether_temporal_answers(lab: Lab) -> None:
    health = Request("GET /health")
    up, down = await send(lab, health, health, how="serve_through_an_outage")

    up.expect(200, when="while Temporal was up")
    fix = "Ask the server on every request, and catch the `RPCError` of a call that fails."
    down.expect(503, when="after Temporal had gone away", fix=fix)
    expect(
        not lab.histories,
        "needless-workflow",
        "GET /health started a workflow. Probes come every few seconds, and each would be stored.",
        "Use the client's own health check.",
        at=up.start,
    )


@replay_check(task=4, points=1, promises=[1])
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    run = await lab.start("CreateUser", NEW)
    await run.result()
    await lab.sleep(HOUR + 1)


@recording("waiting")
async def waiting(lab: Lab) -> Run:
    run = await lab.start("Welcome", ADA, id="welcome-u2")
    await run.parked()
    return run


@recording("welcomed")
async def welcomed(lab: Lab) -> Run:
    run = await lab.start("Welcome", ADA, id="welcome-u2")
    await run.result()
    return run
