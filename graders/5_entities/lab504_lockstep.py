"""Drive the learner's interpreter and the model together, one event at a time.

Every activity is held until the grader answers it, so the order of events is the grader's choice.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

from lab504_model import DATA, Ask, Model, State, show_fields
from temporalio.client import WorkflowUpdateFailedError, WorkflowUpdateHandle
from temporalio.exceptions import ApplicationError

from durable_labs.judge import (
    Call,
    Definition,
    Lab,
    Mention,
    Run,
    Step,
    expect,
    fail,
    promise,
    shorten,
    show,
    show_duration,
    show_failure,
)

Event = tuple[Any, ...]
"""("send", channel, value), ("rpc", name, input), ("time",) or ("crash",). A first event of
("start", channel, value) is a signal that comes with the start. A last one of
("late", name, input) is an RPC that comes after the ending, while another is being served."""

MAIN = Definition("run")
_STORY = 4
_BROKEN = ApplicationError("broken", non_retryable=True)
_ABANDON = (
    "Stop the other states as soon as the ending is known, and only then wait for RPCs. "
    "Cancelling comes too late for one that has already been woken."
)
_FIXES = {
    "wait_until": "Start each next state at once, with the data as the writes have left it.",
    "execute": "Run it as soon as the wait is over, and no sooner. Give it the data as it is then, "
    "and the oldest message of each channel.",
    "serve": "Serve one RPC at a time, and read the data only when its turn has come.",
}
_LATE = {"writes": {"x": "too late"}, "complete": True, "result": "too late"}
_WRITES = (
    Mention(r"self\.\w*data\w*(\.update\(|\[.*\] = | \|?= )"),
    "The data is written here.",
)
_TAKES = Mention(r".*\.(pop|popleft|get_nowait)\("), "A message is taken here."
_WAITS = Mention(r"(?s)[^\n]*\b(any|all)\b[()]"), "Whether a wait is over is decided here."


class Lockstep:
    run: Run

    def __init__(self, lab: Lab, states: dict[str, State], together: bool = False) -> None:
        """With `together`, the ending comes in one workflow task with the other states' answers."""
        self.lab, self.model, self.together = lab, Model(states), together
        self.updates: list[WorkflowUpdateHandle[Any]] = []
        self.results: dict[str, Any] = {}
        """By activity ID."""
        self.holds = [lab.hold(name) for name in _FIXES]
        for name in _FIXES:
            lab.fail(name, _BROKEN, times=math.inf, when=self._fails)
            lab.substitute(name, self._result)

    async def play(self, script: Sequence[Event] = (), picks: Iterable[int] = ()) -> Run:
        """Each pick chooses among the activities to answer and, last, the script's next event."""
        model, events, choices = self.model, list(script), iter(picks)
        await self._start(events.pop(0) if events and events[0][0] == "start" else None)
        late = events.pop() if events and events[-1][0] == "late" else None
        while model.asks or not model.ending:
            await self._compare()
            if model.ending:
                await self._stir_the_abandoned()
                if late:
                    await self._send_late(*late[1:])
                    late = None
            options: list[Any] = list(model.asks)
            if events and not model.ending and (events[0][0] in ("send", "rpc") or not model.asks):
                options.append(events[0])
            if not options:
                await self._happen(self._way_on())
            elif isinstance(option := options[next(choices, 0) % len(options)], Ask):
                await self._answer(option)
            else:
                await self._happen(events.pop(0))
        await self._compare()
        with promise(3):
            await self._compare_ending()
        return self.run

    async def _start(self, early: Event | None) -> None:
        options: dict[str, Any] = {}
        self._tell("The workflow started at state a")
        if early:
            message = {"channel": early[1], "value": early[2]}
            options = {"start_signal": "send", "start_signal_args": [message]}
            self._tell(f"send{early[1:]} came with the start")
            self.model.send(*early[1:])
        self.run = await self.lab.start("StateMachine", {"state": "a", "data": DATA}, **options)

    def _way_on(self) -> Event:
        """With the script used up, supply whatever a state still waits for."""
        if self.model.timers:
            return ("time",)
        channels = self.model.waiters[0].state.channels
        return "send", next(name for name in channels if not self.model.channels[name]), "last"

    async def _happen(self, event: Event) -> None:
        match event:
            case "send", channel, value:
                self._tell(f"send{event[1:]} came")
                self.model.send(channel, value)
                await self.run.signal("send", {"channel": channel, "value": value})
            case "rpc", name, input:
                self._tell(f"rpc{event[1:]} came")
                request = {"name": name, "input": input}
                self.model.rpc(request)
                self.updates.append(await self.run.start_update("rpc", request))
            case ("time",) if self.model.timers:
                waiter = self.model.timers[0]
                self._tell(f"the timer of {waiter.name} fired")
                self.model.fire()
                timer = next(t for t in self._pending("timer") if t.duration == waiter.state.timer)
                await self.lab.sleep_until(timer.began + timer.duration + 0.1)
            case ("crash",):
                self._tell("the worker was killed")
                await self.lab.worker.crash()

    async def _send_late(self, name: str, input: Any) -> None:
        """It may be turned away. Once accepted, it must be served."""
        request = {"name": name, "input": input}
        self._tell(f"rpc{name, input} came after the ending")
        update = await self.run.start_update("rpc", request)
        await self.lab.settle()
        if any(step.id == update.id for step in self.run.history.of("update")):
            self.model.rpc(request)
            self.updates.append(update)

    async def _answer(self, ask: Ask) -> None:
        step = next(step for step in self._pending("activity") if _ask(step) == ask)
        result = self.results[step.id] = self.model.answer(ask)
        subject = ask.input.get("state") or ask.input["name"]
        self._tell(f"{ask.name}({subject}) {_outcome(ask, result)}")
        if self.together and self.model.ending and ask.name != "serve":
            await self._end_together(step)
        else:
            self._release(step)

    async def _end_together(self, ending: Step) -> None:
        """While no worker is up, what happens piles up for one workflow task."""
        known = {step.id for step in self.run.history.activities}
        await self.lab.worker.stop()
        for step in [ending, *self._answer_the_abandoned()]:
            result = self.results[step.id]
            activity = self.lab.client.get_async_activity_handle(
                workflow_id=self.run.id, run_id=step.run_id, activity_id=step.id
            )
            if isinstance(result, Exception):
                await activity.fail(_BROKEN)
            else:
                await activity.complete(result)
        self._tell("all that came in one workflow task")
        await self.lab.worker.start()
        await self.run.parked()
        self._expect_no_new_activity(known)

    def _answer_the_abandoned(self) -> list[Step]:
        steps = [s for s in self._pending("activity") if s.name != "serve"]
        steps = [step for step in steps if step.id not in self.results]
        for step in steps:
            self.results[step.id] = _LATE if step.name == "execute" else None
            self._tell(f"the abandoned {step.name}({_ask(step).input.get('state')}) ended")
        return steps

    async def _stir_the_abandoned(self) -> None:
        """While RPCs keep the workflow open, give the other states what they were waiting for."""
        known = {step.id for step in self.run.history.activities}
        for step in self._answer_the_abandoned():
            self._release(step)
        await self.run.parked()
        while self.model.unheard:
            await self._happen(("send", self.model.unheard.pop(0), "too late"))
        await self.run.parked()
        self._expect_no_new_activity(known)

    def _expect_no_new_activity(self, known: set[str]) -> None:
        for step in self.run.history.activities:
            expect(
                step.id in known,
                "not-abandoned",
                f"The workflow was only waiting for an RPC, but a state went on to {_ask(step)}.",
                _ABANDON,
                at=step,
                promise=4,
            )

    def _release(self, step: Step) -> None:
        for hold in self.holds:
            for call in hold.held:
                if call.made_in.activity_id == step.id:
                    hold.release(call)

    async def _compare(self) -> None:
        model, due = self.model, list(self.model.asks)
        with promise(9 if model.rpcs else 3) if model.ending else nullcontext():
            await self.run.quiet()
        for step in self._pending("activity"):
            if _ask(step) in due:
                due.remove(_ask(step))
            elif step.name == "serve" or not model.ending:
                self._mismatch(step, next((ask for ask in due if ask.name == step.name), None))
        if due:
            await self.run.parked()
            self._mismatch(None, due[0])
        if model.ending:
            return
        await self.run.parked()
        timers, lengths = self._pending("timer"), [w.state.timer or 0 for w in model.timers]
        extra = [timer for timer in timers if timer.duration not in lengths]
        expect(
            sorted(timer.duration for timer in timers) == sorted(lengths),
            "wrong-timer",
            f"The running timers should now be {list(map(show_duration, lengths))}, "
            f"but they are {[timer.name for timer in timers]}.",
            "Start a wait's timer when the wait starts, and cancel it if the wait ends first.",
            at=extra[0] if extra else self.run,
            promise=5,
        )
        for timer in self.run.history.timers[model.timed_waits :]:
            fail(
                "wrong-timer",
                "A wait started its timer a second time, which moves its deadline.",
                "Start one timer for each wait, outside the loop that tests the channels again.",
                at=timer,
                promise=5,
            )

    def _mismatch(self, step: Step | None, due: Ask | None) -> None:
        name = step.name if step else due.name if due else ""
        why, fix = "", _FIXES.get(name, "Run only the lesson's three activities.")
        broken, also = _blame(_ask(step) if step else None, due)
        if step and "too late" in str(_ask(step)):
            broken, also = (
                4,
                [(Mention(r"self\.\w+\(decision"), "A decision is applied here."), _WRITES],
            )
            why, fix = "A state wrote to the data after it was abandoned.\n", _ABANDON
        elif step and name == "execute" and not due and self._lost_a_race(step):
            why = "Two states woke for one message, and this one went on without it.\n"
            fix = "Test the condition again after waiting, and wait again if it no longer holds."
            broken, also = 6, [(Mention(r"await [\w.]*wait_condition"), "It woke here.")]
        elif step and name == "serve" and due:
            read = Mention(r"\w+ = (?!await).*self\.\w*data\b", within="rpc")
            also = [*also, (read, "The data is read here.")]
        fail(
            "wrong-call" if step and due else "unexpected-call" if step else "missing-call",
            f"{why}  due now:    {due or f'no new `{name}`'}\n"
            f"  asked for:  {_ask(step) if step else 'nothing new'}",
            fix,
            at=step or self.run,
            also=also,
            promise=broken,
        )

    def _lost_a_race(self, step: Step) -> bool:
        """Its state should still be waiting, for a message that another has just taken."""
        taken = {name for ask in self.model.asks for name in ask.input.get("received", ())}
        state = _ask(step).input.get("state")
        return any(w.name == state and taken & set(w.state.channels) for w in self.model.waiters)

    async def _compare_ending(self) -> None:
        run, ending = self.run, self.model.ending or {}
        expect(
            not run.history.open,
            "never-ends",
            "The workflow should end now, but it waits here.",
            "End on `complete`, on `fail`, on a state's error, and when no state is left.",
            at=run,
        )
        if "fail" in ending:
            end = run.history.workflow
            expect(
                end.failure and ending["fail"] in show_failure(end.failure),
                "should-fail",
                f"The workflow should fail with {ending['fail']!r}, but it {end.status} with "
                f"{show_failure(end.failure) if end.failure else show(end.result)}.",
                "Raise `ApplicationError` for `fail`, and let a state's error reach `run`.",
                at=MAIN,
                also=[
                    (Mention(r"(if|raise|return) [^\n]*\.fail\b"), "`fail` is read here."),
                    (Mention("except"), "Errors are caught here."),
                ],
            )
        else:
            result = await run.result()
            expect(
                result == ending["result"],
                "wrong-result",
                f"The workflow returned {show(result)}, not {ending['result']!r}.",
                "Return `result` whenever `complete` is set, and None when no state is left.",
                at=MAIN,
                also=[
                    (
                        Mention(r"(if [^\n]*|return .*)\.result\b", within="run"),
                        "`result` is read here.",
                    )
                ],
                promise=4 if result == _LATE["result"] else 3,
            )
        for update, due in zip(self.updates, self.model.answers, strict=True):
            try:
                answer = await run.update_result(update)
            except WorkflowUpdateFailedError:
                answer = "an error"
            expect(
                answer == due,
                "wrong-answer",
                f"An RPC gave {show(answer)}, not {due}.",
                "Answer with the reply's `result`, and let an error of `serve` fail the update.",
                at=Definition("rpc"),
                also=[(Mention("return", within="rpc"), "It answers here.")],
                promise=7,
            )

    def _pending(self, kind: str) -> list[Step]:
        return [step for step in self.run.history.of(kind) if step.pending]

    def _result(self, call: Call) -> Any:
        return self.results[call.made_in.activity_id]

    def _fails(self, call: Call) -> bool:
        return isinstance(self._result(call), Exception)

    def _tell(self, event: str) -> None:
        story = self.lab.story
        story.append(event)
        if len(story) > _STORY:
            story[:-_STORY] = ["…"]


def _blame(asked: Ask | None, due: Ask | None) -> tuple[int, list[tuple[Mention, str]]]:
    """The promise that this difference breaks, and the statements that are likely to be why."""
    name = (asked or due or Ask("", {})).name
    stale = asked and due and asked.input.get("data") != due.input["data"]
    if name == "serve":
        return 8, [_WRITES] if stale else []
    if stale:
        return 1, [_WRITES]
    if name == "execute":
        return (6, [_TAKES]) if asked and due else (5, [_WAITS, _TAKES])
    return 2, []


def _outcome(ask: Ask, result: Any) -> str:
    if isinstance(result, Exception):
        return "failed"
    kind = {"wait_until": "Wait", "execute": "Decision", "serve": "Reply"}[ask.name]
    return f"gave {kind}({shorten(show_fields(result, 'result'), 100)})" if result else "gave None"


def _ask(step: Step) -> Ask:
    input = step.args[0] if len(step.args) == 1 else step.args
    return Ask(step.name, input if isinstance(input, dict) else {"input": input})
