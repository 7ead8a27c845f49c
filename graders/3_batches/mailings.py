"""What the labs that send a mailing all require."""

import math
from collections.abc import Callable
from typing import NamedTuple

from hypothesis import strategies as st

from durable_labs.judge import Budget, Definition, Lab, Rule, Run, Step, expect, fail
from durable_labs.services import mail

SUBJECT = "Spring sale"
SHAPES = [
    {"count": 5, "batch_size": 2},
    {"count": 3, "batch_size": 3},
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


def addresses(count: int) -> list[str]:
    return [f"{_NAMES[i % 10]}{i // 10 or ''}@example.com" for i in range(count)]


def batches(to: list[str], size: int) -> list[list[str]]:
    return [to[start : start + size] for start in range(0, len(to), size)]


def listed(to: list[str]) -> str:
    names = [f"{str(address).partition('@')[0]}@" for address in to]
    more = f" and {len(names) - 10} more" * (len(names) > 10)
    return ", ".join(names[:10]) + more or "nobody"


def sent_to(address: str) -> Callable[..., bool]:
    return lambda call: call.arguments["to"] == address


def bounce(lab: Lab, to: list[str]) -> list[str]:
    """Make every third address bad, though it looks like any other. Gives the good ones."""
    bad = to[1::3]
    error = mail.BadAddress("there is no such mailbox")
    lab.fail(mail.send, error, times=math.inf, when=lambda call: call.arguments["to"] in bad)
    return [address for address in to if address not in bad]


def outage(lab: Lab, address: str, times: float = math.inf) -> Rule:
    return lab.fail(mail.send, times=times, when=sent_to(address))


async def start(lab: Lab, workflow: str, to: list[str], id: str = "mailing", **more: int) -> Run:
    return await lab.start(workflow, {"subject": SUBJECT, "addresses": to, **more}, id=id)


def emails(lab: Lab) -> list[Step]:
    return [step for history in lab.histories for step in history.of("activity", "send_email")]


async def expect_sent(lab: Lab, run: Run, to: list[str], good: list[str] | None = None) -> None:
    """Each address had its own activity, each good one got one email, and those were counted."""
    good = to if good is None else good
    await run.result()
    for step in (step for history in lab.histories for step in history.of("local activity")):
        fail(
            "local-activity",
            f"`{step.name}` ran as a local activity, which no other worker can take.",
            "Use `workflow.execute_activity`.",
            at=step,
        )
    _expect_an_activity_each(lab, run, to)
    outbox = lab.state(mail.Outbox).sent
    expect(
        sorted((email.to, email.subject) for email in outbox) == sorted((a, SUBJECT) for a in good),
        "wrong-emails",
        f"{SUBJECT!r} should have gone once to {listed(good)}.\nThe mail service sent it to "
        f"{listed([email.to for email in outbox if email.subject == SUBJECT])}.",
        "Call `mail.send` once, with the email's address and subject, and a key of its own.",
        at=Definition("send_email"),
    )
    result = await run.result()
    expect(
        type(result) is int and result == len(good),
        "wrong-count",
        f"Emails sent: {len(good)}. Bad addresses: {len(to) - len(good)}. "
        f"But the workflow returned {result!r}.",
        "Return the number that were really sent, added up over the whole mailing.",
        at=run,
    )


def _expect_an_activity_each(lab: Lab, run: Run, to: list[str]) -> None:
    wanted = [[{"to": address, "subject": SUBJECT}] for address in to]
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
        )
        left.remove(step.args)
        expect(
            step.status != "failed" or step.attempts == 1,
            "permanent-error-retried",
            f"{step.args[0]['to']} is a bad address, but it was tried {step.attempts} times.\n"
            "No retry can help, and everyone after it waits meanwhile.",
            "Make this one type of error non-retryable.",
            at=step,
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
        "Run the activity for every address, up to the very last.",
        at=run,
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
        after += f" of run {len(run.histories)}" * (len(run.histories) > 1 and not done)
        happened = (
            f"The grader held emails open. {after}:\n"
            f"  should be under way: {listed(wanted)}\n"
            f"  were under way:      {listed(sorted(held, key=_position))}\n{why}"
        )
        # A run that is doing too little waits deep in a helper, which is not at fault.
        place = run.history.workflow
        blamed = run if len(held) > len(wanted) or run.history.children else Definition(place.name)
        fail(code, happened, fix, at=blamed)


def _position(address: str) -> int:
    known = addresses(100)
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
    calls = sum(map(sent_to(address), lab.calls(mail.send)))
    for step in (step for step in emails(lab) if step.args[0]["to"] == address):
        expect(
            calls == step.attempts == 3,
            "wrong-attempts",
            f"The mail service was down for {address}, which should get 3 attempts of one "
            f"activity. Attempts: {step.attempts}. Calls to the service: {calls}.",
            "Let the error leave the activity, and set the limit in its retry policy.",
            at=step,
        )


async def expect_outage_to_fail(lab: Lab, run: Run, address: str) -> None:
    """For a run with an address at which the mail service stays down."""
    ended = await run.closed()
    expect_three_attempts(lab, address)
    expect(
        ended.status == "failed",
        "error-swallowed",
        f"The mail service stayed down, yet the workflow ended as {ended.status}.\n"
        "Nobody would learn that good addresses were left out.",
        "Carry on only after a bad address. Let every other error through.",
        at=run,
    )
