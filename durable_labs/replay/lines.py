"""Note the lines of a project's code that run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from durable_labs.model.finding import Place


class Lines:
    def __init__(self) -> None:
        self._run: set[tuple[str, int]] = set()
        self._taken: set[tuple[str, int]] = set()

    @contextmanager
    def noting(self, is_wanted: Callable[[str], bool]) -> Iterator[None]:
        def on_call(frame: FrameType, event: str, argument: object) -> Any:
            return on_line if is_wanted(frame.f_code.co_filename) else None

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            if event == "line":
                self._run.add((frame.f_code.co_filename, frame.f_lineno))
            return on_line

        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(None)

    def take_new(self) -> list[Place]:
        new, self._run = self._run - self._taken, set()
        self._taken |= new
        return [Place(*line) for line in new]
