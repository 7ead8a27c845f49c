"""The judge's side of its hosts: asking them, and noticing when one has gone wrong."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

import psutil

from durable_labs.errors import KitError
from durable_labs.judge.budget import Budget
from durable_labs.judge.failure import Failed
from durable_labs.model.causes import explain
from durable_labs.model.finding import Finding, Place
from durable_labs.model.frames import first_place, places_in
from durable_labs.model.records import Invalid, from_json
from durable_labs.processes.capture import Capture
from durable_labs.processes.channel import Channel, Closed
from durable_labs.processes.fork_server import ForkServer, Sockets
from durable_labs.processes.untrusted import STACK_SIGNAL
from durable_labs.processes.watchdog import TICK, Allowance, Watchdog
from durable_labs.protocol import messages as m
from durable_labs.text import shorten

T = TypeVar("T")

_SAMPLES = 150
_CLAIMS = 40
"""How often a host may say that it has made progress with one request."""
_HAPPENED = {
    "exited": "The code ended the process that ran it.",
    "memory": "The code kept taking more memory here.",
    "spin": "The code ran on and on here.",
}


async def watching(work: Awaitable[T], look: Callable[[], Awaitable[object]], every: float) -> T:
    """Await the work, but give it up if `look` raises."""
    task = asyncio.ensure_future(work)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    try:
        while not (await asyncio.wait([task], timeout=every))[0]:
            await look()
        return task.result()
    finally:
        task.cancel()


class Host:
    """A process that runs the learner's code."""

    channel: Channel

    def __init__(self, sockets: Sockets, pid: int, identity: str, trusted: bool) -> None:
        self.sockets = sockets
        self.process = psutil.Process(pid)
        self.identity = identity
        self.trusted = trusted
        self.claims = 0
        self.files: set[str] = set()
        """The lab files that it has loaded."""
        self.wedged: dict[str, str] = {}
        """Why it failed a workflow task, by run ID."""
        self.stacks = Capture()
        self.responsive = True

    async def running_place(self) -> Place | None:
        """The learner's line, even if the process is frozen in C or has just died."""
        with contextlib.suppress(psutil.Error):
            self.process.send_signal(STACK_SIGNAL)
        dump = ""
        for _ in range(400):
            await asyncio.sleep(0.005)
            self.stacks.read(self.sockets.stacks)
            more = self.stacks.take()
            if not more and (dump or self.channel.reading.done()):
                break
            dump += more
        else:
            self.channel.close()  # It no longer answers the signal, so do not ask again.
        return first_place(places_in(dump), self.files.__contains__)


