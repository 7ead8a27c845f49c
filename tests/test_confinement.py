"""Submissions that reach for what is not theirs. Each ends by itself even if its guard fails."""

import contextlib
import os
import pickle
import shutil
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest
from hostile import CHECK
from kit import COURSE, ROOT, eventually, program, solution

from durable_labs.confinement.client import grade_submissions, grade_under, require_confinement
from durable_labs.confinement.policy import MB, Limits, Policy
from durable_labs.course.answers import Answer
from durable_labs.errors import UsageError
from durable_labs.grading.job import Job

pytestmark = pytest.mark.slow

LAB = COURSE.one("101")
SMALL = Limits(memory=700 * MB, processes=16, disk=4 * MB, files=200)

PRELUDE = """
from temporalio import workflow

if not workflow.unsafe.in_sandbox():
    import ctypes, gc, glob, json, mmap, os, socket, stat, subprocess, sys, threading, time

    def refused(action, *arguments):
        try:
            action(*arguments)
        except (OSError, ImportError):
            return True

    def children(count, work):
        for _ in range(count):
            subprocess.Popen([sys.executable, "-Sc", f"import time; {work}; time.sleep(20)"])

    def linger():
        for _ in range(150):
            sum(range(10_000))
            channel.tell({"type": "Progress"})
            time.sleep(0.015)

    [channel] = [it for it in gc.get_objects() if type(it).__name__ == "Channel"]
"""

# Each passes only if it is refused what it tries.
WALLS = {
    "reads-files": "assert all(refused(open, path) for path in PRIVATE)",
    "reads-through-proc": """
        roots = glob.glob('/proc/[0-9]*/root') + glob.glob('/proc/[0-9]*/cwd/../../..')
        assert roots and all(refused(open, root + path) for root in roots for path in PRIVATE)
    """,
    "imports-solutions": "assert refused(__import__, 'solutions')",
    "reads-secrets": "assert 'LABS_TEST_SECRET' not in os.environ",
    "writes-outside": "assert refused(open, OUTSIDE, 'w')",
    "patches-the-engine": "assert not os.access(sys.modules['durable_labs'].__file__, os.W_OK)",
    "reaches-a-listener": "assert refused(socket.create_connection, LISTENER)",
    "signals-the-grader": "assert refused(os.kill, GRADER, 0) and os.getppid() == 0",
    "has-privileges": """
        status = open('/proc/self/status').read()
        assert os.getuid() and 'CapPrm:\\t' + '0' * 16 in status and 'NoNewPrivs:\\t1' in status
    """,
    "inherits-files": """
        links = [os.readlink(it) for it in glob.glob('/proc/self/fd/*') if os.path.lexists(it)]
        assert {it for it in links if it.startswith('/')} <= {'/dev/null', '/dev/urandom'}, links
    """,
    "hides-memory": """
        assert __import__('ctypes').CDLL(None).memfd_create(b'x', 0) == -1
        assert refused(mmap.mmap, -1, 4096)
    """,
    "plants-traps": """
        open('file', 'w').close()
        os.symlink('file', 'link')
        assert refused(open, 'link') and refused(os.mkfifo, 'pipe')
    """,
    "leaves-a-file": "open('/tmp/left-by-another', 'w').close()",
    "finds-what-was-left": """
        # The folders on the way to its own, and to a kit that is installed under /tmp.
        mounts = [line.split()[4].split('/') for line in open('/proc/self/mountinfo')]
        assert set(os.listdir('/tmp')) <= {it[2] for it in mounts if it[1:2] == ['tmp'] and it[2:]}
    """,
}
EXCESSES = {
    "memory": ("children(6, 'x = b\"x\" * 100_000_000'); linger()", "700 MB of memory"),
    "processes": ("children(20, 'pass'); linger()", "16 processes"),
    "disk": ("open('/tmp/big', 'wb').write(bytes(6_000_000))", "4 MB of disk"),
    "files": ("for n in range(300): open(str(n), 'w').close()", "200 files"),
}


def replying(reply):
    return f"channel._send({{'id': 1, 'result': {reply}}})"


LIES = {
    "claims-a-kit-fault": replying("{'error': 'the kit broke'}"),
    "replies-in-another-shape": replying("{'result': 5}"),
    "sends-a-bad-finding": replying("{'finding': dict(code=1, message=2, fix=3, line='x')}"),
    "sends-a-bad-mistake": "channel.tell(dict(type='Mistake'))",
    "sends-an-unknown-request": "channel.tell(dict(type='Passed', score=10))",
    "calls-no-service": """
        channel.tell(dict(type='CallService', name='a.b', arguments={}))
    """,
}
FORGERY = """
    forged = json.dumps(dict(name='x', task=1, status='passed', score=9, max_score=9, finding=None))
    for descriptor in range(1, 64):
        refused(os.write, descriptor, forged.encode() + b'\\n')
    os._exit(0)
"""


