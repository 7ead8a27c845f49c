"""Read printed stacks, and tell someone's own files from libraries'."""

import re
import sysconfig
from collections.abc import Callable

from durable_labs.model.finding import Place

_LIBRARY = re.compile(r"[/\\]((site|dist)-packages|asyncio|temporalio|durable_labs)[/\\]|^<")


def places_in(stack: str) -> list[Place]:
    """The frames of a printed Python stack, in the order printed."""
    return [Place(file, int(line)) for file, line in re.findall(r'File "(.+?)", line (\d+)', stack)]


def is_project_file(file: str) -> bool:
    """False for Python's files, its packages' and the kit's, on this machine or another."""
    return not (_LIBRARY.search(file) or file.startswith(sysconfig.get_path("stdlib")))


def first_place(places: list[Place], is_own: Callable[[str], bool]) -> Place | None:
    return next((place for place in places if is_own(place.file)), None)
