"""Set a container up around the judge that calls this. It all ends when that judge does."""

import json
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil

from durable_labs.confinement import linux
from durable_labs.confinement.limit_monitor import LimitMonitor
from durable_labs.confinement.policy import NAMESPACES, HostSettings, Limits, Policy
from durable_labs.confinement.view import bubblewrap_arguments
from durable_labs.errors import KitError
from durable_labs.processes.fork_server import ForkServer
from durable_labs.processes.link import Link
from durable_labs.protocol.fork_servers import ForkServers

_NOBODY = 65534
_SPARE_USERS = range(60578, 61184)
"""No Linux distribution hands these out."""
# A first process cannot be signalled from its own namespace. Ignoring SIGCHLD reaps the orphans.
_FIRST_PROCESS = ["env", "--ignore-signal=CHLD", "cat"]


class ConfinedForkServer(ForkServer):
    """A fork server for one container alone."""

    trusted = False

    def __init__(self, shared: ForkServer, settings: HostSettings, namespaces: list[int]) -> None:
        self._shared, self._settings, self._namespaces = shared, settings, namespaces
        self.runs_as_another_user = settings.user is not None
        self._socket = self._start()

    def _start(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        link = Link(ours)
        link.send(self._settings)
        with theirs:
            self._shared.send([theirs.fileno(), *self._namespaces])
        try:
            problem = link.receive()
        except EOFError:
            problem = "its fork server died"
        if problem:
            raise KitError(f"A host could not be confined: {problem}.")
        return ours


class Container:
    fork_servers: ForkServers
    monitor: LimitMonitor | None = None

    def __init__(
        self, policy: Policy, shared: ForkServers, course: Path, scratch: Path, root: bool
    ) -> None:
        limits, user, namespaces = policy.limits, None, []
        if policy.isolation == "container":
            user = _NOBODY if root else None
            first = self._build(limits, course, scratch)
            namespaces = [os.open(f"/proc/{first}/ns/{it}", os.O_RDONLY) for it in NAMESPACES]
            network, processes = _namespace(first, "net"), _namespace(first, "pid")
            self.monitor = LimitMonitor(
                limits,
                counts=lambda pid: _namespace(pid, "net") == network,  # The server too.
                stops=lambda pid: _namespace(pid, "pid") == processes and pid != first,
                disk=scratch,
            )
        elif policy.isolation == "account":
            taken = {it.info["uids"].real for it in psutil.process_iter(["uids"])}
            spare = [it for it in _SPARE_USERS if it not in taken]
            user = spare[os.getpid() % len(spare)]

            def owned(pid: int) -> bool:
                return psutil.Process(pid).uids().real == user

            self.monitor = LimitMonitor(limits, counts=owned, stops=owned)
        settings = HostSettings(user, limits)
        self.fork_servers = ForkServers(
            *(ConfinedForkServer(it, settings, namespaces) for it in shared)
        )

    def _build(self, limits: Limits, course: Path, scratch: Path) -> int:
        """Gives its first process. The judge shares its network and scratch folder, and no more."""
        linux.unshare(linux.NEW_MOUNTS | linux.NEW_NETWORK)
        linux.mount_scratch(scratch, 2 * limits.disk, 2 * limits.files)
        tempfile.tempdir = str(scratch)
        (scratch / "tmp").mkdir()
        (scratch / "tmp").chmod(0o1777)

        command = ["bwrap", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--as-pid-1"]
        command += ["--new-session", "--clearenv", "--cap-drop", "ALL"]
        command += [*bubblewrap_arguments(course, scratch), *_FIRST_PROCESS]
        ours, theirs = socket.socketpair()
        ours.sendall(b"\n")
        self._keeps_it_open = ours
        reading, writing = os.pipe()
        command[1:1] = ["--info-fd", str(writing)]
        with theirs:
            end = theirs.fileno()
            self._bubblewrap = subprocess.Popen(
                command,
                stdin=end,
                stdout=end,
                stderr=subprocess.PIPE,
                pass_fds=[writing],
                umask=0o22,
            )
        os.close(writing)
        with os.fdopen(reading) as info:
            try:
                if ours.recv(1):  # The echo comes once the container is whole.
                    return int(json.load(info)["child-pid"])
            except ConnectionError:
                pass
        raise KitError(self._bubblewrap.communicate()[1].decode(errors="replace").strip())


def _namespace(pid: int, kind: str) -> int:
    try:
        return Path(f"/proc/{pid}/ns/{kind}").stat().st_ino
    except FileNotFoundError:  # Its first thread has ended, but others may run on.
        return Path(f"/proc/{psutil.Process(pid).threads()[-1].id}/ns/{kind}").stat().st_ino
