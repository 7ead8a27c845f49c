"""What the labs that send a mailing all require. In each, promise 2 is the count."""

import math
from collections.abc import Callable
from typing import NamedTuple

from hypothesis import strategies as st
from temporalio.api.failure.v1 import Failure

from durable_labs.judge import (
    COMMANDS,
    Blame,
    Budget,
    Definition,
    Lab,
    Mention,
    Option,
    Rule,
    Run,
    Step,
    expect,
    fail,
)
from durable_labs.services import mail

SUBJECT = "Spring sale"
SHAPES = [
    {"count": 5, "batch_size": 2},
    {"count": 3, "batch_size": 1},
    {"count": 4, "batch_size": 2, "repeated": True},
    {"count": 1, "batch_size": 2},
    {"count": 0, "batch_size": 2},
]
ANY_SHAPE = {"count": st.integers(2, 6), "batch_size": st.integers(1, 4)}
HUNDRED = Budget(events=1200, runs=25, calls=400)

# Not in alphabetical order, so that sorting shows.
_NAMES = ("plum", "fig", "pear", "apple", "lime", "date", "kiwi", "cherry", "melon", "grape")


class Advice(NamedTuple):
    code: str
    why: str
    fix: str


ONE_AT_A_TIME = Advice(
    "too-many-at-once",
    "Within a list or a batch, an email must wait for the one before it.",
    "Await each email before starting the next.",
)
IN_ORDER = Advice(
    "wrong-order",
    "Emails go out in the order of the list.",
    "Go through the list as it was given, and wait for nothing but the email before.",
)


def addresses(count: int, repeated: bool = False) -> list[str]:
    if repeated:
        return addresses(1) * count
    return [f"{_NAMES[i % 10]}{i // 10 or ''}@example.com" for i in range(count)]


def batches(to: list[str], size: int) -> list[list[str]]:
    return [to[start : start + size] for start in range(0, len(to), size)]


def listed(to: list[str]) -> str:
    names = [f"{str(address).partition('@')[0]}@" for address in to]
    more = f" and {len(names) - 10} more" if len(names) > 10 else ""
    return ", ".join(names[:10]) + more or "nobody"


def sent_to(address: str) -> Callable[..., bool]:
    return lambda call: call.arguments["to"] == address


def bounce(lab: Lab, to: list[str]) -> list[str]:
    """Make every third address bad, though it looks like any other. Gives the good ones."""
    bad = list(dict.fromkeys(to))[1::3]
    error = mail.BadAddress("there is no such mailbox")
    lab.fail(mail.send, error, times=math.inf, when=lambda call: call.arguments["to"] in bad)
    return [address for address in to if address not in bad]


def outage(lab: Lab, address: str, way: str = "plain", times: float = math.inf) -> Rule:
    """Fail for this address in one of WAYS_TO_FAIL, or with an error that no lesson names."""
    if way == "unknown error":
        return lab.fail(mail.send, RuntimeError("no sockets"), times=times, when=sent_to(address))
    like = f"BadAddress? {address!r} is not an email address that it has heard of"
    return lab.fail_by(way, mail.send, times=times, when=sent_to(address), like=like)


async def start(lab: Lab, workflow: str, to: list[str], id: str = "mailing", **more: int) -> Run:
    return await lab.start(workflow, {"subject": SUBJECT, "addresses": to, **more}, id=id)


def email_to(address: str) -> dict[str, str]:
    return {"to": address, "subject": SUBJECT}


def emails(lab: Lab) -> list[Step]:
    return [step for history in lab.histories for step in history.of("activity", "send_email")]


KEY = [(Definition("key"), "`key` is made here.")]
CHOICE_OF_ADDRESSES = [
    (Mention(r"(set|frozenset|dict\.fromkeys)\(\w"), "This drops repeats."),
    (Mention(r"range\(.*,.*,|(itertools\.)?batched\("), "The list is divided here."),
]
HANDED_ON = [(Mention(r"workflow\.continue_as_new\("), "The next run gets its input here.")]
DELIVERED = [(Mention(r"deliver\("), "`deliver` says here whether an email was sent.")]


