"""A learner's code: importing it from text, and finding its lines in a stack."""

import gc
import importlib
import re
import sys
import traceback
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.abc import InspectLoader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import AsyncGeneratorType, CodeType, CoroutineType, FrameType, GeneratorType, ModuleType

from temporalio.api.failure.v1 import Failure
from temporalio.worker import WorkflowInboundInterceptor, WorkflowOutboundInterceptor

from durable_labs.history.values import chain
from durable_labs.model.finding import Place
from durable_labs.model.frames import first_place, places_in

_AWAITABLES: dict[type, tuple[str, str]] = {
    CoroutineType: ("cr_frame", "cr_await"),
    AsyncGeneratorType: ("ag_frame", "ag_await"),
    GeneratorType: ("gi_frame", "gi_yieldfrom"),
}

_INTERCEPTORS = (WorkflowInboundInterceptor, WorkflowOutboundInterceptor)
_INTERCEPTED = {name for kind in _INTERCEPTORS for name in vars(kind)}

own_files: set[str] = set()
"""The files whose lines a finding may point at."""


class _Importer(MetaPathFinder, InspectLoader):
    """Serves compiled modules from memory, for the sandbox imports them again for every run."""

    def __init__(self) -> None:
        self.modules: dict[str, tuple[str, CodeType]] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.modules:
            return None
        spec = ModuleSpec(name, self, origin=self.get_code(name).co_filename)
        spec.has_location = True
        if Path(self.get_code(name).co_filename).name == "__init__.py":
            spec.submodule_search_locations = [str(Path(self.get_code(name).co_filename).parent)]
        return spec

    def get_source(self, name: str) -> str:
        return self.modules[name][0]

    def get_code(self, name: str) -> CodeType:
        return self.modules[name][1]


_importer = _Importer()


def serve(name: str, path: str, source: str) -> None:
    """From now on, importing `name` runs this text, as if it were the file at `path`."""
    if _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)
    _importer.modules[name] = (source, _compiled(source, path))


def import_source(path: str, source: str) -> ModuleType:
    """Import this text afresh, as if it were the file at `path`."""
    name = re.split(r"\W", Path(path).name)[0]  # The sandbox imports it by name.
    serve(name, path, source)
    sys.modules.pop(name, None)
    return importlib.import_module(name)


@cache
def _compiled(source: str, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


def is_own(file: str) -> bool:
    return file in own_files


def first_own(frames: Iterable[tuple[FrameType, int]]) -> Place | None:
    for frame, line in frames:
        if frame.f_code.co_filename in own_files:
            return Place(frame.f_code.co_filename, line)
    return None


def here() -> Place | None:
    """The learner's line that is running now."""
    # Not traceback.walk_stack, which works out the line of every frame that it passes.
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code.co_filename not in own_files:
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno) if frame else None


def own_frames() -> list[FrameType]:
    """The learner's frames that are running now, innermost first. Interceptors are left out."""
    frames, frame = [], sys._getframe().f_back
    while frame:
        if frame.f_code.co_filename in own_files and not _is_interceptor(frame):
            frames.append(frame)
        frame = frame.f_back
    return frames


def _is_interceptor(frame: FrameType) -> bool:
    name = frame.f_code.co_name
    return name in _INTERCEPTED and isinstance(frame.f_locals.get("self"), _INTERCEPTORS)


def place_of(frame: FrameType) -> Place:
    return Place(frame.f_code.co_filename, frame.f_lineno)


def raised_at(error: BaseException) -> Place | None:
    """The learner's last line on the way to this error, or to its cause."""
    place = first_own(reversed(list(traceback.walk_tb(error.__traceback__))))
    return place or (raised_at(error.__cause__) if error.__cause__ else None)


def failed_at(failure: Failure) -> Place | None:
    """The same, for an error as the SDK records it."""
    places = [place for link in chain(failure) for place in places_in(link.stack_trace)[::-1]]
    return first_place(places, is_own)


def failed_import(error: BaseException) -> tuple[str, Place] | None:
    """The library that raised this while it was imported, and the line that imports it."""
    place = None
    for frame, line in traceback.walk_tb(error.__traceback__):
        if is_own(frame.f_code.co_filename):
            place = Place(frame.f_code.co_filename, line)
        elif place and frame.f_code.co_name == "<module>" and not isinstance(error, ImportError):
            return frame.f_globals["__name__"], place
    return None


def awaiting_frames(awaitable: object) -> list[FrameType]:
    """The frames of a chain of awaits, outermost first."""
    frames = []
    while awaitable is not None:
        if kind := _AWAITABLES.get(type(awaitable)):
            frames.append(getattr(awaitable, kind[0]))
            awaitable = getattr(awaitable, kind[1])
        else:  # `async for` and `__await__` wrap what they wait on, and give no way to it.
            inside = gc.get_referents(awaitable)
            awaitable = next((it for it in inside if type(it) in _AWAITABLES), None)
    return list(filter(None, frames))


def suspended_at(coroutine: object) -> Place | None:
    """The learner's innermost line in a chain of awaits."""
    return first_own((frame, frame.f_lineno) for frame in reversed(awaiting_frames(coroutine)))


def defined_at(function: object) -> Place | None:
    code = getattr(function, "__code__", None)
    return Place(code.co_filename, code.co_firstlineno) if code else None
