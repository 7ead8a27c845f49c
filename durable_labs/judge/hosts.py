"""The judge's side of its hosts: asking them, and noticing when one has gone wrong."""

import asyncio
import contextlib
import signal
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import psutil

from durable_labs.errors import KitError
from durable_labs.finding import Finding, Place, explain, places_in, shorten
from durable_labs.host.channel import Channel, Closed
from durable_labs.host.nursery import Nursery, Wires
from durable_labs.judge.budget import Budget
from durable_labs.judge.capture import Capture
from durable_labs.judge.failure import Failed
from durable_labs.judge.messages import checked_request, is_reply

T = TypeVar("T")

_TICK = 0.05
_SAMPLES = 150
_CLAIMS = 40
"""How often a host may say that it has made progress with one request."""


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
    channel: Channel

    def __init__(self, wires: Wires, pid: int, identity: str, trusted: bool) -> None:
        self.wires = wires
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
        self.cpu = self.cpu_at_progress = 0.0

    async def running_place(self) -> Place | None:
        """The learner's line, even if the process is frozen in C or has just died."""
        with contextlib.suppress(psutil.Error):
            self.process.send_signal(signal.SIGUSR1)
        dump = ""
        for _ in range(400):
            await asyncio.sleep(0.005)
            self.stacks.read(self.wires.stacks)
            more = self.stacks.take()
            if not more and (dump or self.channel.reading.done()):
                break
            dump += more
        else:
            self.channel.close()  # It no longer answers the signal, so do not ask again.
        return next((place for place in places_in(dump) if place.file in self.files), None)


