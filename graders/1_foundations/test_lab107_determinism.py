"""Each task's check holds the activity that ends its part of `run`, so later faults stay hidden."""

from datetime import UTC, datetime, timedelta
from uuid import UUID

from durable_labs.judge import (
    ACTIVITIES,
    Definition,
    Lab,
    Run,
    Step,
    activity,
    check,
    expect,
    expect_steps,
    fail,
    recording,
    show,
    show_all,
)

ENTRANTS = ["oak", "elm", "Yew", "ash", "elm", "fir", "box", "bay", "oak"]
# Two fair draws from these agree once in 479 million times.
DOZEN = [*ENTRANTS, "pine", "lime", "beech", "alder", "hazel"]
PRIZE = "a brass telescope"


async def start(lab: Lab, entrants: list[str] = ENTRANTS, id: str = "raffle") -> Run:
    lab.substitute("load_prize", PRIZE)
    run = await lab.start("RaffleWorkflow", {"entrants": entrants}, id=id)
    await run.quiet()
    return run


def expect_up_to(run: Run, entrants: list[str], last: str) -> list[Step]:
    """The contract's activities have begun, up to those called `last`, which are returned."""
    confirms = ["confirm"] * len(set(entrants))
    names = ["load_prize", "announce", *confirms, "close_entries", "publish"]
    names = names[: len(names) - names[::-1].index(last)]
    wanted = [activity(name, awaited=name != last, together=True) for name in names]
    fix = "Run the contract's activities in its order. Confirm each name once, and all together."
    expect_steps(run, *wanted, among=ACTIVITIES, fix=fix)
    return run.history.of("activity", last)


@check(
    task=1,
    points=1,
    examples=[{"prize_file": " Tea\nfor two\n"}, {"prize_file": None}],
)
async def test_loads_the_prize_in_an_activity(lab: Lab, prize_file: str | None) -> None:
    file = lab.folder / "this-week.txt"
    file.write_text(prize_file or "")
    lab.environment["RAFFLE_PRIZE_FILE"] = str(file) if prize_file else None
    prize = prize_file.strip() if prize_file else "a fruit basket"
    lab.hold("announce")
    run = await lab.start("RaffleWorkflow", {"entrants": ENTRANTS})
    await run.quiet()

    expect_up_to(run, ENTRANTS, "announce")
    loaded = run.history.activities[0]
    expect(
        not loaded.args,
        "wrong-input",
        f"`load_prize` was given {show_all(loaded.args)}, but it takes no input.",
        "Let the activity look up the variable itself.",
        at=loaded,
    )
    expect(
        loaded.result == prize,
        "wrong-activity-result",
        f"`load_prize` returned {show(loaded.result)}, not {show(prize)}.",
        "Return the stripped text of the file, or the default when the variable is not set.",
        at=Definition("load_prize"),
    )


@check(task=1, points=1, needs=[test_loads_the_prize_in_an_activity])
async def test_announces_the_prize_that_was_loaded(lab: Lab) -> None:
    lab.hold("announce")
    run = await start(lab)

    [step] = expect_up_to(run, ENTRANTS, "announce")
    expect(
        step.args == [PRIZE],
        "result-ignored",
        f"`load_prize` was made to return {PRIZE!r}, but `announce` got {show_all(step.args)}.\n"
        "The history keeps an activity's result. Anything else is read again on replay.",
        "Pass on what `load_prize` returns.",
        at=step,
    )


@check(task=2, points=2, needs=[test_announces_the_prize_that_was_loaded])
async def test_confirms_entrants_in_an_order_that_repeats(lab: Lab) -> None:
    lab.hold("confirm")
    run = await start(lab)

    steps = expect_up_to(run, ENTRANTS, "confirm")
    # First, for it explains a set's order better than a wrong order does.
    await lab.replay()
    for step, name in zip(steps, sorted(set(ENTRANTS)), strict=True):
        expect(
            step.args == [name],
            "wrong-order",
            f"With the entrants {show(ENTRANTS, 120)}, `confirm` was started with "
            f"{show_all(step.args)} when {show(name)} was due.",
            "Confirm the distinct names in the order that `sorted` gives.",
            at=step,
        )


