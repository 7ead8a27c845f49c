from typing import Any

from hypothesis import strategies as st
from lab504_lockstep import Event, Lockstep
from lab504_model import State

from durable_labs.judge import Lab, Run, check, promise, recording

HOUR = 3600
DONE = {"complete": True, "result": "done"}
FAIL = {"fail": "out of stock"}
TIME = ("time",)
SCRIPT = -1
"""The pick that lets the script's next event overtake the running activities."""


def case(*script: Event, picks: tuple[int, ...] = (), **states: State) -> dict[str, Any]:
    return {"states": states, "script": script, "picks": picks}


@st.composite
def cases(draw: st.DrawFn) -> dict[str, Any]:
    """A tree whose states share no channel or deadline, so the contract leaves no choice."""
    names = "abcde"[: draw(st.integers(3, 5))]
    channel = st.sampled_from([name + side for name in names for side in "12"])
    message = st.tuples(channel, st.integers(0, 9))
    states = {}
    for index, name in enumerate(names):
        states[name] = State(
            timer=draw(st.sampled_from([None, HOUR * 2**index])),
            channels=[name + side for side in "12"[: draw(st.integers(0, 2))]],
            all=draw(st.booleans()),
            writes={draw(st.sampled_from("xy")): name},
            publish=draw(st.lists(message, max_size=2)),
        )
        if index:
            states[draw(st.sampled_from(names[:index]))].next.append(name)
    states[names[-1]].ending = draw(st.sampled_from([{}, DONE, FAIL]))
    sends = [("send", *sent) for sent in draw(st.lists(message, max_size=4))]
    rpcs = [("rpc", "count", name) for name in draw(st.lists(channel, max_size=2))]
    script = draw(st.permutations([*sends, *rpcs, TIME]))
    return case(*script, picks=tuple(draw(st.lists(st.integers(0, 3), max_size=15))), **states)


@check(
    task=1,
    points=2,
    examples=[
        case(
            a=State(writes={"y": {"old": 1}}, next=["b"]),
            b=State(
                writes={"x": None, "y": {"new": 2}},
                repeats=1,
                ending={"complete": True, "result": 0},
            ),
        ),
        case(a=State(ending=FAIL)),
        case(a=State(raises="execute")),
        case(a=State(raises="wait_until")),
        case(a=State()),
    ],
    promises=[1, 2, 3],
)
async def test_follows_decisions_and_keeps_data(lab: Lab, states: Any, **order: Any) -> None:
    await Lockstep(lab, states).play(**order)


@check(
    task=2,
    points=3,
    needs=[test_follows_decisions_and_keeps_data],
    examples=[
        case(
            ("send", "q", 0),
            TIME,
            a=State(HOUR, ["p", "q"], repeats=1, next=["b"]),
            b=State(90, ending=DONE),
        ),
        case(
            ("send", "p", 1),
            ("send", "p", 2),
            ("send", "q", None),
            TIME,
            TIME,
            ("send", "q", 3),
            a=State(HOUR, ["p", "q"], all=True, repeats=1, ending=DONE),
        ),
        case(
            ("start", "p", "early"),
            a=State(publish=[("p", 1), ("p", 1), *(("q", n) for n in range(120))], next=["b"]),
            b=State(HOUR, ["p", "q"], next=["c"]),
            c=State(channels=["p"], all=True, repeats=1, ending=DONE),
        ),
    ],
    promises=[5, 6],
)
async def test_waits_for_any_or_all(lab: Lab, states: Any, **order: Any) -> None:
    await Lockstep(lab, states).play(**order)


@check(
    task=3,
    points=2,
    needs=[test_waits_for_any_or_all],
    examples=[
        case(
            a=State(next=["b", "c"]),
            b=State(channels=["p"], next=["e"]),
            c=State(next=["d"]),
            d=State(writes={"y": 1}, publish=[("p", "go")]),
            e=State(ending=DONE),
        ),
        case(
            ("send", "p", 1),
            ("send", "p", 2),
            a=State(next=["b", "b"]),
            b=State(channels=["p"]),
        ),
        case(
            a=State(next=["b", "c", "d"]),
            b=State(channels=["p", "q"], all=True),
            c=State(publish=[("p", 1)]),
            d=State(HOUR, ["p"], ending=DONE),
        ),
        case(("send", "p", 1), TIME, a=State(next=["b", "b"]), b=State(HOUR, ["p"])),
        case(picks=(0, 0, 0, -1), a=State(next=["b"] * 12), b=State(ending=DONE)),
        case(a=State(next=["b", "c"]), b=State(HOUR), c=State(raises="execute")),
    ],
    promises=[1, 2, 3, 5, 6],
)
async def test_runs_states_in_parallel(lab: Lab, states: Any, **order: Any) -> None:
    await Lockstep(lab, states).play(**order)


