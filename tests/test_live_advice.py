"""When live mode cannot go on, it says what to do in a line or two."""

import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from kit import COURSE, free_port
from live import Live
from temporalio.testing import WorkflowEnvironment

from durable_labs.errors import UsageError
from durable_labs.live import defaults, server


def advice(done):
    assert done.returncode == 2, done.stderr
    assert 1 <= len(done.stderr.splitlines()) <= 2, done.stderr
    return done.stderr


@pytest.mark.slow
def test_with_no_server_every_command_says_how_to_run_one(workspace):
    verbs = "worker start signal query update result describe history stop sql"
    commands = [(verb, 601) for verb in verbs.split()]
    commands += [("api", "--port", free_port()), ("compare",)]
    with socket.socket() as unanswered, ThreadPoolExecutor(2) as threads:
        unanswered.bind(("127.0.0.1", 0))
        live = Live(workspace, unanswered.getsockname()[1])
        for done in threads.map(lambda command: live(*command), commands):
            assert "`labs live server`" in advice(done)


@pytest.mark.parametrize("command", ["server --port", "server --ui-port", "api --port"])
def test_a_busy_port_names_the_option_that_moves_it(tmp_path, command):
    verb, option = command.split()
    free = ["--port", free_port(), "--ui-port", free_port()] * (verb == "server")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = advice(Live(tmp_path, port)(verb, *free, option, port))
    assert f"Port {port} is busy" in said
    assert f"with {option}." in said


def test_temporal_is_found_on_the_path_or_in_the_environment_or_explained(tmp_path, monkeypatch):
    async def offline(**_):
        raise RuntimeError("Failed starting Temporal dev server: error sending request")

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    monkeypatch.setattr(WorkflowEnvironment, "start_local", offline)
    with pytest.raises(UsageError, match=r"^`temporal` was not found.*\n.*`make dev-server`\.$"):
        server.serve(free_port(), free_port(), tmp_path / "temporal.db", {})

    for path in (tmp_path / "venv/temporal/bin/temporal", tmp_path / "temporal"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o755)
        assert server.find_temporal() == str(path)


@pytest.mark.parametrize(
    ("lab", "kind", "inputs", "said"),
    [
        ("104", "workflow", [], "Watch it live"),
        ("101", "signal", [], "has no signal"),
        ("103", "signal", ["five"], "is not JSON"),
        ("103", "signal", ["NaN"], "is not JSON"),
    ],
)
def test_a_call_that_cannot_be_made_is_explained(lab, kind, inputs, said):
    with pytest.raises(UsageError, match=said):
        defaults.call(COURSE.one(lab), kind, inputs=inputs)


def test_each_lessons_commands_need_only_a_lab_number():
    pattern = r"`labs live\s+(start|signal|query|update)\s+(\d+)`"
    commands = {found for lab in COURSE.labs for found in re.findall(pattern, lab.text)}
    assert ("signal", "103") in commands
    for verb, number in commands:
        named = COURSE.one(number)
        call = defaults.call(named, "workflow" if verb == "start" else verb)
        assert re.search(rf"(class|def) {call.name}\b|\"{call.name}\"", named.solution.read_text())
