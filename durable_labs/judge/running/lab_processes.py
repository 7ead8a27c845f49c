"""The processes behind one lab's checks, reused for as long as scenarios end cleanly."""

import secrets
import time
from pathlib import Path

from google.protobuf.message import DecodeError
from temporalio.client import Client

from durable_labs import machine
from durable_labs.course import LabSpec
from durable_labs.course.answers import Answer
from durable_labs.course.own_services import import_own_services
from durable_labs.history.commands import recorded_commands, without_values
from durable_labs.history.compare import Outcome, find_drift, find_unissued
from durable_labs.history.packing import pack, with_evidence
from durable_labs.history.steps import History
from durable_labs.judge.budget import Budget
from durable_labs.judge.failure import Failed
from durable_labs.judge.running.dev_server import DevServer
from durable_labs.judge.running.hosts import Host, Hosts
from durable_labs.judge.running.server import Server
from durable_labs.judge.running.test_servers import TestServers
from durable_labs.judge.timing.real_time import RealTime
from durable_labs.judge.timing.time_skipper import TimeSkipper
from durable_labs.processes.fork_server import ForkServer
from durable_labs.processes.lifeline import ScratchFolder
from durable_labs.processes.pauses import Pauses
from durable_labs.protocol import messages as m
from durable_labs.protocol.fork_servers import ForkServers

_REUSE_RUNS = 100
_REUSE_SECONDS = 365 * 86400