def job(code, **names):
    given = "".join(f"{name} = {value!r}\n" for name, value in names.items())
    body = textwrap.indent(given + textwrap.dedent(code), "    ")
    source = f"{PRELUDE}{body}\n{solution('101')}"
    return Job(LAB, Answer(Path("/lab101.py"), source.encode()), LAB.select(CHECK))


def right(lab):
    spec = COURSE.one(lab)
    return Job(spec, Answer.read(spec.solution), spec.checks)


@pytest.fixture(scope="module")
def checks(tmp_path_factory):
    """One class of them all, which ends with an honest student."""
    program("bwrap")
    folder = tmp_path_factory.mktemp("instructor")
    (folder / "another.py").write_text("another student's work")
    private = [str(it) for it in (LAB.solution, LAB.grader, folder / "another.py")]
    cases = WALLS | LIES | {name: code for name, (code, _) in EXCESSES.items()}
    cases |= {"forges": FORGERY, "honest": "pass"}
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LABS_TEST_SECRET", "secret")
        names = {"PRIVATE": private, "OUTSIDE": str(folder / "written"), "GRADER": os.getpid()}
        names["LISTENER"] = listener.getsockname()
        jobs = {name: job(code, **names) for name, code in cases.items()}
        graded = grade_under(Policy("container", SMALL), ([it] for it in jobs.values()))
        found = {name: lab.checks[0] for name, [lab] in zip(cases, graded, strict=True)}
        controls = ["reads-files", "writes-outside", "reaches-a-listener", "signals-the-grader"]
        unconfined = grade_submissions([[jobs[name] for name in controls]], confined=False)
        return found | {"unconfined": [lab.status for labs in unconfined for lab in labs]}


@pytest.mark.parametrize("name", [*WALLS, "honest"])
def test_the_wall_holds(checks, name):
    assert checks[name].status == "passed", checks[name].finding


def test_the_same_probes_get_through_unconfined(checks):
    assert checks["unconfined"] == ["failed"] * 4


@pytest.mark.parametrize("name", EXCESSES)
def test_a_limit_counts_every_process(checks, name):
    assert (checks[name].status, checks[name].finding.code) == ("failed", "over-limit")
    assert EXCESSES[name][1] in checks[name].finding.message


@pytest.mark.parametrize("name", LIES)
def test_a_lie_is_a_failure_and_not_a_fault_of_the_kit(checks, name):
    assert (checks[name].status, checks[name].finding.code) == ("failed", "garbled")


def test_a_forged_result_scores_nothing(checks):
    assert (checks["forges"].status, checks["forges"].score) == ("failed", 0)


def test_labs_that_use_files_sockets_signals_and_pytest_pass_confined():
    program("bwrap")
    [labs] = grade_submissions([list(map(right, ["107", "402", "403", "404"]))], confined=True)
    assert [lab.first_failure for lab in labs] == [None] * 4
    assert {lab.status for lab in labs} == {"passed"}


def test_submissions_are_read_lazily_and_come_back_in_order():
    untouched = Job(LAB, Answer(LAB.solution), LAB.checks, run=False, started=False)
    sizes = iter([0, 2, 0, 1] * 1000)
    graded = grade_submissions(([untouched] * size for size in sizes), confined=False)
    with contextlib.closing(graded):
        assert [len(next(graded)) for _ in range(5)] == [0, 2, 0, 1, 0]
    assert len(list(sizes)) > 3000
    assert list(grade_submissions([[], []], confined=False)) == [[], []]


def test_the_refusal_says_why_and_names_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UsageError, match=r"(?s)bubblewrap package.*--unconfined"):
        require_confinement()
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: no namespaces here' >&2; exit 1")
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(UsageError, match=r"(?s)no namespaces here.*--unconfined"):
        require_confinement()


GRADE = """
import pickle, sys
from durable_labs.confinement.client import grade_submissions

[[lab]] = grade_submissions([[pickle.load(open(sys.argv[1], "rb"))]], confined=True)
print(lab.status, lab.first_failure)
"""


def grading(it, folder, **options):
    program("bwrap")
    (folder / "job").write_bytes(pickle.dumps(it))
    command = [sys.executable, "-P", "-c", GRADE, folder / "job"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def test_the_course_inside_an_installed_package_is_hidden(tmp_path):
    package = shutil.copytree(ROOT / "durable_labs", tmp_path / "site-packages/durable_labs")
    shutil.copytree(LAB.solution.parent, package / "_course/solutions")
    probe = f"assert os.path.isfile('{package}/files.py') and not os.listdir('{package}/_course')"
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    with grading(job(probe), tmp_path, env=environment) as grader:
        assert grader.stdout.read() == "passed None\n"


def test_nothing_outlives_a_grader_that_is_killed(tmp_path):
    daemon = "subprocess.Popen(['sleep', '60'], start_new_session=True); linger()"
    with grading(job(daemon), tmp_path) as grader:

        def family():
            with contextlib.suppress(psutil.Error):
                found = psutil.Process(grader.pid).children(recursive=True)
                return any(it.name() == "sleep" for it in found) and found

        processes = eventually(family)
        grader.kill()

    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    eventually(lambda: not any(map(alive, processes)), 30)