class Hosts:
    """Every live host of one lab."""

    def __init__(self, answer: Callable[[Host, m.FromCode], Awaitable[m.JudgeReply]]) -> None:
        self.live: list[Host] = []
        self.output = Capture()
        self.budget = Budget()
        self.mistakes: list[Finding] = []
        """Those that hosts have reported, and that Temporal itself lets pass."""
        self.unsupported: m.Unsupported | None = None
        self._answer = answer
        self._started = 0
        self._watchdog = Watchdog()
        self._turn = asyncio.Lock()
        self._found: Failed | None = None

    def begin(self, budget: Budget) -> None:
        """Begin a scenario."""
        self.budget, self._watchdog, self.unsupported = budget, Watchdog(), None
        self.mistakes.clear()
        self.output.take()

    async def start(self, fork_server: ForkServer) -> Host:
        pid, sockets = await fork_server.start_child()
        self._started += 1
        host = Host(sockets, pid, f"worker-{self._started}", fork_server.trusted)
        host.channel = await Channel.open(sockets.channel, partial(self._hear, host))
        host.stacks.follow(sockets.stacks)
        self.output.follow(sockets.output)
        self.live.append(host)
        return host

    async def _hear(self, host: Host, message: object) -> m.JudgeReply | None:
        request: m.JudgeRequest = from_json(message, m.JudgeRequest)  # type: ignore[arg-type]
        match request:
            case m.Mistake():
                self.mistakes.append(request.finding.finding)
            case m.Progress():
                host.claims += 1
                if host.claims <= _CLAIMS:
                    self.progress()
            case m.TaskFailed():
                host.wedged[request.run_id] = request.message
            case m.Unsupported():
                self.unsupported = request
            case _:
                return await self._answer(host, request)
        return None

    async def kill(self, host: Host) -> None:
        """Send SIGKILL, and wait until it is gone."""
        if host not in self.live:
            return
        self.live.remove(host)
        loop = asyncio.get_running_loop()
        with contextlib.suppress(psutil.Error):
            host.process.kill()
        with contextlib.suppress(OSError):
            host.sockets.lease.shutdown(socket.SHUT_WR)
            await loop.sock_recv(host.sockets.lease, 1)
        self.output.read(host.sockets.output)
        host.channel.close()
        await host.channel.reading
        for end in host.sockets[1:]:
            loop.remove_reader(end)
            end.close()

    async def ask(self, host: Host, request: m.ToHost[T]) -> T:
        self.progress()
        host.claims = 0
        return await self._ask(host, request)

    async def is_working(self, host: Host) -> bool:
        """Whether its activities have anything to do besides waiting for the judge."""
        return host in self.live and await self._ask(host, m.IsWorking())

    async def _ask(self, host: Host, request: m.ToHost[T]) -> T:
        try:
            reply = from_json(await self.watch(host.channel.ask(request)), m.HostReply)
            if reply.finding:
                raise Failed(reply.finding.finding)
            if reply.error:
                raise await self.garbled(host, reply.error)
            return from_json(reply.result, request.result_type())
        except Invalid as error:
            raise await self.garbled(host, f"Its reply is malformed: {error}") from None
        except Closed:
            async with self._one_at_a_time():
                raise await self._lost(host) from None

    async def watch(self, work: Awaitable[T]) -> T:
        """Await something that depends on the learner's code, and fail if that code goes wrong."""
        result = await watching(work, self.examine, every=TICK)
        self._raise_mistakes()
        return result

    def read_output(self) -> Capture:
        """Their output, with all that they have written so far."""
        for host in self.live:
            self.output.read(host.sockets.output)
        return self.output

    def progress(self) -> None:
        self._watchdog.progress()

    def _raise_mistakes(self) -> None:
        if self.mistakes:
            raise Failed(self.mistakes[0])

    async def examine(self) -> None:
        """Fail if a host has died, grown, spun or stalled. Call it often while waiting for one."""
        async with self._one_at_a_time():
            self._raise_mistakes()
            for host in self.live:
                if host.channel.reading.done():
                    raise await self._lost(host)
            budget, hosts = self.budget, {host.process: host for host in self.live}
            allowed = Allowance(budget.cpu, budget.idle, budget.memory)
            trouble = self._watchdog.look(list(hosts), allowed)
            if trouble and trouble.process:
                raise await self._stop(hosts[trouble.process], trouble.code)
            # A little progress now and then must not carry a scenario to its deadline.
            if trouble or self._watchdog.seconds_without_progress > budget.deadline / 2:
                raise await self._stalled()

    @contextlib.asynccontextmanager
    async def _one_at_a_time(self) -> AsyncIterator[None]:
        """A lock that shares its holder's failure, for two would take each other's stack dumps."""
        earlier = self._found
        async with self._turn:
            if self._found and self._found is not earlier:
                raise self._found
            try:
                yield
            except Failed as failure:
                self._found = failure
                raise

    async def _stalled(self) -> Failed:
        place = None
        for host in self.live:
            place = place or await host.running_place()
            with contextlib.suppress(TimeoutError, Closed, Invalid):
                asking = host.channel.ask(m.WhereSuspended())
                reply: Any = await asyncio.wait_for(asking, 0 if place else 10)
                place = from_json(from_json(reply, m.HostReply).result, Place)
            host.responsive = False
        return Failed(explain("stalled", "The code stopped making progress.", place))

    async def _lost(self, host: Host) -> Failed:
        if error := host.channel.error:
            return await self.garbled(host, f"The judge could not answer it: {error!r}", error)
        return await self._stop(host, "exited")

    async def garbled(self, host: Host, detail: str, cause: Exception | None = None) -> Failed:
        """The failure of a host that broke the protocol. From a trusted one, that is a KitError."""
        if host.trusted:
            raise KitError(f"A host failed. {detail}") from cause
        await self.kill(host)
        happened = f"The code's process broke the grader's protocol. {shorten(detail[-300:], 300)}"
        return Failed(explain("garbled", happened))

    async def _stop(self, host: Host, code: str) -> Failed:
        place = None
        for _ in range(_SAMPLES):  # A loop that awaits spends most of its time in the SDK.
            place = await host.running_place()
            if place or host.channel.reading.done():
                break
        await self.kill(host)
        return Failed(explain(code, _HAPPENED[code], place))
