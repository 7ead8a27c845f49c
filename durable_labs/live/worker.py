"""The live worker's process: it runs a lab file until it is saved again or told to stop."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
from pathlib import Path
from typing import NoReturn

from durable_labs.course.answers import Answer
from durable_labs.errors import UsageError
from durable_labs.files import file_version, show_path
from durable_labs.live import QUEUE
from durable_labs.live.code import GRACE, worker_for
from durable_labs.live.connection import connected
from durable_labs.live.logs import CORE, show_logs
from durable_labs.live.terminal import note

_LAST_RESORT = GRACE.total_seconds() + 3
_POLL_SECONDS = 0.1


class LiveWorker:
    """One process throughout, so that `kill -9` is a real crash and leaves nothing behind."""

    def __init__(self, answer: Answer, address: str, debug: bool) -> None:
        self._answer, self._address, self._debug = answer, address, debug
        self._folder = Path.cwd()
        self._told_to_stop = threading.Event()
        self._drained = threading.Event()
        self._drain = asyncio.Event()

    async def run(self) -> None:
        show_logs()
        async with connected(self._address, CORE) as client:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self._on_signal)
            # On a thread, for code that never yields must not block a reload or a stop.
            loop = asyncio.get_running_loop()
            threading.Thread(target=self._supervise, args=[loop], daemon=True).start()
            try:
                worker = worker_for(self._answer, client, QUEUE, self._debug)
            except UsageError as error:
                if self._debug:
                    raise
                note(str(error), "Waiting for you to save it again.")
            else:
                async with worker:
                    note(
                        f"Worker {os.getpid()} runs {show_path(self._answer.path)} "
                        f"on task queue {QUEUE!r}.",
                        f"{'Breakpoints are on' if self._debug else 'Saving the file reloads it'}. "
                        f"Ctrl-C stops it, and `kill -9 {os.getpid()}` crashes it.",
                    )
                    await self._drain.wait()
            self._drained.set()
            await asyncio.Future()  # The supervisor ends the process.

    def _on_signal(self, number: int, _: object) -> None:
        if self._told_to_stop.is_set():
            os._exit(128 + number)
        self._told_to_stop.set()

    def _supervise(self, loop: asyncio.AbstractEventLoop) -> NoReturn:
        if self._debug:  # A reload would end the debugger's session.
            self._told_to_stop.wait()
        else:
            self._wait_for_a_save()
        stopping = self._told_to_stop.is_set()
        note(
            f"{'Stopping' if stopping else 'Reloading'}. "
            f"Activities under way have {GRACE.seconds} seconds to finish."
        )
        loop.call_soon_threadsafe(self._drain.set)
        self._drained.wait(_LAST_RESORT)
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        if self._told_to_stop.is_set():
            os._exit(0)
        os.chdir(self._folder)
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])

    def _wait_for_a_save(self) -> None:
        """Or for a stop. A save that changes nothing does not count."""
        path, seen = self._answer.path, None
        while not self._told_to_stop.wait(_POLL_SECONDS):
            version = file_version(path)
            if version and version != seen and Answer.read(path) != self._answer:
                return
            seen = version
