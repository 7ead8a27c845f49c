"""Notice when this process has stood still: a closed lid, Ctrl-Z, or a paused virtual machine."""

import threading
import time

_TICK, _GAP = 0.2, 1.5


class Pauses:
    """A count of pauses. A thread looks at the clocks, and a gap between two looks is a pause."""

    def __init__(self) -> None:
        self._count = 0
        self._last = _clocks()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._tick, daemon=True)
        self._thread.start()

    def count(self) -> int:
        with self._lock:
            before, self._last = self._last, _clocks()
            if any(abs(now - then) > _GAP for now, then in zip(self._last, before, strict=True)):
                self._count += 1
            return self._count

    def close(self) -> None:
        self._closed.set()
        self._thread.join()

    def _tick(self) -> None:
        while not self._closed.wait(_TICK):
            self.count()


def _clocks() -> tuple[float, float]:
    """The monotonic clock stops while a laptop sleeps. The server's follows the other."""
    return time.monotonic(), time.time()
