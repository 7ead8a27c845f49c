"""The processes behind one lab's checks, reused for as long as scenarios end cleanly."""

import base64
import secrets
from pathlib import Path
from typing import Any

from temporalio.api.history.v1 import History as Events

from durable_labs import machine
from durable_labs.course import LabSpec
from durable_labs.course.answers import Answer
from durable_labs.finding import Finding
from durable_labs.history.commands import from_wire, recorded_commands, without_values
from durable_labs.history.compare import Outcome, find_drift, find_unissued
from durable_labs.history.evidence import with_evidence
from durable_labs.history.steps import History
from durable_labs.host.nursery import Nurseries, Nursery
from durable_labs.judge.budget import Budget
from durable_labs.judge.failure import Failed
from durable_labs.judge.hosts import Host, Hosts
from durable_labs.judge.scene import Scene
from durable_labs.judge.server import Server
from durable_labs.judge.test_servers import TestServers
from durable_labs.processes.keeper import ScratchFolder
from durable_labs.processes.pauses import Pauses

_REUSE_RUNS = 100
_REUSE_SECONDS = 365 * 86400


class Bench:
    scene: Scene
    folder: Path
    environment: dict[str, str | None]
    converter: dict[str, Any] | None
    """The call that makes the data converter for workers and replays."""

    def __init__(self, spec: LabSpec, answer: Answer, nurseries: Nurseries) -> None:
        self.spec = spec
        self.answer = answer
        self.nurseries = nurseries
        self.hosts = Hosts()
        self.files = {str(answer.path): answer.source}
        """The text of each file that has been loaded."""
        self.unloadable = Failed(answer.problem) if answer.problem else None
        """Why the answer cannot be imported, which no other check needs to find out again."""
        self._roles: dict[str, Host] = {}
        self._server: Server | None = None
        self.test_servers = TestServers()
        self._earlier: set[str] = set()
        self._scenes = 0
        self._began = 0.0
        self._scratch = ScratchFolder()
        self.pauses = Pauses()
        self._pauses_at_start = 0

    async def begin(self, budget: Budget) -> None:
        """A new scenario, in a namespace and a folder of its own."""
        self._scenes += 1
        if self.pauses.count() != self._pauses_at_start:
            await self.stop()  # Their connections may have timed out.
            self._pauses_at_start = self.pauses.count()
        self.folder = self._scratch.path / secrets.token_hex(4)  # Its name gives nothing away.
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.nurseries.workers.foreign:
            self.folder.parent.chmod(0o755)
            self.folder.chmod(0o1777)
        self.environment = {"TMPDIR": str(self.folder)}
        self.converter = None
        self.hosts.begin(budget)
        fresh = self._server is None
        self._server = self._server or await Server.start()
        client = await self._server.connect(f"labs-{self._scenes}")
        self.scene = Scene(client, self.hosts, self._earlier)
        self.test_servers = TestServers()
        self.hosts.handler = self._answer
        now = await self.scene.read_clock()
        self._began = now if fresh else self._began

    async def _answer(self, host: Host, method: str, request: dict[str, Any]) -> dict[str, Any]:
        if method == "start_server":
            return {"result": await self.test_servers.start()}
        if method == "stop_server":
            await self.test_servers.stop(request["address"])
            return {}
        return await self.scene.world.handle(host, method, request)

    def require_room(self) -> None:
        machine.require_room(self._scratch.path)

    async def end(self) -> None:
        """End a scenario that passed. Its processes are kept, unless it left a task or a lock."""
        scene = self.scene
        self._earlier = self._earlier | scene.runs.keys()
        worn = len(self._earlier) > _REUSE_RUNS or scene.now() > self._began + _REUSE_SECONDS
        self.test_servers.close()
        if worn or not await scene.tidy_up():
            await self.stop(spare=self._roles.get("replayer"))
        await self.dismiss("service")  # Its workers and signal handlers cannot be undone.

    async def close(self) -> None:
        await self.stop()
        self._scratch.close()
        self.pauses.close()

    async def stop(self, spare: Host | None = None) -> None:
        self.test_servers.close()
        for host in [host for host in self.hosts.live if host is not spare]:
            await self.hosts.kill(host)
        if self._server:
            self._server.close()
        self._server, self._earlier = None, set()

    async def dismiss(self, role: str) -> None:
        if host := self._roles.pop(role, None):
            await self.hosts.kill(host)

    def connection(self, host: Host) -> dict[str, str]:
        """What a host passes to `Client.connect`."""
        assert self._server
        namespace = self.scene.client.namespace
        return {
            "target_host": self._server.address,
            "namespace": namespace,
            "identity": host.identity,
        }

    async def load(
        self, role: str, code: Answer, nursery: Nursery | None = None
    ) -> tuple[Host, list[str | None]]:
        """The host with this role, with the code imported afresh, and the code's workflow types."""
        if code is self.answer and self.unloadable:
            raise self.unloadable
        host = self._roles.get(role)
        if host not in self.hosts.live:
            host = self._roles[role] = await self.hosts.start(nursery or self.nurseries.workers)
        path = str(code.path)
        self.files[path] = code.source
        host.files.add(path)
        setting = {"folder": str(self.folder), "environment": self.environment}
        try:
            return host, await self.hosts.ask(host, "load", path=path, text=code.source, **setting)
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
        host, _ = await self.load("replayer", code, self.nurseries.replays)
        sent = histories if self.converter else map(without_values, histories)
        request = {"histories": list(map(packed, sent)), "converter": self.converter}
        replies = await self.hosts.ask(host, "replay", any_ids=any_ids, **request)
        return list(map(with_evidence, map(self._compare, replies, histories), histories))

    def _compare(self, reply: dict[str, Any], history: History) -> Outcome:
        if failure := reply["failure"]:
            finding = Finding.from_json(failure["finding"])
            return Outcome(failure["verdict"], failure["event_id"], finding)
        recorded, issued = recorded_commands(history), list(map(from_wire, reply["issued"]))
        outcome = find_unissued(recorded, issued)
        if self.converter and reply["recorded"]:
            recorded = list(map(from_wire, reply["recorded"]))
        return outcome if outcome.finding else find_drift(recorded, issued)

    def request(self, name: str, args: list[dict[str, Any]], driver: str | None) -> dict[str, Any]:
        """What a host needs to call a function."""
        code = self.grader_file(driver) if driver else None
        return {"name": name, "args": args, "driver": code and [str(code.path), code.source]}

    def grader_file(self, name: str) -> Answer:
        code = Answer.read(self.spec.grader.parent / name)
        if code.problem:
            raise FileNotFoundError(code.path)
        return code


def packed(history: History) -> dict[str, Any]:
    events = Events(events=history.events).SerializeToString()
    return {"id": history.workflow_id, "events": base64.b64encode(events).decode()}
