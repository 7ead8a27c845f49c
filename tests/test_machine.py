"""A fault of the machine is never the learner's, and a grading leaves nothing on it."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from kit import LABS, ROOT, answer, eventually, findings, grade, labs, program

from durable_labs.processes.lifeline import Lifeline

pytestmark = pytest.mark.slow


def in_shell(setting, *arguments):
    command = ["bash", "-c", f'{setting}; exec "$@"', "bash", *LABS, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


@contextlib.contextmanager
def grading(folder, lab, spot, then="", **environment):
    """A grading whose activity has just reached this spot, and the processes behind it."""
    flag = folder / "reached"
    answer(folder, lab, (spot, f"    open({str(flag)!r}, 'w').close(){then}\n{spot}"))
    command = [*LABS, "grade", lab, "--from", folder, "--json", "-"]
    options = {"cwd": ROOT, "stdout": subprocess.PIPE, "env": os.environ | environment}
    with psutil.Popen(command, **options) as grader:
        eventually(flag.exists)
        yield grader, [grader, *grader.children(recursive=True)]


def send(number, processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def test_a_pause_that_outlasts_a_timeout_costs_no_point(tmp_path):
    with grading(tmp_path, "101", "    return input.a") as (grader, processes):
        send(signal.SIGSTOP, processes)
        time.sleep(11)
        send(signal.SIGCONT, processes)
        assert json.load(grader.stdout)["score"] == 10


def test_a_host_that_the_system_kills_once_costs_no_point(tmp_path):
    once = tmp_path / "once"
    kill = f"    import os\n    if not os.path.exists({str(once)!r}):\n"
    kill += f"        os.mkdir({str(once)!r}); os.kill(os.getpid(), 9)\n    return input.a"
    answer(tmp_path, "101", ("    return input.a", kill))
    assert grade("101", "--from", tmp_path)["score"] == 10
    assert once.exists()


def test_code_that_blocks_is_found_where_every_process_is_said_to_be_running(tmp_path):
    """As on macOS."""
    block = "    __import__('threading').Event().wait()\n    return input.a"
    answer(tmp_path, "101", ("    return input.a", block))
    script = "import psutil; psutil.Process.status = lambda _: 'running'\n"
    script += "from durable_labs.cli import main; main()"
    command = [sys.executable, "-c", script, "grade", "101", "--from", tmp_path, "--json", "-"]
    [lab] = json.loads(subprocess.run(command, cwd=ROOT, capture_output=True).stdout)["labs"]
    assert findings(lab)[0]["code"] == "stalled"
    assert "wait()" in findings(lab)[0]["source"]


def test_a_full_disk_is_an_error_and_is_not_remembered(workspace):
    answer(workspace / "exercises/4_service", "401")
    tiny = [program("bwrap"), "--dev-bind", "/", "/", "--size", "8192", "--tmpfs", "/mnt"]
    command = [*tiny, *LABS, "grade", "401"]
    environment = os.environ | {"TMPDIR": "/mnt"}
    done = subprocess.run(command, cwd=workspace, env=environment, capture_output=True, text=True)
    assert done.returncode == 3, done.stdout
    assert "is full" in done.stdout
    assert grade("401", cwd=workspace)["score"] == 10


def test_a_long_temporary_path_changes_nothing(tmp_path):
    (long := tmp_path.joinpath(*["x" * 200] * 3)).mkdir(parents=True)
    assert grade("401", "--from", "solutions", TMPDIR=str(long))["score"] == 10


@pytest.mark.parametrize("limit", ["-n 20", "-v 1000000", "-f 1"])
def test_a_limit_that_is_too_low_is_named(limit):
    done = in_shell(f"ulimit {limit}", "grade", "101", "--from", "solutions")
    assert done.returncode == 3
    assert f"(ulimit {limit[:2]})" in done.stderr


def test_the_users_settings_change_no_grade():
    settings = "ulimit -Sn 20; export PYTHONWARNINGS=error PYTHONOPTIMIZE=2 LC_ALL=C TZ=Asia/Tokyo"
    settings += " http_proxy=http://127.0.0.1:1 PYTHONASYNCIODEBUG=1 TEMPORAL_DEBUG=1"
    done = in_shell(settings, "grade", "305", "--from", "solutions")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


def test_what_only_a_real_server_can_do_is_not_blamed_on_the_code(tmp_path):
    count = "await client.count_workflows()\n    await client.start_workflow("
    answer(tmp_path, "305", ("await client.start_workflow(", count))
    [lab] = grade("305", "--from", tmp_path, "--check", "as cron")["labs"]
    assert lab["status"] == "error"
    assert "only a real server" in findings(lab)[0]["message"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_grading_that_is_ended_leaves_no_file(tmp_path_factory, number):
    scratch, wait = tmp_path_factory.mktemp("t"), "; await __import__('asyncio').Future()"
    with grading(
        tmp_path_factory.mktemp("a"), "101", "    return input.a", wait, TMPDIR=str(scratch)
    ) as (grader, processes):
        assert list(scratch.iterdir())
        send(number, [grader] if number == signal.SIGKILL else processes)
    eventually(lambda: not list(scratch.iterdir()))


def test_a_lifeline_cleans_up_for_an_owner_that_never_read_from_it(tmp_path):
    lifeline = Lifeline("sleep 0.2; echo started", 'touch "$1"', str(tmp_path / "cleaned"))
    lifeline._shell.stdout.close()
    lifeline._shell.stdin.close()
    eventually((tmp_path / "cleaned").exists)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can do it")
def test_the_test_server_listens_on_loopback_alone(tmp_path):
    wait = "; await __import__('asyncio').Future()"
    with grading(tmp_path, "101", "    return input.a", wait) as (grader, processes):
        [server] = [it for it in processes if it.name().startswith("temporal-test")]
        [port] = {it.laddr.port for it in server.net_connections() if it.status == "LISTEN"}
        listed = subprocess.run([program("ss"), "-ltn"], capture_output=True, text=True).stdout
        grader.kill()
    assert f"%lo:{port} " in listed


def test_the_doctor_passes_a_hand_out(tmp_path):
    labs("export", "student", "101", "--out", tmp_path / "out")
    done = labs("doctor", cwd=tmp_path / "out")
    assert done.returncode == 0, done.stdout
    assert "Grading works" in done.stdout