async def expect_sent(lab: Lab, run: Run, to: list[str], good: list[str] | None = None) -> None:
    """Each address had its own activity, each good one got one email, and those were counted."""
    good = to if good is None else good
    await expect_an_activity_each(lab, run, to)
    expect_emails(lab, good, [(email.to, email.subject) for email in lab.state(mail.Outbox).sent])
    await expect_count(run, to, good)


def expect_emails(lab: Lab, good: list[str], sent: list[tuple[str, str]]) -> None:
    calls = lab.calls(mail.send)
    expect(
        sorted(sent) == sorted((address, SUBJECT) for address in good),
        "wrong-emails",
        f"{SUBJECT!r} should have gone once to {listed(good)}.\nThe mail service sent it to "
        f"{listed([to for to, subject in sent if subject == SUBJECT])}.",
        "Call `mail.send` once, with the email's address and subject, and a key of its own.",
        at=calls[-1] if calls else Definition("send_email"),
        also=KEY,
    )


async def expect_count(run: Run, to: list[str], good: list[str]) -> None:
    result = await run.result()
    expect(
        type(result) is int and result == len(good),
        "wrong-count",
        f"Emails sent: {len(good)}. Bad addresses: {len(to) - len(good)}. "
        f"But the workflow returned {result!r}.",
        "Return the number that were really sent, added up over the whole mailing.",
        at=run,
        also=HANDED_ON if len(run.histories) > 1 else DELIVERED,
        promise=2,
    )


def expect_no_local_activity(lab: Lab) -> None:
    for step in (step for history in lab.histories for step in history.of("local activity")):
        fail(
            "local-activity",
            f"`{step.name}` ran as a local activity, which no other worker can take.",
            "Use `workflow.execute_activity`.",
            at=step,
        )


def expect_no_other_step(lab: Lab, *names: str) -> None:
    """No run did anything but send emails, and take steps of these names."""
    for step in (step for history in lab.histories for step in history.steps):
        expect(
            step.kind not in COMMANDS or step.name in ("send_email", *names),
            "extra-step",
            f"The contract has no such step: {step}.",
            at=step,
        )


def expect_started_in_order(steps: list[Step], to: list[str]) -> None:
    for step, address in zip(steps, to, strict=False):
        expect(
            step.args == [email_to(address)],
            IN_ORDER.code,
            f"`{step.name}` was started with {step.args} when it was the turn of {address}.",
            "Start them in the order of the list, as it was given.",
            at=step,
        )


async def expect_an_activity_each(lab: Lab, run: Run, to: list[str]) -> None:
    await run.closed()
    expect_no_local_activity(lab)
    run.require_no_failure()
    wanted = [[email_to(address)] for address in to]
    left = list(wanted)
    for step in emails(lab):
        expect(
            step.args in wanted,
            "wrong-input",
            f"`send_email` was given {step.args}.",
            "Pass one `Email`, with one address of the list and the mailing's subject.",
            at=step,
        )
        expect(
            step.args in left,
            "address-repeated",
            f"`send_email` was started a second time for {step.args[0]['to']}.",
            "Start one activity for each address, and check where each part of the list begins.",
            at=run,
            also=CHOICE_OF_ADDRESSES[1:],
        )
        left.remove(step.args)
        expect(
            step.status != "failed" or step.attempts == 1,
            "permanent-error-retried",
            f"{step.args[0]['to']} is a bad address, but it was tried {step.attempts} times.\n"
            "No retry can help, and everyone after it waits meanwhile.",
            "Make this one type of error non-retryable.",
            at=Option(step, "retry_policy"),
        )
        expect(
            not step.pending,
            "left-unfinished",
            f"The run ended while the email to {step.args[0]['to']} was still being sent.\n"
            "Temporal drops what a closed run had started: no retry, and no result.",
            "Await everything that a run starts, before it ends.",
            at=run,
        )
    expect(
        not left,
        "address-lost",
        f"It ended with no `send_email` activity for {listed([a['to'] for [a] in left])}.",
        "Run the activity for every entry of the list, repeats included, up to the very last.",
        at=run,
        also=CHOICE_OF_ADDRESSES,
    )