@check(
    task=3,
    points=2,
    needs=[test_confirms_entrants_in_an_order_that_repeats],
    examples=[{"slowest": "ash"}, {"slowest": "oak"}],
)
async def test_makes_a_record_that_repeats(lab: Lab, slowest: str) -> None:
    await lab.sleep(timedelta(days=40))  # Now the machine's date is not the workflow's.
    lab.hold("close_entries")
    confirming = lab.hold("confirm")
    entrants = ["oak", "elm", "ash"]
    first = await start(lab, entrants)
    slow = [s.id for s in expect_up_to(first, entrants, "confirm") if s.args == [slowest]]
    for call in confirming.held:
        if call.made_in.activity_id not in slow:
            confirming.release(call)
    await lab.sleep(3)
    confirming.release()
    await first.quiet()
    second = await start(lab, entrants, id="next-raffle")

    steps = [expect_up_to(run, entrants, "close_entries")[0] for run in (first, second)]
    await lab.replay()
    ids = [expect_record(run, step) for run, step in zip((first, second), steps, strict=True)]
    expect(
        ids[0] != ids[1],
        "same-id",
        f"Two raffles both got the ID {ids[0]}.",
        "An ID must repeat when its own run is replayed, and differ in every other run.",
        at=steps[1],
    )


def expect_record(run: Run, step: Step) -> UUID:
    try:
        [record] = step.args
        id, closed = UUID(record["id"]), datetime.fromisoformat(record["closed_at"])
        title = record["title"]
    except (AttributeError, LookupError, TypeError, ValueError):
        fail(
            "wrong-record",
            f"`close_entries` got {show_all(step.args, 200)}.",
            "Pass one Record, with a UUID as its `id` and an ISO 8601 time as its `closed_at`.",
            at=step,
        )
    confirmed = max(confirm.ended or 0 for confirm in run.history.of("activity", "confirm"))
    expect(
        closed.tzinfo and confirmed - 1.5 < closed.timestamp() < step.began + 1,
        "wrong-time",
        f"The last entrant was confirmed at {datetime.fromtimestamp(confirmed, UTC):%F %T} UTC, "
        f"but `closed_at` is {show(record['closed_at'])}.",
        "Take the workflow's own time after the confirmations, and keep its offset.",
        at=step,
    )
    due = f"Raffle of {closed.astimezone(UTC):%Y-%m-%d}"
    expect(
        title == due,
        "wrong-title",
        f"The title is {show(title)}, not {show(due)}.",
        "Format the same time that `closed_at` holds.",
        at=step,
    )
    return id


@check(
    task=4,
    points=2,
    needs=[test_makes_a_record_that_repeats],
    examples=[{"entrants": DOZEN}, {"entrants": []}, {"entrants": ["oak", "oak"]}],
)
async def test_draws_a_ranking_that_repeats(lab: Lab, entrants: list[str]) -> None:
    run = await start(lab, entrants)
    ranking = await run.result()

    [step] = expect_up_to(run, entrants, "publish")
    expect(not step.pending, "missing-await", "The workflow ended before `publish` did.", at=step)
    expect(
        isinstance(ranking, list) and sorted(ranking, key=str) == sorted(set(entrants)),
        "wrong-ranking",
        f"The workflow returned {show(ranking, 160)}.",
        "Return a list that holds each distinct entrant once.",
        at=run,
    )
    expect(
        step.args == [ranking],
        "wrong-ranking",
        f"It published {show_all(step.args, 160)}, but returned {show(ranking, 160)}.",
        "Draw once, and both publish and return that ranking.",
        at=run,
    )
    await lab.replay()


@check(task=4, points=1, needs=[test_draws_a_ranking_that_repeats])
async def test_draws_afresh_for_each_raffle(lab: Lab) -> None:
    first, second = await start(lab, DOZEN), await start(lab, DOZEN, id="next-raffle")

    expect(
        await first.result() != await second.result(),
        "same-draw",
        "Two raffles with the same 12 entrants published the very same ranking.\n"
        "That is deterministic, but anyone can know the winner in advance.",
        "Draw from a generator whose seed belongs to the run.",
        at=second.history.activities[-1],
    )


@check(task=4, points=1, replays=True)
async def test_replays_recorded_runs(lab: Lab) -> None:
    await lab.replay_recorded()


# Right answers make different records and draws from one seed, so the recordings end before those.
@recording("announcing")
async def announcing(lab: Lab) -> Run:
    lab.hold("announce")
    return await start(lab)


@recording("confirming")
async def confirming(lab: Lab) -> Run:
    lab.hold("confirm")
    return await start(lab, ["yew", "Oak", "elm", "ash", "elm", "Élan", "box 10", "box 9"])