@check(
    task=4,
    points=1,
    needs=[test_waits_for_any_or_all],
    examples=[
        case(
            ("rpc", "count", "p"),
            ("rpc", "count", "q"),
            ("rpc", "unknown", None),
            ("rpc", "count", "r"),
            picks=(0, SCRIPT, SCRIPT),
            a=State(channels=["p", "q", "r"], all=True, ending=DONE),
        ),
        *(
            case(("rpc", "count", "p"), picks=(0, SCRIPT), a=state)
            for state in (State(ending=FAIL), State(raises="execute"), State())
        ),
        case(
            ("rpc", "count", "p"),
            ("late", "count", "p"),
            picks=(0, SCRIPT),
            a=State(writes={"y": 1}, ending=DONE),
        ),
    ],
    promises=[7, 8, 9],
)
async def test_serves_rpcs_in_turn(lab: Lab, states: Any, **order: Any) -> None:
    await Lockstep(lab, states).play(**order)


@check(
    task=4,
    points=1,
    needs=[test_runs_states_in_parallel, test_serves_rpcs_in_turn],
    examples=[
        *(
            {
                # State d ends it all while b waits, c executes, and two RPCs are still to finish.
                "drawn": case(
                    ("rpc", "count", "q"),
                    ("rpc", "count", "q"),
                    picks=(0, 0, 0, 0, 0, SCRIPT, SCRIPT, 1),
                    a=State(next=["b", "c", "d"]),
                    b=State(channels=["p"]),
                    c=State(),
                    d=last,
                )
            }
            for last in (State(ending=DONE), State(ending=FAIL), State(raises="execute"))
        ),
        {
            "drawn": case(
                ("rpc", "count", "b1"),
                picks=(0, 0, 0, 0, 1),
                a=State(next=["b", "c"]),
                b=State(HOUR, ["b1"], all=True),
                c=State(writes={"y": "c"}),
            )
        },
    ],
    given={"drawn": cases()},
    draws=3,
    shrinks=0,  # A failure is told by its last four events, however many came before.
    promises=[1, 2, 4, 8, 9],
)
async def test_agrees_with_the_model_on_generated_graphs(lab: Lab, drawn: dict[str, Any]) -> None:
    await Lockstep(lab, drawn["states"]).play(drawn["script"], drawn["picks"])


@check(
    task=4,
    points=1,
    replays=True,
    restarts=True,
    examples=[{"ending": "comes alone"}, {"ending": "completes"}, {"ending": "raises"}],
    promises=[4, 10],
)
async def test_survives_a_crash_and_replays(lab: Lab, ending: str) -> None:
    if ending != "comes alone":
        return await end_among_other_answers(lab, ending)
    with promise(10):
        await lab.replay_recorded()
    states = {
        "a": State(writes={"y": 1}, next=["b", "c", "d"]),
        "b": State(HOUR, ["p"], all=True, ending=DONE),
        "c": State(channels=["q"]),
        "d": State(channels=["r"]),
    }
    with promise(10):
        await Lockstep(lab, states).play([("rpc", "count", "p"), ("crash",)])
        return await lab.replay()


async def end_among_other_answers(lab: Lab, ending: str) -> None:
    """State d ends it all while the worker is down, and c executes before the worker is back."""
    last = State(ending=DONE) if ending == "completes" else State(raises="execute")
    states = {"a": State(next=["b", "c", "d"]), "b": State(channels=["p"]), "c": State(), "d": last}
    script = [("rpc", "count", "q")] * 2
    await Lockstep(lab, states, together=True).play(script, (0, 0, 0, 0, 0, SCRIPT, SCRIPT, 1))


@recording("one_after_another")
async def one_after_another(lab: Lab) -> Run:
    states = {
        "a": State(HOUR, writes={"y": 1}, next=["b"]),
        "b": State(channels=["p"], ending=DONE),
    }
    return await Lockstep(lab, states).play()