async def expect_in_flight(
    run: Run, hold: Rule, wanted: list[str], *, too_many: Advice, too_few: Advice
) -> None:
    """With `mail.send` held open, exactly these addresses are being sent to."""
    await run.quiet()
    held = [call.arguments["to"] for call in hold.held]
    if sorted(held) != sorted(wanted):
        if not run.history.open:
            run.require_no_failure()
            fail(
                "ended-early",
                f"The workflow returned {run.history.workflow.result!r} when it should have been "
                f"sending to {listed(wanted)}.",
                "Send to every address, and await each email before returning.",
                at=run,
            )
        code, why, fix = (
            IN_ORDER
            if len(held) == len(wanted)
            else (too_many if len(held) > len(wanted) else too_few)
        )
        done = [call.arguments["to"] for call in hold.calls if call not in hold.held]
        after = f"After it let {listed(done)} through" if done else "At the start"
        if len(run.histories) > 1 and not done:
            after += f" of run {len(run.histories)}"
        happened = (
            f"The grader held emails open. {after}:\n"
            f"  should be under way: {listed(wanted)}\n"
            f"  were under way:      {listed(sorted(held, key=_position))}\n{why}"
        )
        # A run that is doing too little waits deep in a helper, which is not at fault.
        place = run.history.workflow
        blamed = run if len(held) > len(wanted) or run.history.children else Definition(place.name)
        fail(code, happened, fix, at=blamed, also=[(run, "The workflow waits here.")])


def _position(address: str) -> int:
    known = addresses(110)
    return known.index(address) if address in known else len(known)


def release(hold: Rule, address: str) -> None:
    hold.release(next(filter(sent_to(address), hold.held)))


async def expect_lanes(
    run: Run,
    hold: Rule,
    lanes: list[list[str]],
    *,
    too_many: Advice = ONE_AT_A_TIME,
    too_few: Advice = IN_ORDER,
) -> None:
    """Each lane has exactly its next email under way, while the last lane runs ahead."""
    lanes = [list(lane) for lane in lanes]
    while lanes := [lane for lane in lanes if lane]:
        heads = [lane[0] for lane in lanes]
        await expect_in_flight(run, hold, heads, too_many=too_many, too_few=too_few)
        release(hold, lanes[-1].pop(0))
    hold.release()


def expect_three_attempts(lab: Lab, address: str) -> None:
    expect_no_local_activity(lab)
    calls = sum(map(sent_to(address), lab.calls(mail.send)))
    for step in (step for step in emails(lab) if step.args == [email_to(address)]):
        # The history has no count for an activity whose last attempt timed out.
        mine = (step.run_id, step.id)
        attempts = sum(call.made_in[:2] == mine for call in lab.calls("send_email"))
        if calls == attempts == 3:
            continue
        policy, limit = step.retry_policy, step.timeouts.schedule_to_close
        info = (step.failure or Failure()).application_failure_info
        blamed: Blame = Option(step, "retry_policy")
        if (step.status == "completed" and attempts < 3) or calls != attempts:
            blamed = lab.calls(mail.send)[-1]
            fix = "Call `mail.send` once in each attempt, and let its error leave the activity."
        elif info.non_retryable or info.type in policy.non_retryable_error_types:
            fix = f"Its {info.type or 'error'} was non-retryable. Only a bad address should be."
            blamed = Definition("send_email") if info.non_retryable else blamed
        elif policy.maximum_attempts == 3 and limit:
            blamed = Option(step, "schedule_to_close_timeout")
            fix = "Its schedule-to-close timeout covers all the attempts. Limit each one instead."
        else:
            fix = "Set the limit in its retry policy. The first attempt counts."
        happened = (
            f"The mail service was down for {address}, which should get 3 attempts of one "
            f"activity. Attempts: {attempts}. Calls to the service: {calls}."
        )
        fail("wrong-attempts", happened, fix, at=blamed)


async def expect_outage_to_fail(lab: Lab, run: Run, address: str) -> None:
    """For a run with an address at which the mail service stays down."""
    ended = await run.closed()
    expect_three_attempts(lab, address)
    if not any(map(sent_to(address), lab.calls(mail.send))):
        run.require_no_failure()
        fail("address-lost", f"Nothing was sent to {address}.", "Send to every address.", at=run)
    expect(
        ended.status == "failed",
        "error-swallowed",
        f"The mail service stayed down, yet the workflow ended as {ended.status}.\n"
        "Nobody would learn that good addresses were left out.",
        "Carry on only after a bad address. Let every other error through.",
        at=run,
    )
