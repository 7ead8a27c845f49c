"""Live mode, driven as a learner drives it, on a server that `labs live server` runs."""

import json
import re
import shlex
import signal
import subprocess
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from kit import COURSE, answer, eventually, free_port, program
from live import Live

from durable_labs.course import stubs

SOLUTIONS = ("--from", COURSE.root / "solutions")


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    live = Live(tmp_path_factory.mktemp("live"), free_port())
    with live.server():
        yield live


def http(url, body=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = direct.open(url, None if body is None else body.encode(), timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


@pytest.mark.slow
def test_a_run_survives_a_killed_worker_and_a_restarted_server(tmp_path):
    live = Live(tmp_path, free_port())
    with live.server() as server:
        assert "<html" in http(f"http://127.0.0.1:{live.ui_port}")[1]
        with live.worker(103, *SOLUTIONS) as worker:
            live.ok("start", 103)
            live.until("timer 1h", "describe", 103)
            worker.kill()
        second = live("server", "--port", free_port(), "--ui-port", free_port())
        assert "Another server is using" in second.stderr
        server.terminate()
        server.wait(60)

    rows = live.ok("sql", 103)
    assert re.search(r"math-wf +[-0-9a-f]{36} +running +\d+", rows)
    assert "WorkflowTaskCompleted, TimerStarted" in rows
    assert re.search(r"1 +<\d+ bytes> +\d{4}-\d\d-\d\d", rows)

    with live.server(), live.worker(103, *SOLUTIONS):
        live.ok("signal", 103)
        assert live.ok("result", 103) == "9"
        assert live.ok("history", 103).count("activity add({'a': 3, 'b': 4}) → 7") == 1


@pytest.mark.slow
def test_a_broken_deploy_wedges_a_run_until_the_repair_is_saved(live):
    with live.worker(103, *SOLUTIONS) as worker:
        live.ok("start", 103)
        live.until("timer 1h", "describe", 103)
        worker.send_signal(signal.SIGINT)
        assert worker.wait(60) == 0

    broken = COURSE.one("106").exercise(live.folder)
    broken.parent.mkdir(parents=True)
    broken.write_text(stubs.pristine(COURSE.one("106")))
    with live.worker(106) as worker:
        live.ok("signal", 106)
        assert "Nondeterminism error" in live.until("Wedged", "describe", 106)
        worker.expect("Failing workflow task: [TMPRL1100] Nondeterminism error")
        broken.write_text("def half_typed(:\n")
        worker.expect("does not load: SyntaxError")
        answer(broken.parent, "106")
        assert live.ok("result", 106) == "9"


def test_queries_updates_and_the_commands_that_are_printed(live):
    name = "it's $(two) words"
    run = (502, "--id", name)
    assert "has not been started" in live("describe", *run).stderr
    printed = live("start", *run).stderr
    assert "is still running" in live("start", *run).stderr
    for verb in ("query", "update"):
        assert "labs live worker 502" in live(verb, *run, "--input", 1, "--timeout", 0.1).stderr

    with live.worker(502, *SOLUTIONS) as worker:
        rejected = live("update", *run, "--input", '"0000"')
        assert (rejected.returncode, rejected.stdout) == (1, "")
        assert live.ok("update", *run) == '"done"'
        asked = live("query", *run)
        assert json.loads(asked.stdout)["verified"] is True
        worker.expect("notices.post(to='ada@example.com'")

        def real(line):
            assert line.startswith("$ temporal workflow ")
            command = line.replace("$ temporal", shlex.quote(program("temporal")), 1)
            return subprocess.check_output(command, shell=True, text=True, timeout=60)

        assert '"verified":true' in real(asked.stderr)
        stopped = live("stop", *run)
        ended = live("result", *run)
        assert (ended.returncode, ended.stderr.splitlines()[-1]) == (1, "Terminated.")
        assert name in real(printed)
        real(stopped.stderr)


def test_the_server_has_the_search_attributes_that_labs_need(live):
    with live.worker(503, *SOLUTIONS):
        live.ok("start", 503)
        assert "customer_id   c-42" in live.until("current_step  approval", "describe", 503)


@pytest.mark.slow
def test_a_stop_at_a_breakpoint_may_outlast_the_workflow_task(live, tmp_path):
    last = "        return doubled - "
    answer(tmp_path, "103", (last, f"        breakpoint()\n{last}"))
    run = (103, "--id", "stopped")
    start = [program("temporal"), "workflow", "start", f"--address=127.0.0.1:{live.port}"]
    start += ["-w=stopped", "-t=labs", "--type=MathWorkflow", '-i={"a": 3, "b": 4}']
    with live.worker(103, "--from", tmp_path, "--debug", stdin=subprocess.PIPE) as worker:
        subprocess.run([*start, "--task-timeout=2s"], check=True, capture_output=True)
        live.ok("signal", *run)
        worker.expect("(Pdb)")
        time.sleep(2)  # Past the SDK's deadlock detector, too.
        live.until("workflow task timed out", "history", *run)
        worker.stdin.write(b"p f'doubled is {doubled}'\ncontinue\n")
        worker.stdin.flush()
        assert live.ok("result", *run) == "9"
        worker.expect("doubled is 14")
        worker.expect("Nothing is lost")

        live.ok("start", *run, "--debug")
        assert re.search(r"task_timeout: (120s|2m)", live.ok("history", *run, "--events"))
        live.ok("stop", *run)
        worker.send_signal(signal.SIGINT)
        assert worker.wait(60) == 0


def test_the_api_starts_and_signals_workflows(live):
    port = free_port()

    def call(path, body=None):
        status, text = http(f"http://127.0.0.1:{port}{path}", body)
        return status, json.loads(text)

    def result(run):
        return eventually(lambda: call(run["url"])[1]["result"])

    with live.spawn("api", *SOLUTIONS, "--port", port) as api:
        api.expect("Serving")
        assert call("/health") == (200, {"ok": True})
        status, order = call("/sandwich", "")
        assert status == call(f"/sandwich/{order['id']}/payment", "true")[0] == 202
        assert result(call("/timeout", '{"delay": 0}')[1]) == "700 cents"
        _, runs = call("/emails/all", '{"addresses": ["a@x.test", "b@x.test"]}')
        assert list(map(result, runs)) == [2, 2, 2, 2]
        assert result(call("/emails/fan-out", '{"issue": 1, "addresses": ["a@x.test"]}')[1]) == 1
        assert result(order) == "served"

        for body in ("{", "[]", '{"delay": "long"}'):
            assert call("/timeout", body)[0] == 400
        assert call(f"/sandwich/{order['id']}/payment", '"yes"')[0] == 400
        assert call("/sandwich/nobody/payment", "")[0] == call("/runs/nobody")[0] == 404
        api.terminate()
        assert api.wait(60) == 0


def test_compare_draws_only_the_strategies_that_work(live, tmp_path):
    answer(tmp_path, "301")
    (tmp_path / COURSE.one("302").file_name).write_text(stubs.pristine(COURSE.one("302")))
    answer(tmp_path, "303")
    answer(tmp_path, "304", ("return total", "return 0"))
    done = live("compare", "--from", tmp_path, "--emails", 3)

    rows = done.stdout.splitlines()
    assert re.fullmatch(r"301 one by one +\d+\.\d\d s  █+", rows[0])
    assert rows[1].endswith("its workflow task failed")
    assert re.fullmatch(r"303 child batches +\d+\.\d\d s  █+", rows[2])
    assert rows[3].endswith("returned 0, not 3")
    assert done.returncode == 1


def test_sql_writes_nothing(live):
    def run(query):
        return live("sql", "--query", query)

    with ThreadPoolExecutor() as threads:
        for done in threads.map(run, ["DELETE FROM executions", "VACUUM INTO 'copy.db'"]):
            assert done.returncode == 2
            assert "reading only" in done.stderr
    assert not (live.folder / "copy.db").exists()
