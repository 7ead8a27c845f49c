"""Each task's check holds the activity that ends its part of `run`, so later faults stay hidden."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import UUID

from durable_labs.judge import (
    ACTIVITIES,
    Definition,
    Failed,
    Lab,
    Mention,
    Option,
    Place,
    Run,
    Step,
    activity,
    check,
    expect,
    expect_steps,
    fail,
    promise,
    recording,
    show,
    show_all,
)

ENTRANTS = ["oak", "elm", "Yew", "ash", "elm", "fir", "box", "bay", "oak"]
# Two fair draws from these agree once in 479 million times.
DOZEN = [*ENTRANTS, "pine", "lime", "beech", "alder", "hazel"]
# More than any round limit on a batch, with names that differ only in case or spacing.
CROWD = ["oak", "Oak", "oak ", *(f"tree {number}" for number in range(50))]
PRIZE = "a brass telescope"
DAY = 86400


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
    promises=[1],
    examples=[{"prize_file": " Tea\nfor two\n"}, {"prize_file": None}, {"prize_file": ""}],
)
async def test_loads_the_prize_in_an_activity(lab: Lab, prize_file: str | None) -> None:
    file = lab.folder / "this-week.txt"
    file.write_text(prize_file or "")
    lab.environment["RAFFLE_PRIZE_FILE"] = None if prize_file is None else str(file)
    prize = "a fruit basket" if prize_file is None else prize_file.strip()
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
        also=[(Mention(r".*\.read(_text)?\(", within="load_prize"), "The file is read here.")],
    )


@check(task=1, points=1, promises=[1])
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


@check(task=2, points=2, promises=[2], needs=[test_announces_the_prize_that_was_loaded])
async def test_confirms_entrants_in_an_order_that_repeats(lab: Lab) -> None:
    lab.hold("confirm")
    run = await start(lab)

    steps = expect_up_to(run, ENTRANTS, "confirm")
    # First, for it explains a set's order better than a wrong order does.
    with promise(5):
        await lab.replay()
    for step, name in zip(steps, sorted(set(ENTRANTS)), strict=True):
        expect(
            step.args == [name],
            "wrong-order",
            f"With the entrants {show(ENTRANTS, 120)}, `confirm` was started with "
            f"{show_all(step.args)} when {show(name)} was due.",
            "Confirm the distinct names in the order that `sorted` gives.",
            at=step,
            also=[(Mention(r"(sorted|[\w.]+\.sort)\(.*(key|reverse)="), "This sorts another way.")],
        )

    crowded = await start(lab, CROWD, id="next-raffle")
    started = len(crowded.history.of("activity", "confirm"))
    expect(
        started == len(CROWD),
        "missing-step",
        f"With {len(CROWD)} distinct entrants, 'oak', 'Oak' and 'oak ' among them, "
        f"{started} confirmations were running at once.",
        "Start one for every distinct name, as it is spelt, before you wait for any.",
        at=crowded.history.activities[-1],
    )


@check(
    task=3,
    points=2,
    promises=[3],
    needs=[test_confirms_entrants_in_an_order_that_repeats],
    examples=[{"slowest": "ash"}, {"slowest": "oak"}],
)
async def test_makes_a_record_that_repeats(lab: Lab, slowest: str) -> None:
    # The machine's date is no longer the workflow's. Nor is the worker's, at 23:00 in UTC.
    # In the other example, midnight comes during the confirmations.
    await lab.sleep(timedelta(days=40))
    await lab.worker.ensure()
    midnight = (lab.now // DAY + 2) * DAY
    await lab.sleep_until(midnight - (3600 if slowest == "ash" else 2.5))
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
    expect_no_local_date(steps[0])
    with promise(5):
        await lab.replay()
    ids = [expect_record(run, step) for run, step in zip((first, second), steps, strict=True)]
    expect(
        ids[0] != ids[1],
        "same-id",
        f"Two raffles both got the ID {ids[0]}.",
        "An ID must repeat when its own run is replayed, and differ in every other run.",
        at=steps[1],
        also=[(Option(steps[1], "id"), "The ID is made here.")],
    )


def expect_no_local_date(step: Step) -> None:
    """Before the replay, which would say only that the record differs."""
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        [record] = step.args
        closed = datetime.fromisoformat(record["closed_at"])
        expect(
            not closed.tzinfo
            or record["title"]
            != f"Raffle of {closed.astimezone(UTC) + timedelta(days=1):%Y-%m-%d}",
            "worker-time-zone",
            f"At {closed.astimezone(UTC):%F %R} UTC, the title was {show(record['title'])}.\n"
            "That is the date in the worker's own time zone. Another worker may be in another.",
            "Format `workflow.now()` as it is, in UTC.",
            at=step,
            also=[(Option(step, "title"), "The title is made here.")],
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
        also=[
            (Option(step, "closed_at"), "`closed_at` is set here."),
            (Mention(r"workflow\.(now|time)\("), "The time is read here."),
        ],
    )
    due = f"Raffle of {closed.astimezone(UTC):%Y-%m-%d}"
    expect(
        title == due,
        "wrong-title",
        f"The title is {show(title)}, not {show(due)}.",
        "Format the same time that `closed_at` holds.",
        at=step,
        also=[(Option(step, "title"), "The title is made here.")],
    )
    return id


@check(
    task=4,
    points=2,
    promises=[4],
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
    with promise(5):
        await lab.replay()


@check(task=4, points=1, promises=[4], needs=[test_draws_a_ranking_that_repeats])
async def test_draws_afresh_for_each_raffle(lab: Lab) -> None:
    # Under one workflow ID, as a weekly raffle would be.
    first = await (await start(lab, DOZEN)).result()
    second = await start(lab, DOZEN)

    expect(
        first != await second.result(),
        "same-draw",
        "Two runs with one workflow ID and the same 12 entrants published the same ranking.\n"
        "That is deterministic, but anyone can know the winner in advance.",
        "Draw from a generator whose seed belongs to the run.",
        at=second.history.activities[-1],
    )
    steps = [history.of("activity", "close_entries")[0] for history in second.histories]
    expect(
        steps[0].args[0]["id"] != steps[1].args[0]["id"],
        "same-id",
        "Two runs with one workflow ID gave their records the same ID.",
        "A workflow ID can be used again. Make the ID from what belongs to the run.",
        at=steps[1],
        also=[(Option(steps[1], "id"), "The ID is made here.")],
        promise=3,
    )


@check(task=4, points=1, promises=[5], replays=True)
async def test_replays_recorded_runs(lab: Lab) -> None:
    await lab.replay_recorded()

    settings = await lab.call(
        "settings", lab.processes.answer.source, driver="lab107_settings.py", returns=list[Setting]
    )
    if settings:
        await (await start(lab, ["oak", "elm"])).result()
    for setting in settings:
        await expect_replays_with(lab, setting)


@dataclass
class Setting:
    """A variable that the file reads as it is imported, and a value that it can take."""

    name: str
    value: str
    file: str
    read: int
    used: int


async def expect_replays_with(lab: Lab, setting: Setting) -> None:
    lab.environment[setting.name] = setting.value
    try:
        await lab.replay()
    except Failed as failure:
        if failure.finding.code not in ("nondeterminism", "drift"):
            raise
        fail(
            "worker-setting",
            f"One of your runs does not replay on a worker with {setting.name}={setting.value}.\n"
            "Each worker imports the file anew, so this constant can differ from one to the next.",
            "Keep the workflow's steps the same on every worker. Read a setting in an activity.",
            at=Place(setting.file, setting.used),
            also=[(Place(setting.file, setting.read), f"`{setting.name}` is read here.")],
        )
    lab.environment[setting.name] = None


# Right answers make different records and draws from one seed, so the recordings end before those.
@recording("announcing")
async def announcing(lab: Lab) -> Run:
    lab.hold("announce")
    return await start(lab)


@recording("confirming")
async def confirming(lab: Lab) -> Run:
    lab.hold("confirm")
    return await start(lab, ["yew", "Oak", "elm", "ash", "elm", "Élan", "box 10", "box 9"])
