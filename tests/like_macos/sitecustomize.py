"""With this folder on PYTHONPATH, a Python on Linux lacks what one on macOS lacks.

It shows that the kit needs none of that. It cannot show what macOS's own libraries and kernel do.
"""

import os
import select
import socket
import sys
import sysconfig
from collections import namedtuple

_LINUX_ONLY = {
    os: "sched_getaffinity sched_setaffinity sched_setscheduler sched_param SCHED_BATCH pidfd_open "
    "memfd_create eventfd pipe2 O_PATH O_TMPFILE waitid splice copy_file_range fdatasync "
    "posix_fallocate getrandom unshare setns",
    select: "epoll",
    socket: "SO_BINDTODEVICE SO_PEERCRED SO_PASSCRED SOCK_CLOEXEC SOCK_NONBLOCK MSG_CMSG_CLOEXEC",
}
Memory = namedtuple("Memory", "rss vms")


def remove_linux_calls():
    for module, names in _LINUX_ONLY.items():
        for name in names.split():
            vars(module).pop(name, None)
    import selectors

    selectors.DefaultSelector = selectors.PollSelector


def shrink_socket_buffers():
    pair = socket.socketpair

    def small_pair(*arguments):
        ends = pair(*arguments)
        for end in ends:
            end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)  # Linux doubles it.
        return ends

    socket.socketpair = small_pair


def limit_psutil():
    import psutil

    process = psutil._psplatform.Process
    status, memory_info = process.status, process.memory_info

    def unless_zombie(method):
        def call(self):
            if status(self) == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(self.pid)
            return method(self)

        return call

    def denied(self):
        raise psutil.AccessDenied(self.pid)

    process.status = lambda self: "zombie" if status(self) == "zombie" else "running"
    process.memory_info = unless_zombie(lambda self: Memory(*memory_info(self)[:2]))
    process.cpu_times = unless_zombie(process.cpu_times)
    process.num_threads = unless_zombie(process.num_threads)
    process.threads = process.memory_full_info = denied
    del psutil.Process.cpu_affinity
    psutil.PROCFS_PATH = "/./proc"  # By this name it still finds what the next step hides.


def hide_proc(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith("/proc"):
        raise FileNotFoundError(arguments[0])


def note_fork():
    sys.is_forked = True  # _scproxy reads it.


sysconfig.get_config_vars()  # It finds its data by the platform's name.
remove_linux_calls()
shrink_socket_buffers()
limit_psutil()
sys.addaudithook(hide_proc)
os.register_at_fork(after_in_child=note_fork)
sys.platform = "darwin"
