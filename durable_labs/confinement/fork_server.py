"""A fork server that never sees an answer. For each container it forks another, which is confined.

That one stays outside the container's process namespace, in which its children are born. So hosts
cannot signal it, and the IDs that it gives the judge are the judge's own.
"""

import contextlib
import os
import resource
import socket
from functools import partial
from pathlib import Path

import temporalio

from durable_labs.confinement import linux, seccomp
from durable_labs.confinement.policy import NAMESPACES, TRIAL, HostSettings
from durable_labs.host import main as hosts
from durable_labs.model.records import from_json
from durable_labs.processes import cores, start
from durable_labs.processes.fork_server import receive
from durable_labs.processes.link import Link


def main() -> None:
    if TRIAL not in os.environ:
        hosts.warm_up()
    requests = start.parent_socket()
    os.chdir("/")
    while request := receive(requests, 1 + len(NAMESPACES)):
        core, descriptors = request
        start.fork(partial(_serve_one_container, requests, core, descriptors))
        for descriptor in descriptors:
            os.close(descriptor)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _serve_one_container(requests: socket.socket, core: int, descriptors: list[int]) -> None:
    requests.close()
    cores.keep_to(core)
    judge = Link(socket.socket(fileno=descriptors[0]))
    try:
        os.setsid()
        _confine(from_json(judge.receive(), HostSettings), descriptors[1:])
    except (OSError, ValueError) as error:
        judge.send(str(error))
    else:
        judge.send(None)
        hosts.serve(judge.socket)


def _confine(settings: HostSettings, namespaces: list[int]) -> None:
    if not (namespaces or settings.user):
        return
    Path("/proc/self/oom_score_adj").write_text("1000")
    for namespace in namespaces:
        linux.join(namespace)
        os.close(namespace)
    if settings.user:  # The kernel does not count root's processes.
        os.setgroups([])
        os.setgid(settings.user)
        os.setuid(settings.user)
    if namespaces:
        # Its processes are now counted apart. With no user mapped, it can make no more namespaces.
        linux.unshare(linux.NEW_USERS)
    linux.drop_privileges()
    if namespaces:
        seccomp.filter_calls()

    # The limit monitor stops code at each limit. These hold between its looks.
    for kind, most in {
        resource.RLIMIT_DATA: 2 * settings.limits.memory,
        resource.RLIMIT_NPROC: settings.limits.threads + settings.limits.processes,
        resource.RLIMIT_FSIZE: 2 * settings.limits.disk,
        resource.RLIMIT_CPU: 2 * settings.limits.cpu,
        resource.RLIMIT_NOFILE: 512,
        resource.RLIMIT_CORE: 0,
    }.items():
        hard = resource.getrlimit(kind)[1]
        most = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(kind, (most, most))

    # Hosts import as they go, and a failure there would look like the learner's.
    for needed in (os.__file__, hosts.__file__, temporalio.__file__):
        Path(needed).open().close()


if __name__ == "__main__":
    main()