class Hosts:
    """Every live host of one lab."""

    def __init__(self) -> None:
        self.live: list[Host] = []
        self.output = Capture()
        self.budget = Budget()
        self.alarms: list[Finding] = []
        self.unsupported: str | None = None
        """What the code asked of the test server that only a real one can do."""
        self.handler: Callable[[Host, str, dict[str, Any]], Awaitable[Any]] | None = None
        self._started = 0
        self._turn = asyncio.Lock()
        self._found: Failed | None = None
        self._progressed = True
        self._examined = self._idle = self._cpu_when_awake = self._dawdled = 0.0

    def begin(self, budget: Budget) -> None:
        """A new scenario."""
        self.budget, self._dawdled = budget, 0.0
        self.alarms.clear()
        self.unsupported, self._idle = None, 0.0
        self.output.take()

    async def start(self, nursery: Nursery) -> Host:
        wires = nursery.fork()
        wires.lifeline.setblocking(False)
        pid = await asyncio.get_running_loop().sock_recv(wires.lifeline, 32)
        if not pid:
            raise KitError("A host for the lab's code could not be started.")
        self._started += 1
        host = Host(wires, int(pid), f"worker-{self._started}", nursery.trusted)

        async def handle(method: str, arguments: dict[str, Any]) -> Any:
            arguments = checked_request(method, arguments)
            if method == "alarm":
                return self.alarms.append(Finding.from_json(arguments["finding"]))
            if method == "progress":
                host.claims += 1
                return self.progress() if host.claims <= _CLAIMS else None
            if method == "unsupported":
                line, said = arguments["place"][1], shorten(arguments["message"], 160)
                self.unsupported = f"Line {line} asks what only a real server can answer: {said}"
                return None
            if method == "wedged":
                return host.wedged.update({arguments["run_id"]: arguments["message"]})
            return await self.handler(host, method, arguments) if self.handler else None

        host.channel = await Channel.open(wires.channel, handle)
        host.stacks.follow(wires.stacks)
        self.output.follow(wires.output)
        self.live.append(host)
        return host

    async def kill(self, host: Host) -> None:
        """SIGKILL, and wait until it is gone."""
        if host not in self.live:
            return
        self.live.remove(host)
        loop = asyncio.get_running_loop()
        with contextlib.suppress(psutil.Error):
            host.process.kill()
        with contextlib.suppress(OSError):
            host.wires.lifeline.shutdown(socket.SHUT_WR)
            await loop.sock_recv(host.wires.lifeline, 1)
        self.output.read(host.wires.output)
        host.channel.close()
        await host.channel.reading
        for wire in host.wires[1:]:
            loop.remove_reader(wire)
            wire.close()

    async def ask(self, host: Host, method: str, /, **arguments: Any) -> Any:
        self.progress()
        host.claims = 0
        return await self._ask(host, method, arguments)

    async def is_working(self, host: Host) -> bool:
        """Whether its activities have anything to do besides waiting for the judge."""
        return host in self.live and await self._ask(host, "working", {})

    async def _ask(self, host: Host, method: str, arguments: dict[str, Any]) -> Any:
        try:
            reply = await self.watch(host.channel.ask(method, **arguments))
        except Closed:
            async with self._alone():
                raise await self._lost(host) from None
        if not is_reply(reply, method, arguments):
            said = reply.get("error") if isinstance(reply, dict) else None
            raise await self._garbled(host, str(said or f"Its reply to `{method}` is malformed."))
        if "finding" in reply:
            raise Failed(Finding.from_json(reply["finding"]))
        return reply["result"]

    async def watch(self, work: Awaitable[T]) -> T:
        """Await something that depends on the learner's code, and fail if that code goes wrong."""
        result = await watching(work, self.examine, every=_TICK)
        self.raise_alarms()
        return result

    def read_output(self) -> Capture:
        """Their output, with all that they have written so far."""
        for host in self.live:
            self.output.read(host.wires.output)
        return self.output

    def progress(self) -> None:
        self._progressed = True

    def raise_alarms(self) -> None:
        if self.alarms:
            raise Failed(self.alarms[0])

    async def examine(self) -> None:
        """Fail if a host has died, grown, spun or stalled. Call it often while waiting for one."""
        async with self._alone():
            await self._examine_all()

    @contextlib.asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Two examiners would take each other's stack dumps, so one waits for the other's word."""
        earlier = self._found
        async with self._turn:
            if self._found and self._found is not earlier:
                raise self._found
            try:
                yield
            except Failed as failure:
                self._found = failure
                raise

    async def _examine_all(self) -> None:
        self.raise_alarms()
        for host in self.live:
            if host.channel.reading.done():
                raise await self._lost(host)
        if time.monotonic() - self._examined < _TICK:
            return
        self._examined = time.monotonic()
        awake = [await self._examine(host) for host in self.live]
        cpu = sum(host.cpu for host in self.live)
        # Counted in ticks, so that time spent starved of the processor or suspended adds nothing.
        if self._progressed or cpu > self._cpu_when_awake + 0.1:
            self._idle, self._cpu_when_awake = 0.0, cpu
        elif not any(awake):
            self._idle += _TICK
            self._dawdled += _TICK
        self._progressed = False
        # A little progress now and then must not carry a scenario to its deadline.
        if self._idle > self.budget.idle or self._dawdled > self.budget.deadline / 2:
            raise await self._stalled()

    async def _examine(self, host: Host) -> bool:
        try:
            with host.process.oneshot():
                status, memory = host.process.status(), host.process.memory_info().rss
                before, host.cpu = host.cpu, sum(host.process.cpu_times()[:2])
        except psutil.Error:
            raise await self._lost(host) from None
        if self._progressed:
            host.cpu_at_progress = host.cpu
        else:
            self._dawdled += host.cpu - before
        if status == psutil.STATUS_ZOMBIE:
            raise await self._lost(host)
        spent = host.cpu - host.cpu_at_progress > self.budget.cpu
        # Taking memory is slow on some machines, so the processor limit can come first.
        if memory > self.budget.memory / (4 if spent else 1):
            raise await self._stop(host, "memory", "The code kept taking more memory here.")
        if spent:
            raise await self._stop(host, "spin", "The code ran on and on here.")
        return status in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)

    async def _stalled(self) -> Failed:
        place = None
        for host in self.live:
            place = place or await host.running_place()
            with contextlib.suppress(TimeoutError, Closed, TypeError, LookupError):
                reply = await asyncio.wait_for(host.channel.ask("suspended"), 0 if place else 10)
                place = Place(*reply["result"]) if is_reply(reply, "suspended", {}) else place
            host.responsive = False
        return Failed(explain("stalled", "The code stopped making progress.", place))

    async def _lost(self, host: Host) -> Failed:
        if error := host.channel.error:
            return await self._garbled(host, f"The judge could not answer it: {error!r}", error)
        return await self._stop(host, "exited", "The code ended the process that ran it.")

    async def _garbled(self, host: Host, detail: str, cause: Exception | None = None) -> Failed:
        if host.trusted:
            raise KitError(f"A host failed. {detail}") from cause
        await self.kill(host)
        happened = f"The code's process broke the grader's protocol. {shorten(detail[-300:], 300)}"
        return Failed(explain("garbled", happened))

    async def _stop(self, host: Host, code: str, happened: str) -> Failed:
        place = None
        for _ in range(_SAMPLES):  # A loop that awaits spends most of its time in the SDK.
            place = await host.running_place()
            if place or host.channel.reading.done():
                break
        await self.kill(host)
        return Failed(explain(code, happened, place))
