"""What lab 504's contract says an interpreter does, with no Temporal in it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

DATA = {"x": 0}


@dataclass
class State:
    """Its `Wait` and its `Decision` in one."""

    timer: int | None = None
    channels: list[str] = field(default_factory=list)
    all: bool = False
    next: list[str] = field(default_factory=list)
    writes: dict[str, Any] = field(default_factory=dict)
    publish: list[tuple[str, Any]] = field(default_factory=list)
    ending: dict[str, Any] = field(default_factory=dict)
    repeats: int = 0
    """How many times it goes back to itself before it decides as above."""
    raises: str = ""
    """The activity that fails for good."""


def show_fields(record: dict[str, Any], *always: str) -> str:
    """In one order, and without those that are false or empty."""
    fields = sorted(record.items())
    return ", ".join(f"{key}={value!r}" for key, value in fields if value or key in always)


class Ask(NamedTuple):
    """An activity that the interpreter asks for."""

    name: str
    input: dict[str, Any]

    def __str__(self) -> str:
        always = ["received"] if self.name == "execute" else []
        return f"{self.name}({show_fields(self.input, *always)})"


@dataclass(eq=False)
class Waiter:
    name: str
    state: State
    deadline: int | None
    fired: bool = False


class Model:
    def __init__(self, states: dict[str, State]) -> None:
        self.states = states
        self.data = dict(DATA)
        self.channels: dict[str, list[Any]] = defaultdict(list)
        self.asks: list[Ask] = []
        self.waiters: list[Waiter] = []
        self.rpcs: list[dict[str, Any]] = []
        self.answers: list[Any] = []
        self.ending: dict[str, Any] | None = None
        self.unheard: list[str] = []
        """The channels that states were waiting on when they were abandoned."""
        self.timed_waits = 0
        self._visits: Counter[str] = Counter()
        self._now = 0
        self._ask_state("wait_until", "a")

    @property
    def timers(self) -> list[Waiter]:
        """Those whose timers are running, soonest first."""
        return sorted((w for w in self.waiters if w.deadline), key=lambda w: w.deadline or 0)

    def send(self, channel: str, value: Any) -> None:
        self.channels[channel].append(value)
        self._wake()

    def fire(self) -> None:
        waiter = self.timers[0]
        assert waiter.deadline
        self._now, waiter.deadline, waiter.fired = waiter.deadline, None, True
        self._wake()

    def rpc(self, request: dict[str, Any]) -> None:
        self.rpcs.append(request)
        if len(self.rpcs) == 1:
            self._ask_rpc()

    def answer(self, ask: Ask) -> Any:
        """Finish an activity, and give its result: an Exception if it fails."""
        self.asks.remove(ask)
        result = getattr(self, f"_{ask.name}")(ask.input)
        self._wake()
        if not (self.ending or self.waiters or any(a.name != "serve" for a in self.asks)):
            self._end({"complete": True, "result": None})
        return result

    def _wait_until(self, call: dict[str, Any]) -> Any:
        name, state = call["state"], self.states[call["state"]]
        if state.raises == "wait_until":
            return self._break()
        if not (state.timer or state.channels):
            self._ask_state("execute", name)
            return None
        self.timed_waits += bool(state.timer)
        self.waiters.append(Waiter(name, state, state.timer and self._now + state.timer))
        return {"timer": state.timer, "channels": state.channels, "all": state.all}

    def _execute(self, call: dict[str, Any]) -> Any:
        name, state = call["state"], self.states[call["state"]]
        if state.raises == "execute":
            return self._break()
        self._visits[name] += 1
        again = self._visits[name] <= state.repeats
        decision = {"next": [name]} if again else state.ending or {"next": state.next}
        change = self._apply(state.writes, state.publish)
        for successor in decision.get("next", ()):
            self._ask_state("wait_until", successor)
        if "next" not in decision:
            self._end(decision)
        return decision | change

    def _break(self) -> Exception:
        self._end({"fail": "broken"})
        return Exception("broken")

    def _serve(self, call: dict[str, Any]) -> Any:
        """The RPC `count` adds one to the data's `n`, and publishes that on the given channel."""
        reply: Any = Exception("no such RPC")
        count = call["data"].get("n", 0) + 1 if call["name"] == "count" else None
        if count:
            reply = {"result": count} | self._apply({"n": count}, [(call["input"], count)])
        self.answers.append(count or "an error")
        del self.rpcs[0]
        if self.rpcs:
            self._ask_rpc()
        return reply

    def _apply(self, writes: dict[str, Any], publish: list[tuple[str, Any]]) -> dict[str, Any]:
        self.data = self.data | writes
        for channel, value in publish:
            self.channels[channel].append(value)
        messages = [{"channel": channel, "value": value} for channel, value in publish]
        return {key: value for key, value in [("writes", writes), ("publish", messages)] if value}

    def _wake(self) -> None:
        for waiter in list(self.waiters):
            state = waiter.state
            met = {name: bool(self.channels[name]) for name in state.channels}
            conditions = [*met.values(), waiter.fired] if state.timer else [*met.values()]
            if all(conditions) if state.all else any(conditions):
                self.waiters.remove(waiter)
                received = {name: self.channels[name].pop(0) for name in met if met[name]}
                self._ask_state("execute", waiter.name, waiter.fired, received)

    def _end(self, ending: dict[str, Any]) -> None:
        self.unheard = [name for waiter in self.waiters for name in waiter.state.channels]
        self.ending, self.waiters = ending, []
        self.asks = [ask for ask in self.asks if ask.name == "serve"]

    def _ask_state(
        self, activity: str, state: str, fired: bool = False, received: dict[str, Any] | None = None
    ) -> None:
        call = {"state": state, "data": self.data, "fired": fired, "received": received or {}}
        self.asks.append(Ask(activity, call))

    def _ask_rpc(self) -> None:
        self.asks.append(Ask("serve", self.rpcs[0] | {"data": self.data}))
