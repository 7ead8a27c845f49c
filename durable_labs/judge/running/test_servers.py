"""The servers that a learner's own tests run on. The judge owns them, to see what really ran."""

from durable_labs.history.steps import History
from durable_labs.judge.running.server import Server
from durable_labs.judge.timing.run_tracker import RunTracker

_MOST = 8


class TestServers:
    def __init__(self) -> None:
        self._live: dict[str, Server] = {}
        self._runs: list[History] = []

    async def start(self) -> str:
        if len(self._live) >= _MOST:  # Tests that never shut theirs down must not fill the machine.
            await self.stop(next(iter(self._live)))
        server = await Server.start()
        self._live[server.address] = server
        return server.address

    async def stop(self, address: str) -> None:
        if server := self._live.pop(address, None):
            try:
                tracker = RunTracker(
                    await server.connect("default"), set(), lambda: None, lambda _: None
                )
                await tracker.refresh()
                self._runs += tracker.runs.values()
            finally:
                server.close()

    async def take_runs(self) -> list[History]:
        """Stop them all, and give the runs that have not been given before."""
        for address in list(self._live):
            await self.stop(address)
        runs, self._runs = self._runs, []
        return runs

    def close(self) -> None:
        while self._live:
            self._live.popitem()[1].close()
