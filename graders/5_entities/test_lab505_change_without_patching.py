import math
from itertools import pairwise

from durable_labs.judge import (
    Definition,
    Lab,
    Mention,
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
ANY_VALUE = "Welcome when `verify` is among the keys of `call.received`, whatever its value."
FIRST_EMAIL = "Send `Verify` in `submit`, unless the flag is exactly `on`."
PIN = "Read the flag only in `submit`, and keep the choice with the sign-up."
FLAG = Mention(r"os\.(environ|getenv)\b"), "The flag is read here."
LEADS = {
    1: [(Mention(r"Wait\((timer=)?[\w ./*]+,"), "The wait is set here."), FLAG],
    2: [
        (Mention(r"call\.received"), "The messages are read here."),
        (Mention(r"call\.fired", within="execute"), "The timer is tested here."),
    ],
    4: [FLAG, (Mention(r"Wait\(.*terms"), "The wait for the terms is set here.")],
    5: [
        FLAG,
        (Mention(r"(return )?Decision\((next=)?\[(?!'terms')"), "The next state is named here."),
    ],
    6: [(Mention(r"call\.data(\.get\(|\[)'(?!email')"), "An attribute is read here."), FLAG],
}
"""For each promise, the statements that most often break it."""


async def start(lab: Lab) -> Run:
    run = await lab.start("StateMachine", {"state": "submit", "data": {"email": ADDRESS}})
    await run.quiet()
    return run


async def send(run: Run, channel: str) -> None:
    await run.signal("send", {"channel": channel})
    await run.quiet()


def expect_emails(
    lab: Lab, run: Run, when: str, subjects: list[str], fix: str, held_to: int
) -> None:
    """These emails have gone, and the sign-up has ended if and only if the last is the welcome."""
    for patch in run.history.of("patch"):
        fail(
            "needless-patch",
            "The workflow recorded a patch marker, which it would have to carry from now on.",
            "Leave the interpreter alone, and make the choice in state code.",
            at=patch,
            promise=7,
        )
    for call in lab.calls(mail.send):
        expect(
            call.arguments["key"],
            "no-idempotency-key",
            "This email has no idempotency key, so a retry of the state would send it again.",
            "Send it through `email`.",
            at=call,
            promise=3,
        )
    for first, second in pairwise(lab.calls(mail.send)):
        retried = first.made_in.activity_id == second.made_in.activity_id
        repeats = first.arguments["subject"] == second.arguments["subject"]
        same_key = first.arguments["key"] == second.arguments["key"]
        expect(
            same_key or not (retried and repeats),
            "duplicate-effect",
            f"A retry sent {show(second.arguments['subject'])} again, under another key.",
            "Send it through `email`, whose key no retry changes.",
            at=second,
            promise=3,
        )
    if not run.history.open:
        run.require_no_failure()
    sent = [(email.to, email.subject) for email in lab.state(mail.Outbox).sent]
    shown = [subject if to == ADDRESS else f"{subject} (to {to})" for to, subject in sent]
    expect(
        shown == subjects,
        "wrong-emails",
        f"{when}, these emails should have gone:\n  due:  {subjects}\n  sent: {show(shown, 120)}",
        fix,
        at=Definition("execute"),
        also=LEADS[held_to],
        promise=held_to,
    )
    ended = subjects[-1] == "Welcome"
    expect(
        run.history.open != ended,
        "wrong-decision",
        f"{when}, the sign-up should {'have ended' if ended else 'still be waiting'}.",
        "Complete after the welcome. Until then, always name a next state.",
        at=Definition("execute"),
        promise=2 if ended else held_to,
    )


async def expect_welcome(
    lab: Lab, run: Run, when: str, before: list[str], fix: str, held_to: int
) -> None:
    expect_emails(lab, run, when, [*before, "Welcome"], fix, held_to)
    result = await run.result()
    expect(
        result == "verified",
        "wrong-decision",
        f"The sign-up completed with {show(result)}, not 'verified'.",
        "Give the last decision the lesson's `result`.",
        at=Definition("execute"),
        also=[(Mention(r"Decision\(.*complete=True"), "It completes here.")],
        promise=2,
    )


@check(
    task=1,
    points=2,
    examples=[{"days_unverified": 0}, {"days_unverified": 11}],
    promises=[1, 2, 3, 7],
)
async def test_reminds_daily_until_verified(lab: Lab, days_unverified: int) -> None:
    fix = "In `verify`, wait up to a day. If no message came, remind, and wait again."
    lab.environment["SIGNUP_TERMS"] = None
    run = await start(lab)
    began, subjects = lab.now, ["Verify"]
    expect_emails(lab, run, "At the start", subjects, FIRST_EMAIL, 1)
    for day in range(1, days_unverified + 1):
        await lab.sleep_until(began + day * DAY - MARGIN)
        expect_emails(lab, run, f"Just before the end of day {day}", subjects, fix, 1)
        await lab.sleep_until(began + day * DAY + MARGIN)
        subjects.append("Reminder")
        expect_emails(lab, run, f"Just after day {day}", subjects, fix, 1)
    await send(run, "verify")

    when = "After a message on `verify` with the value None"
    await expect_welcome(lab, run, when, subjects, ANY_VALUE, 2)


@check(
    task=1,
    points=1,
    needs=[test_reminds_daily_until_verified],
    examples=[{"terms_flag": flag} for flag in ("ON", "on ", "true")],
    promises=[1, 2, 3, 4],
)
async def test_outlasts_retries_and_stray_messages(lab: Lab, terms_flag: str) -> None:
    lab.environment["SIGNUP_TERMS"] = terms_flag
    lab.lose_reply(mail.send, times=math.inf, when=lambda call: call.made_in.number == 1)
    run = await start(lab)
    if lab.calls(mail.send):
        expect_emails(lab, run, "At the start", ["Verify"], FIRST_EMAIL, 4)
    await send(run, "terms")
    await lab.sleep(DAY + MARGIN)
    when = "A day after a message on `terms`, with the flag off"
    fix = "Let only a message on `verify` end the reminders."
    expect_emails(lab, run, when, ["Verify", "Reminder"], fix, 1)
    await run.signal("send", {"channel": "verify", "value": False})
    await run.quiet()

    when = "After a message on `verify` with the value False"
    await expect_welcome(lab, run, when, ["Verify", "Reminder"], ANY_VALUE, 2)


@check(
    task=2,
    points=2,
    needs=[test_reminds_daily_until_verified],
    examples=[{"first": "verify", "second": "terms"}, {"first": "terms", "second": "verify"}],
    promises=[1, 4],
)
async def test_asks_for_terms_while_the_flag_is_on(lab: Lab, first: str, second: str) -> None:
    fix = "With SIGNUP_TERMS=on, welcome only after both messages, and remind only until `verify`."
    lab.environment["SIGNUP_TERMS"] = "on"
    run = await start(lab)
    began = lab.now
    expect_emails(lab, run, "At the start, with the flag on", [WITH_TERMS], fix, 4)
    await lab.sleep(DAY / 2)
    await send(run, first)
    if run.history.open:
        await send(run, first)
    expect_emails(lab, run, f"After `{first}` came twice, half a day in", [WITH_TERMS], fix, 4)
    await lab.sleep_until(began + 2 * DAY + MARGIN)
    when = f"Two days in, with only `{first}`, which came after half a day"
    subjects = [WITH_TERMS]
    if first == "terms":
        subjects += ["Reminder"] * 2
        daily = "Leave `terms` on its channel until verified: a state that wakes starts a new day."
        expect_emails(lab, run, when, subjects, daily, 1)
    else:
        expect_emails(lab, run, when, subjects, fix, 4)
    await send(run, second)

    await expect_welcome(lab, run, "After both messages", subjects, fix, 4)


@check(
    task=3,
    points=2,
    needs=[test_asks_for_terms_while_the_flag_is_on],
    examples=[
        {"before": before, "after": after, "moment": moment}
        for moment in ("after `submit`", "between attempts of `submit`")
        for before, after in (("off", "on"), ("on", "off"))
    ],
    restarts=True,
    promises=[5],
)
async def test_keeps_its_path_when_the_flag_flips(
    lab: Lab, before: str, after: str, moment: str
) -> None:
    lab.environment["SIGNUP_TERMS"] = before
    if moment == "after `submit`":
        slow = lab.hold("wait_until", times=1, when=lambda _: lab.calls(mail.send))
        decides = before
    else:
        slow = lab.hold(mail.send, times=1, after=True)
        decides = after
    run = await start(lab)
    lab.environment["SIGNUP_TERMS"] = after
    await lab.worker.crash()
    slow.release()
    await run.quiet()
    subjects = [email.subject for email in lab.state(mail.Outbox).sent]
    if decides == after and len(lab.calls(mail.send)) > 1 and len(subjects) == 1:
        # The retry's email was dropped as a repeat. That is right only if it was the same one.
        expect(
            len({call.arguments["subject"] for call in lab.calls(mail.send)}) == 1,
            "key-reused",
            "The retry of `submit` chose the other path, but its email had the first one's key.",
            "Send it through `email`, whose key holds the subject.",
            at=lab.calls(mail.send)[-1],
        )
        decides = before
    await lab.sleep(DAY + MARGIN)
    await send(run, "verify")

    when = f"After the flag went from {before} to {after} {moment}, a day passed and `verify` came"
    firsts = dict.fromkeys(WITH_TERMS if flag == "on" else "Verify" for flag in (before, decides))
    subjects = [*firsts, "Reminder"]
    if decides == "on":
        expect_emails(lab, run, when, subjects, PIN, 5)
        await send(run, "terms")
    await expect_welcome(lab, run, when, subjects, PIN, 5)


@check(
    task=3,
    points=2,
    needs=[test_reminds_daily_until_verified],
    examples=[{"days_unverified": 0}, {"days_unverified": 2}],
    restarts=True,
    promises=[6],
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
    await expect_welcome(lab, run, when, ["Verify"] + ["Reminder"] * days_unverified, fix, 6)


@replay_check(task=3, points=1, promises=[7])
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
