"""Children that work side by side, and are heard in turn."""

import selectors
from typing import Any, Generic, Self, TypeVar

from durable_labs.processes.child import Child

T = TypeVar("T")


class Pool(Generic[T]):
    """Each child is known by what it was added with. Leaving the block ends them all."""

    def __init__(self) -> None:
        self.children: dict[T, Child] = {}
        self._selector = selectors.PollSelector()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for key in list(self.children):
            self.remove(key)

    def add(self, key: T, child: Child) -> None:
        self.children[key] = child
        self._selector.register(child.link.socket, selectors.EVENT_READ, key)

    def remove(self, key: T) -> None:
        child = self.children.pop(key)
        self._selector.unregister(child.link.socket)
        child.end()

    def receive(self, timeout: float | None = None) -> list[tuple[T, list[Any]]]:
        """Wait for messages. A child that has ended is named with none, and is removed."""
        heard = []
        for event, _ in self._selector.select(timeout):
            link = self.children[event.data].link
            heard.append((event.data, link.read()))
            if link.is_closed:
                self.remove(event.data)
        return heard
