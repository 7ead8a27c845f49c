"""The worker that runs a lab's workflows and activities, as a check controls it."""

import difflib
import signal
from dataclasses import replace
from typing import Any, TypeVar

from temporalio.client import Client

from durable_labs.judge.failure import Definition, Failed
from durable_labs.judge.running.hosts import Host
from durable_labs.judge.running.lab_processes import LabProcesses
from durable_labs.model.causes import explain
from durable_labs.protocol import messages as m
from durable_labs.protocol.relay import RELAY

T = TypeVar("T")

TASK_QUEUE = "labs"


class Worker:
    """The lab's worker, which starts by itself when it is first needed."""

    def __init__(self, processes: LabProcesses, restarts: bool, split: bool = False) -> None:
        self._processes = processes
        self._restarts = restarts
        self._split = split
        """Whether activities run in a host of their own, which `pause_workflows` leaves up."""
        self._activity_host: Host | None = None
        self._starts = 0
        self._added: dict[str, tuple[Host, m.WorkerInfo]] = {}
        self.code = processes.answer
        self.host: Host | None = None
        self._types: list[str | None] | None = None

    @property
    def hosts(self) -> list[Host]:
        """Those that run workflows: its own, and any that were added."""
        return [*filter(None, [self.host]), *(host for host, _ in self._added.values())]

    async def start(self) -> None:
        """Each start is on another machine than the one before, as far as the code can tell."""
        processes, elsewhere = self._processes, self._next_is_elsewhere()
        if self._split and not self._activity_host:
            self._activity_host, _ = await processes.load("activities", self.code, elsewhere)
            await self._poll(self._activity_host, "activities")
        self.host, self._types = await processes.load("worker", self.code, elsewhere)
        await self._poll(self.host, "workflows" if self._split else "both")
        processes.skipper.workers.queues.add(TASK_QUEUE)
        processes.skipper.workers.workflows_paused = False

    def _next_is_elsewhere(self) -> bool:
        """Count a start. Every second one is on the other machine."""
        self._starts += 1
        return self._starts % 2 == 0

    async def _run_function(self, host: Host, request: m.ToHost[T], name: str) -> T:
        """Ask a host to run the function of this name, which is blamed if that fails."""
        try:
            return await self._processes.hosts.ask(host, request)
        except Failed as failure:
            failure.at = Definition(name)
            raise

    async def _poll(self, host: Host, tasks: m.Tasks) -> None:
        processes = self._processes
        # This server never times out a sticky queue, so a worker that will die keeps no cache.
        connection, cached = processes.connection(host), not self._restarts
        request = m.StartWorker(connection, TASK_QUEUE, cached, processes.converter, tasks)
        await processes.hosts.ask(host, request)

    async def pause_workflows(self) -> None:
        """Take no workflow task until the next `start`. Activities go on."""
        if not self._split:
            raise RuntimeError("A check that uses `lab.one_task()` needs @check(races=True).")
        await self.ensure()
        await self._processes.skipper.settle()
        self._processes.skipper.workers.workflows_paused = True
        await self._end(self.host)
        self.host = None

    async def serve(self, name: str) -> list[m.WorkerInfo]:
        """In its place, run the lab's `name(client)`, which makes workers of its own.

        Gives those workers. The process ends when the function does.
        """
        processes = self._processes
        self.host, self._types = await processes.load("main", self.code, self._next_is_elsewhere())
        request = m.RunMain(name, processes.connection(self.host), not self._restarts)
        infos = await self._run_function(self.host, request, name)
        polling, known = [worker for worker in infos if worker.polling], processes.skipper.workers
        for queue in {worker.queue for worker in polling}:
            workers = [worker for worker in polling if worker.queue == queue]
            known.queues.add(queue)
            known.slots[queue, "activity"] = sum(worker.slots for worker in workers)
            known.slots[queue, "workflow"] = sum(bool(worker.workflows) for worker in workers)
        return infos

    async def add(
        self,
        label: str,
        name: str,
        *args: Any,
        driver: str | None = None,
        client: Client | None = None,
    ) -> m.WorkerInfo:
        """Run the Worker that `name(client, *args)` returns, in a process beside any others.

        The function is the lab's or a driver's, and its client is in the namespace of `client`.
        After this, the lab's usual worker no longer starts by itself.
        """
        processes = self._processes
        host, types = await processes.load(f"added {label}", self.code, self._next_is_elsewhere())
        call = processes.function(name, [*map(m.Argument, args)], driver)
        request = m.RunWorker(call, processes.connection(host, client), not self._restarts)
        info = await self._run_function(host, request, name)
        self._added[label] = host, info
        self._types = [*(self._types or types), *info.workflows]
        processes.skipper.workers.queues.add(info.queue)
        processes.skipper.workers.serves_nexus |= info.serves_nexus
        return info

    async def remove(self, label: str) -> None:
        """Kill a worker that was added, once all is still."""
        self._require_restarts()
        await self._processes.skipper.settle()
        host, _ = self._added.pop(label)
        await self._end(host)
        workers, left = self._processes.skipper.workers, [it for _, it in self._added.values()]
        workers.queues = {it.queue for it in left} | ({TASK_QUEUE} if self.host else set())
        workers.serves_nexus = any(it.serves_nexus for it in left)

    async def terminate(self, queue: str, seconds: float) -> bool:
        """Send SIGTERM to what `serve` started, and say whether it is still there `seconds` later.

        The seconds pass on its event loop alone, from when this queue's worker begins to shut down.
        If that never begins, the check fails as `stalled`.
        """
        assert self.host
        self._require_restarts()
        await self._processes.skipper.settle()
        self.host.process.send_signal(signal.SIGTERM)
        return await self._survives(m.SkipShutdown(queue, seconds))

    async def exited(self) -> None:
        """After `terminate`, wait for the process to end. If it stays, it fails as `stalled`."""
        while self.host and await self._survives(m.NeverAnswer()):
            pass

    async def _survives(self, request: m.ToHost[None]) -> bool:
        assert self.host
        try:
            await self._processes.hosts.ask(self.host, request)
        except Failed as failure:
            if failure.finding.code != "exited":
                raise
            await self._kill()
        return self.host is not None

    async def stop(self) -> None:
        """Kill it with SIGKILL, once all is still, and leave it down."""
        self._require_restarts()
        if self.host:
            await self._processes.skipper.settle()
            await self._kill()

    async def kill(self) -> None:
        """Kill it at once. `stop` would wait for ever on a local activity that is held."""
        self._require_restarts()
        await self._kill()

    async def _kill(self) -> None:
        self._processes.skipper.workers.queues.clear()
        await self._end(self.host)
        await self._end(self._activity_host)
        self.host = self._activity_host = None
        await self._processes.skipper.settle()

    async def _end(self, host: Host | None) -> None:
        if host:
            skipper = self._processes.skipper
            skipper.workers.dead[host.identity] = await skipper.read_clock()
            await self._processes.hosts.kill(host)

    def _require_restarts(self) -> None:
        if not self._restarts:
            raise RuntimeError("A check that stops its worker needs @check(restarts=True).")

    async def crash(self) -> None:
        """Kill it, and start another with the same code."""
        await self.stop()
        await self.start()

    async def deploy(self, file: str | None = None, *, broken: bool = False) -> None:
        """Replace it with one that runs a file beside the grader or, with none, the answer.

        Workflow tasks that fail on a `broken` worker do not fail the check.
        """
        await self.stop()
        self.code = self._processes.grader_file(file) if file else self._processes.answer
        await self.start()
        if broken and self.host:
            self._processes.skipper.workers.broken.add(self.host.identity)
        else:
            await self._require_recovery()

    async def _require_recovery(self) -> None:
        """Replay the wedged runs: a worker with no cache does not say that they still differ."""
        processes = self._processes
        wedged = [h for h in processes.skipper.runs.values() if h.open and h.task_failure]
        for outcome in await processes.replay(wedged, self.code) if wedged else ():
            if outcome.verdict == "nondeterministic" and outcome.finding:
                message = f"Replaying the wedged run:\n{outcome.finding.message}"
                raise Failed(replace(outcome.finding, message=message))

    async def ensure(self) -> None:
        if self._types is None:
            await self.start()

    async def require(self, workflow_type: str) -> None:
        await self.ensure()
        if self._types is None or {workflow_type, None} & {*self._types, RELAY}:
            return
        names = [name for name in self._types if name]
        close = difflib.get_close_matches(workflow_type, names, n=1, cutoff=0.3)
        found = f" It has `{close[0]}`." if close else ""
        happened = f"The file has no workflow of type `{workflow_type}`.{found}"
        blamed = Definition(close[0] if close else workflow_type)
        raise Failed(explain("missing-workflow", happened), blamed)