class LabProcesses:
    skipper: TimeSkipper
    folder: Path
    environment: dict[str, str | None]
    converter: m.CallFunction | None
    """The call that makes the data converter for workers and replays."""

    def __init__(self, spec: LabSpec, answer: Answer, fork_servers: ForkServers) -> None:
        self.spec = spec
        self.answer = answer
        self.hosts = Hosts(self._answer)
        self.test_servers = TestServers()
        self.files = {str(answer.path): answer.source}
        """The text of each file that has been loaded."""
        self.unloadable = Failed(answer.problem) if answer.problem else None
        """Why the answer cannot be imported, which no other check needs to find out again."""
        self._fork_servers = fork_servers
        own = import_own_services(spec.root)
        self._services = {name: m.Code(*service) for name, service in own.items()}
        self._roles: dict[str, Host] = {}
        self._origins: dict[str, ForkServer] = {}
        self._server: Server | None = None
        self._earlier: set[str] = set()
        self._scenarios = self._pauses_at_start = 0
        self._began = 0.0
        self._scratch = ScratchFolder()
        self.pauses = Pauses()

    async def begin(self, budget: Budget, dev_server: bool = False) -> None:
        """Begin a scenario, in a namespace and a folder of its own."""
        self._scenarios += 1
        if self._server and isinstance(self._server, DevServer) != dev_server:
            await self.stop(spare=self._roles.get("replayer"))
        if self.pauses.count() != self._pauses_at_start:
            await self.stop()  # Their connections may have timed out.
            self._pauses_at_start = self.pauses.count()
        self.folder = self._scratch.path / secrets.token_hex(4)  # Its name gives nothing away.
        self.folder.mkdir(parents=True, exist_ok=True)
        if self._fork_servers.workers.runs_as_another_user:
            self.folder.parent.chmod(0o755)
            self.folder.chmod(0o1777)
        self.environment = {"TMPDIR": str(self.folder)}
        self.converter = None
        self.hosts.begin(budget)
        if dev_server:
            await self._begin_in_real_time()
        else:
            await self._begin_skipping_time()

    async def _begin_in_real_time(self) -> None:
        if not isinstance(self._server, DevServer):
            self._server, self._began = await DevServer.start(), time.time()
        self.skipper = RealTime(await self._server.new_namespace("labs"), self.hosts)

    async def add_namespace(self) -> Client:
        if not (isinstance(self._server, DevServer) and isinstance(self.skipper, RealTime)):
            raise RuntimeError("A check that adds a namespace needs @check(dev_server=True).")
        client = await self._server.new_namespace("partner")
        self.skipper.tracker.namespaces.append(client.namespace)
        return client

    async def _begin_skipping_time(self) -> None:
        fresh = self._server is None
        self._server = self._server or await Server.start()
        client = await self._server.connect(f"labs-{self._scenarios}")
        self.skipper = TimeSkipper(client, self.hosts, self._earlier)
        now = await self.skipper.read_clock()
        self._began = now if fresh else self._began

    async def end(self) -> None:
        """End a scenario that passed. Its processes are kept, unless it left a task or a lock."""
        skipper = self.skipper
        self._earlier = self._earlier | skipper.runs.keys()
        is_old = len(self._earlier) > _REUSE_RUNS or skipper.now() > self._began + _REUSE_SECONDS
        self.test_servers.close()
        if is_old or not await skipper.end_parked_runs():
            await self.stop(spare=self._roles.get("replayer"))
        await self.dismiss("activities")
        # The workers and signal handlers that the code made itself cannot be undone.
        for role in [role for role in self._roles if role.startswith(("main", "added "))]:
            await self.dismiss(role)

    async def stop(self, spare: Host | None = None) -> None:
        self.test_servers.close()
        for host in [host for host in self.hosts.live if host is not spare]:
            await self.hosts.kill(host)
        if self._server:
            self._server.close()
        self._server, self._earlier = None, set()

    async def close(self) -> None:
        await self.stop()
        self._scratch.close()
        self.pauses.close()

    async def dismiss(self, role: str) -> None:
        if host := self._roles.pop(role, None):
            await self.hosts.kill(host)

    def require_room(self) -> None:
        machine.require_room(self._scratch.path)

    def connection(self, host: Host, client: Client | None = None) -> m.Connection:
        """For a host to reach this client's namespace, or else the lab's own."""
        assert self._server
        namespace = (client or self.skipper.client).namespace
        return m.Connection(self._server.address, namespace, host.identity)

    async def _answer(self, host: Host, request: m.FromCode) -> m.JudgeReply:
        if isinstance(request, m.StartServer):
            return m.JudgeReply(True, await self.test_servers.start())
        if isinstance(request, m.StopServer):
            await self.test_servers.stop(request.address)
            return m.JudgeReply()
        return await self.skipper.world.answer(host.identity, request)

    async def load(
        self, role: str, code: Answer, elsewhere: bool = False
    ) -> tuple[Host, list[str | None]]:
        """The host with this role, with the code imported afresh, and the code's workflow types.

        One that is `elsewhere` has another hash seed, time zone, locale and environment.
        """
        if code is self.answer and self.unloadable:
            raise self.unloadable
        fork_server = self._fork_servers.replays if elsewhere else self._fork_servers.workers
        host = self._roles.get(role)
        if host not in self.hosts.live or self._origins[role] is not fork_server:
            await self.dismiss(role)
            host, self._origins[role] = await self.hosts.start(fork_server), fork_server
        self._roles[role], path = host, str(code.path)
        self.files[path] = code.source
        host.files.add(path)
        load = m.Load(m.Code(path, code.source), self._services, str(self.folder), self.environment)
        try:
            return host, await self.hosts.ask(host, load)
        except Failed as failure:
            if code is self.answer:
                self.unloadable = failure
            raise

    async def replay(
        self, histories: list[History], code: Answer, any_ids: bool = False
    ) -> list[Outcome]:
        """Replay under another hash seed than the workers have.

        The host is not shown the values that it has to produce, so its word is never taken.
        """
        host, _ = await self.load("replayer", code, elsewhere=True)
        sent = histories if self.converter else map(without_values, histories)
        replies = await self.hosts.ask(host, m.Replay([*map(pack, sent)], any_ids, self.converter))
        try:
            pairs = list(zip(replies, histories, strict=True))
            return [with_evidence(self._compare(reply, it), it) for reply, it in pairs]
        except (ValueError, DecodeError) as error:
            raise await self.hosts.garbled(host, repr(error), error) from None

    def _compare(self, reply: m.Replayed, history: History) -> Outcome:
        if reply.finding:
            return Outcome(reply.verdict, reply.event_id, reply.finding.finding)
        recorded, issued = recorded_commands(history), [it.unpack() for it in reply.issued]
        outcome = find_unissued(recorded, issued)
        if self.converter:
            recorded = [it.unpack() for it in reply.decoded]
        return outcome if outcome.finding else find_drift(recorded, issued)

    def function(
        self, name: str, arguments: list[m.Argument], driver: str | None
    ) -> m.CallFunction:
        code = self.grader_file(driver) if driver else None
        return m.CallFunction(
            name, arguments, m.Code(str(code.path), code.source) if code else None
        )

    def grader_file(self, name: str) -> Answer:
        code = Answer.read(self.spec.grader.parent / name)
        if code.problem:
            raise FileNotFoundError(code.path)
        return code
