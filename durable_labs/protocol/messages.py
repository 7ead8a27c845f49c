"""The messages between judge and host. A learner's code can write anything, so each is checked."""

from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar, get_args

from msgspec import Struct
from temporalio.api.common.v1 import Payloads

from durable_labs.history.commands import Command
from durable_labs.history.packing import PackedHistory
from durable_labs.model.finding import Finding, Place

R = TypeVar("R")

# Parts of messages


class HostFinding(Struct):
    """As much of a finding as a host may decide."""

    code: str
    message: str
    fix: str
    place: Place | None

    @classmethod
    def of(cls, finding: Finding) -> Self:
        return cls(finding.code, finding.message, finding.fix, finding.place)

    @property
    def finding(self) -> Finding:
        return Finding(self.code, self.message, self.fix).at(self.place)


class Code(NamedTuple):
    path: str
    text: str


class Connection(Struct):
    address: str
    namespace: str
    identity: str


class Argument(Struct):
    """A value, unless it has a history or a connection."""

    value: Any = None
    history: PackedHistory | None = None
    connection: Connection | None = None


class WorkerInfo(Struct):
    """A worker that the learner's code made."""

    queue: str
    workflows: list[str | None]
    activities: list[str | None]
    slots: float
    """How many activities it runs at once."""
    grace: float
    """Seconds that it gives them to finish, when it shuts down."""
    place: Place | None
    polling: bool = False
    version: tuple[str, str] | None = None
    """Its deployment's name and its build ID, if it uses Worker Versioning."""
    serves_nexus: bool = False


class PackedCommand(Struct):
    kind: str
    name: str
    id: str
    values: bytes
    event_id: int | None
    place: Place | None

    @classmethod
    def of(cls, it: Command) -> Self:
        values = Payloads(payloads=it.values).SerializeToString()
        return cls(it.kind, it.name, it.id, values, it.event_id, it.place)

    def unpack(self) -> Command:
        values = Payloads.FromString(self.values).payloads
        return Command(self.kind, self.name, self.id, values, self.event_id, self.place)


class Replayed(Struct):
    """What the code asked for on one replay, or why the Replayer failed."""

    issued: list[PackedCommand] = []
    decoded: list[PackedCommand] = []
    """The recorded commands, where only the code's own codec can read their values."""
    verdict: str = "ok"
    event_id: int | None = None
    finding: HostFinding | None = None


class RunTrace(Struct):
    steps: list[tuple[str, str, Place | None]] = []
    """The kind, ID and line of each command."""
    place: Place | None = None
    error: HostFinding | None = None
    suspicions: list[HostFinding] = []
    calls: list[tuple[Place, Place]] = []
    """Lines that led to a command, each with the line in the function that it calls."""


class FailedTest(Struct):
    name: str | None
    number: int
    error: str
    place: Place | None


class TestSession(Struct):
    passed: int = 0
    failed: FailedTest | None = None
    unwritten: FailedTest | None = None
    """The first test that raised NotImplementedError."""


class Attempt(NamedTuple):
    run_id: str
    activity_id: str
    number: int


# From the judge


class ToHost(Struct, Generic[R], tag=True):
    """A request whose result is an R."""

    @classmethod
    def result_type(cls) -> type[R]:
        kind: type[R] = get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]
        return kind


class HostReply(Struct, forbid_unknown_fields=True):
    result: Any = None
    finding: HostFinding | None = None
    """Why the learner's code could not do it."""
    error: str | None = None
    """Why the host itself could not."""


class Load(ToHost[list[str | None]]):
    """Import a lab file afresh, and name its workflow types."""

    code: Code
    services: dict[str, Code]
    """The course's own service modules, by name."""
    folder: str
    environment: dict[str, str | None]


class CallFunction(ToHost[Any]):
    name: str
    arguments: list[Argument]
    driver: Code | None = None


Tasks = Literal["workflows", "activities", "both"]


class StartWorker(ToHost[None]):
    connection: Connection
    queue: str
    cached: bool
    converter: CallFunction | None
    tasks: Tasks = "both"


class RunMain(ToHost[list[WorkerInfo]]):
    """Run the lab's function that makes its own workers. The process ends when that does."""

    name: str
    connection: Connection
    cached: bool


class RunWorker(ToHost[WorkerInfo]):
    """Run the worker that a function returns. The function gets a client first."""

    function: CallFunction
    connection: Connection
    cached: bool


class SkipShutdown(ToHost[None]):
    """Wait until a queue's worker is shutting down, and then skip this process's own timers."""

    queue: str
    seconds: float


class NeverAnswer(ToHost[None]):
    """Lets the judge wait for the process to end."""


class Replay(ToHost[list[Replayed]]):
    histories: list[PackedHistory]
    any_ids: bool
    converter: CallFunction | None


class RunTests(ToHost[TestSession]):
    """Run the lab's tests from number `first` round, against these workflows, until one fails."""

    workflows: Code
    first: int


class GetTraces(ToHost[dict[str, RunTrace]]):
    """Source lines and suspicions, by run ID, with which the judge explains a failure."""


class IsWorking(ToHost[bool]):
    """Whether any activity has something to do besides waiting for the judge."""


class WhereSuspended(ToHost[Place | None]):
    """Where the learner's code is awaiting something, outside workflows."""


HostRequest = (
    Load
    | CallFunction
    | StartWorker
    | RunMain
    | RunWorker
    | SkipShutdown
    | NeverAnswer
    | Replay
    | RunTests
    | GetTraces
    | IsWorking
    | WhereSuspended
)

# From a host


class ToJudge(Struct, tag=True):
    pass


class Mistake(ToJudge):
    """One that Temporal itself lets pass."""

    finding: HostFinding


class Progress(ToJudge):
    pass


class TaskFailed(ToJudge):
    """The SDK tells the server only of the first workflow task that fails in a row."""

    run_id: str
    message: str


class Unsupported(ToJudge):
    """The code asked the test server for something that only a real one has."""

    message: str
    place: Place


class FromCode(ToJudge, kw_only=True):
    """A request that the learner's code waits on, with the activity and the line that made it."""

    attempt: Attempt | None = None
    place: Place | None = None


class BeginActivity(FromCode):
    name: str


class CallService(FromCode):
    name: str
    arguments: dict[str, Any]


class Sleep(FromCode):
    seconds: float


class Heartbeat(FromCode):
    has_details: bool


class FinishActivity(FromCode):
    """It has its result, and has not yet reported it."""


class EndActivity(FromCode):
    completes_later: bool


class StartServer(FromCode):
    pass


class StopServer(FromCode):
    address: str


class ErrorToRaise(Struct):
    type: str
    message: str
    non_retryable: bool
    service_module: str | None
    """Where the class of a service's error is defined."""
    cause: "ErrorToRaise | None" = None


class JudgeReply(Struct):
    """With neither a result nor an error, the call goes on."""

    has_result: bool = False
    result: Any = None
    error: ErrorToRaise | None = None


JudgeRequest = (
    Mistake
    | Progress
    | TaskFailed
    | Unsupported
    | BeginActivity
    | CallService
    | Sleep
    | Heartbeat
    | FinishActivity
    | EndActivity
    | StartServer
    | StopServer
)
