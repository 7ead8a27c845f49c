from durable_labs.judge import (
    Definition,
    Lab,
    Run,
    check,
    expect,
    fail,
    recording,
    replay_check,
    show,
)
from durable_labs.services import mail

DAY = 86400
MARGIN = 60
ADDRESS = "bob@example.com"
WITH_TERMS = "Verify and accept the terms"
PIN = "Read the flag only in `submit`, and keep the choice with the sign-up."


async def start(lab: Lab) -> Run:
    run = await lab.start("StateMachine", {"state": "submit", "data": {"email": ADDRESS}})
    await run.quiet()
    return run


async def send(run: Run, channel: str) -> None:
    await run.signal("send", {"channel": channel})
    await run.quiet()


def expect_emails(lab: Lab, run: Run, when: str, subjects: list[str], fix: str) -> None:
    """These emails have gone, and the sign-up has ended if and only if the last is the welcome."""
    for patch in run.history.of("patch"):
        fail(
            "needless-patch",
            "The workflow recorded a patch marker, which it would have to carry from now on.",
            "Leave the interpreter alone, and make the choice in state code.",
            at=patch,
        )
    for call in lab.calls(mail.send):
        expect(
            call.arguments["key"],
            "no-idempotency-key",
            "This email has no idempotency key, so a retry of the state would send it again.",
            "Send it through `email`.",
            at=call,
        )
    sent = [(email.to, email.subject) for email in lab.state(mail.Outbox).sent]
    shown = [subject if to == ADDRESS else f"{subject} (to {to})" for to, subject in sent]
    expect(
        shown == subjects,
        "wrong-emails",
        f"{when}, these emails should have gone:\n  due:  {subjects}\n  sent: {show(shown, 120)}",
        fix,
        at=Definition("execute"),
    )
    ended = subjects[-1] == "Welcome"
    expect(
        run.history.open != ended,
        "wrong-decision",
        f"{when}, the sign-up should {'have ended' if ended else 'still be waiting'}.",
        "Complete after the welcome. Until then, always name a next state.",
        at=Definition("execute"),
    )


async def expect_welcome(lab: Lab, run: Run, when: str, before: list[str], fix: str) -> None:
    expect_emails(lab, run, when, [*before, "Welcome"], fix)
    result = await run.result()
    expect(
        result == "verified",
        "wrong-decision",
        f"The sign-up completed with {show(result)}, not 'verified'.",
        "Give the last decision the lesson's `result`.",
        at=Definition("execute"),
    )


@check(
    task=1,
    points=3,
    examples=[
        {"days_unverified": 0, "terms_flag": None},
        {"days_unverified": 2, "terms_flag": "ON"},
    ],
)
async def test_reminds_daily_until_verified(
    lab: Lab, days_unverified: int, terms_flag: str | None
) -> None:
    fix = "In `verify`, wait up to a day. If no message came, remind, and wait again."
    lab.environment["SIGNUP_TERMS"] = terms_flag
    run = await start(lab)
    began, subjects = lab.now, ["Verify"]
    first = "Send `Verify` in `submit`, unless the flag is exactly `on`."
    expect_emails(lab, run, "At the start", subjects, first)
    for day in range(1, days_unverified + 1):
        await lab.sleep_until(began + day * DAY - MARGIN)
        expect_emails(lab, run, f"Just before the end of day {day}", subjects, fix)
        await lab.sleep_until(began + day * DAY + MARGIN)
        subjects.append("Reminder")
        expect_emails(lab, run, f"Just after day {day}", subjects, fix)
    await send(run, "verify")

    fix = "Welcome when `verify` is among the keys of `call.received`, whatever its value."
    await expect_welcome(lab, run, "After a message on `verify` with the value None", subjects, fix)


@check(
    task=2,
    points=2,
    needs=[test_reminds_daily_until_verified],
    examples=[{"first": "verify", "second": "terms"}, {"first": "terms", "second": "verify"}],
)
async def test_asks_for_terms_while_the_flag_is_on(lab: Lab, first: str, second: str) -> None:
    fix = "With SIGNUP_TERMS=on, welcome only after both messages, and remind only until `verify`."
    lab.environment["SIGNUP_TERMS"] = "on"
    run = await start(lab)
    expect_emails(lab, run, "At the start, with the flag on", [WITH_TERMS], fix)
    await send(run, first)
    await lab.sleep(2 * DAY + MARGIN)
    subjects = [WITH_TERMS] + ["Reminder"] * (2 if first == "terms" else 0)
    expect_emails(lab, run, f"Two days after `{first}` alone", subjects, fix)
    await send(run, second)

    await expect_welcome(lab, run, "After both messages", subjects, fix)


@check(
    task=3,
    points=2,
    needs=[test_asks_for_terms_while_the_flag_is_on],
    examples=[{"before": "off", "after": "on"}, {"before": "on", "after": "off"}],
    restarts=True,
)
async def test_keeps_its_path_when_the_flag_flips(lab: Lab, before: str, after: str) -> None:
    lab.environment["SIGNUP_TERMS"] = before
    run = await start(lab)
    lab.environment["SIGNUP_TERMS"] = after
    await lab.worker.crash()
    await lab.sleep(DAY + MARGIN)
    await send(run, "verify")

    when = f"After the flag went from {before} to {after}, a day passed and `verify` came"
    subjects = [WITH_TERMS if before == "on" else "Verify", "Reminder"]
    if before == "on":
        expect_emails(lab, run, when, subjects, PIN)
        await send(run, "terms")
    await expect_welcome(lab, run, when, subjects, PIN)


@check(
    task=3,
    points=2,
    needs=[test_asks_for_terms_while_the_flag_is_on],
    examples=[{"days_unverified": 0}, {"days_unverified": 1}],
    restarts=True,
)
async def test_finishes_signups_from_release_1(lab: Lab, days_unverified: int) -> None:
    await lab.worker.deploy("lab505_release_1.py")
    run = await start(lab)
    lab.environment["SIGNUP_TERMS"] = "on"
    await lab.worker.deploy()
    await lab.sleep(days_unverified * DAY + MARGIN)
    await send(run, "verify")

    fix = "Keep the state `verify`, and take a sign-up with only `email` to need no terms."
    when = "After a sign-up from release 1 was verified, with the flag on"
    await expect_welcome(lab, run, when, ["Verify"] + ["Reminder"] * days_unverified, fix)


@replay_check(task=3, points=1)
async def test_replays_recorded_and_own_runs(lab: Lab) -> None:
    await with_terms(lab)


async def with_terms(lab: Lab) -> Run:
    lab.environment["SIGNUP_TERMS"] = "on"
    run = await start(lab)
    await lab.sleep(DAY + MARGIN)
    await send(run, "verify")
    await send(run, "terms")
    return run


recorded = recording("with_terms")(with_terms)
