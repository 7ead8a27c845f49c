"""The files that a confined host sees: the system's programs, Python and the engine, read-only."""

import sys
from pathlib import Path

import durable_labs
from durable_labs.binary import server_binary

_SETTINGS = ("ld.so.cache", "hosts", "nsswitch.conf", "localtime", "ssl/certs", "alternatives")


def bubblewrap_arguments(course: Path, scratch: Path) -> list[str]:
    engine = Path(durable_labs.__file__).parent
    prefixes = {Path(it) for it in ("/", "/usr", sys.base_prefix, sys.prefix)}
    # Not all of sys.path: an editable install puts the whole checkout there.
    wanted = {engine, *(Path(it) for it in sys.path if it.endswith("-packages"))}
    wanted |= {it / name for it in prefixes for name in ("bin", "lib", "lib64", "pyvenv.cfg")}
    wanted.add(Path(server_binary()))  # A learner's own tests start servers.
    wanted |= {Path("/usr/share/zoneinfo"), *(Path("/etc", name) for name in _SETTINGS)}
    shown = sorted(it for it in wanted if it.exists() and wanted.isdisjoint(it.parents))

    installed = "lib*/python*/*-packages/durable_labs/_course"
    courses = {course, engine / "_course", *(c for it in prefixes for c in it.glob(installed))}
    hidden = {
        path / real.relative_to(path.resolve())
        for real in {it.resolve() for it in courses if it.is_dir()}
        for path in shown
        if real.is_relative_to(path.resolve())
    }

    arguments: list[str | Path] = ["--proc", "/proc", "--dir", "/dev"]
    for device in ("/dev/null", "/dev/random", "/dev/urandom"):
        arguments += ["--dev-bind", device, device]
    for folder in ("/tmp", "/dev/shm"):
        arguments += ["--bind", scratch / "tmp", folder]
    for path, option in [(scratch, "--bind"), *((path, "--ro-bind") for path in shown)]:
        # The folders that bubblewrap makes on its way to a mount are closed to other users.
        arguments += ["--dir", path.parent, option, path, path]
    for path in hidden:
        arguments += ["--tmpfs", path, "--remount-ro", path]
    return [*map(str, arguments), "--remount-ro", "/proc", "--remount-ro", "/"]
