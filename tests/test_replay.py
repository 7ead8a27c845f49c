"""`labs replay`, on a project that knows nothing of the course."""

import asyncio
import json
import shutil
import uuid
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
from kit import COURSE, LABS, eventually, free_port, labs
from replay_shop import import_shop, record, replay, working, write_shop
from temporalio.client import Client

from durable_labs.replay import child
from durable_labs.replay.model import Setup
from durable_labs.replay.pool import replay_all
from durable_labs.replay.sources import find_sources

EXTRA_TIMER = ("# first", "await workflow.sleep(5)")
OVERCHARGE = ("order.cents,", "order.cents * 100,")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    asyncio.run(record(folder))
    return folder


def verdicts(rows):
    return {Path(row["file"]).stem: row["verdict"] for row in rows}


def for_bob(statement):
    return ("# first", f"if order.name == 'bob':\n            {statement}")


def test_unchanged_code_replays_open_and_closed_runs(saved):
    odd = [saved / f"odd/{name}.json" for name in ("parked", "signalled", "unseen", "terminated")]
    status, rows = replay(saved, "runs", *odd, "--strict")
    assert (status, [row["verdict"] for row in rows]) == (0, ["ok"] * 7)
    assert rows[0] == {
        "file": "runs/ada.json",
        "index": None,
        "workflow_id": "order-ada",
        "workflow_type": "Checkout",
        "verdict": "ok",
        "event_id": None,
        "finding": None,
        "notes": [],
        "run_id": rows[0]["run_id"],
        "pinned_to": None,
        "problems": [],
    }


def test_nondeterminism_is_set_side_by_side(saved, tmp_path):
    renamed = ("@activity.defn", "@activity.defn(name='bill')")
    status, [row] = replay(write_shop(tmp_path, renamed), saved / "odd/parked.json")
    finding = row["finding"]
    assert (status, row["verdict"], row["event_id"]) == (1, "nondeterministic", 5)
    assert "✗ 5 activity charge activity bill" in " ".join(finding["message"].split())
    assert finding["file"] == "shop/flows.py"
    assert finding["source"].startswith("paid = await workflow.execute_activity")
    assert "@activity.defn(name=...)" in finding["fix"]


@pytest.mark.parametrize(
    ("edit", "before", "after"),
    [
        (OVERCHARGE, "45", "4500"),
        (("sleep(0.01)", "sleep(timedelta(days=30))"), "0.01s", "30d"),
        (("{paid}", "{paid}!"), "'ada paid 45'", "'ada paid 45!'"),
    ],
)
def test_drift_shows_both_values(saved, tmp_path, edit, before, after):
    status, [row] = replay(write_shop(tmp_path, edit), saved / "runs/ada.json")
    assert (status, row["verdict"]) == (0, "drift")
    assert f"recorded:  {before}\n  on replay: {after}\n" in row["finding"]["message"]
    assert row["finding"]["line"]


@pytest.mark.slow
def test_a_codec_is_undone_before_values_are_compared(saved, tmp_path):
    args = (saved / "odd/salted.json", "--data-converter", "shop.secret:converter", "--strict")
    assert replay(saved, *args)[0] == 0
    status, [row] = replay(write_shop(tmp_path, OVERCHARGE), *args)
    assert (status, row["verdict"]) == (1, "drift")
    assert "recorded:  45\n  on replay: 4500" in row["finding"]["message"]
    _, [row] = replay(saved, args[0])
    assert (row["verdict"], "--data-converter" in row["finding"]["fix"]) == ("crashed", True)


def test_pydantic_models(saved, tmp_path):
    pytest.importorskip("pydantic")
    model = "from pydantic import BaseModel\nclass Order(BaseModel):"
    write_shop(tmp_path, ("@dataclass\nclass Order:", model))
    converter = "temporalio.contrib.pydantic:pydantic_data_converter"
    assert replay(tmp_path, saved / "runs", "--data-converter", converter, "--strict")[0] == 0


@pytest.mark.parametrize("crash", ["1 / 0", "workflow.patched('new') and 1 / 0"])
def test_an_open_run_that_would_crash_next_is_not_ok(saved, tmp_path, crash):
    write_shop(tmp_path, ("# approved", crash))
    _, rows = replay(tmp_path, saved / "odd/parked.json", saved / "odd/signalled.json")
    assert verdicts(rows) == {"parked": "ok", "signalled": "crashed"}
    assert "its next task would fail" in rows[1]["finding"]["message"]
    assert rows[1]["finding"]["source"] == crash


def test_a_wait_that_is_gone_shows_on_a_parked_run(saved, tmp_path):
    write_shop(tmp_path, ("# waiting", "return 'early'"))
    _, [row] = replay(tmp_path, saved / "odd/parked.json")
    assert (row["verdict"], row["finding"]["source"]) == ("drift", "return 'early'")


def test_a_run_that_waits_from_its_first_task_is_replayed_as_old(saved, tmp_path):
    events = json.loads((saved / "odd/parked.json").read_text())["events"]
    (tmp_path / "early.json").write_text(json.dumps(events[:4]))
    wait = "if not workflow.patched('new'): await workflow.wait_condition(lambda: False)"
    write_shop(tmp_path, ("# first", f"{wait}\n        1 / 0"))
    assert replay(tmp_path, "early.json", "--strict")[0] == 0


def test_the_sandbox_is_on(saved, tmp_path):
    proxied = "import datetime; assert isinstance(workflow.now(), datetime.datetime)"
    write_shop(tmp_path, for_bob("time.time()"), ("# waiting", proxied))
    _, rows = replay(tmp_path, saved / "runs")
    assert verdicts(rows) == {"ada": "ok", "bob": "crashed", "cy": "ok"}
    assert rows[1]["finding"]["code"] == "workflow-clock"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("sum(range(10**15))", "spin"),
        ("sys.exit(0)", "exited"),
        ("with workflow.unsafe.sandbox_unrestricted(): os._exit(0)", "exited"),
    ],
)
def test_runaway_code_costs_only_its_own_history(saved, tmp_path, statement, code):
    runs = [json.loads(path.read_text()) for path in sorted(saved.glob("runs/*"))]
    (tmp_path / "all.json").write_text(json.dumps(runs))
    write_shop(tmp_path, for_bob(statement))
    status, rows = replay(tmp_path, "all.json", saved / "runs/ada.json")
    assert (status, [row["verdict"] for row in rows]) == (1, ["ok", "crashed", "ok", "ok"])
    assert [row["index"] for row in rows] == [1, 2, 3, None]
    assert (rows[1]["finding"]["code"], rows[1]["finding"]["source"]) == (code, statement)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statement", "code", "limit"),
    [
        ("hoard = [b'x' * 10**6 for _ in range(400)]; time.sleep(99)", "memory", "MEMORY_BYTES"),
        ("time.sleep(99)", "stalled", "STALL_SECONDS"),
    ],
)
def test_the_command_stops_what_cpu_time_cannot(
    saved, tmp_path, monkeypatch, statement, code, limit
):
    monkeypatch.setattr(child, limit, {"MEMORY_BYTES": 300_000_000, "STALL_SECONDS": 2}[limit])
    write_shop(tmp_path, for_bob(statement), ("@workflow.defn", "@workflow.defn(sandboxed=False)"))
    setup = Setup((str(tmp_path / "shop"),))
    replayed = replay_all(find_sources([saved / "runs"]), setup, 1, lambda code: None)
    ada, [bob], cy = (verdict.problems for _, verdict, _ in replayed)
    assert (ada, bob.finding.code, cy) == ([], code, [])
    assert bob.finding.file.endswith("flows.py")


def test_no_process_outlives_a_killed_command(saved, tmp_path):
    hang = "import subprocess; subprocess.Popen(['sleep', '99']); sum(range(10**15))"
    write_shop(tmp_path, ("import os\nimport sys", hang))
    command = psutil.Popen([*LABS, "replay", saved / "runs", "--code", "shop"], cwd=tmp_path)
    try:
        eventually(lambda: "sleep" in [p.name() for p in command.children(recursive=True)])
        family = command.children(recursive=True)
    finally:
        command.kill()
        command.wait()

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(is_gone, family)), seconds=20)


def test_bad_files_get_one_line_each_and_the_rest_run(saved, tmp_path):
    text = (saved / "runs/ada.json").read_text()
    events = json.loads(text)["events"]
    bad = {
        "empty.json": ("", "the file is empty"),
        "cut.json": (text[:900], "it is cut off"),
        "page.json": ("<html>", "it is not JSON"),
        "none.json": ('{"events": []}', "the history has no events"),
        "gap.json": (json.dumps(events[:4] + events[7:]), "events 5 to 7 are missing"),
        "huge.json": ("", "it is larger than the limit of 100 MB"),
        "broken.zip": ("PK", "it is not a complete zip file"),
    }
    shutil.copytree(saved / "runs", tmp_path, dirs_exist_ok=True)
    for name, (content, _) in bad.items():
        (tmp_path / name).write_text(content)
    with (tmp_path / "huge.json").open("r+b") as file:
        file.truncate(100_000_001)
    done = labs("replay", tmp_path, "--code", "shop.flows", "--no-github", cwd=saved)
    for name, (_, cause) in bad.items():
        [line] = [line for line in done.stdout.splitlines() if name in line]
        assert f"{name}: {cause}" in line
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.endswith("10 histories: 3 ok, 7 unreadable\n")
    assert replay(saved, tmp_path / "empty.json")[0] == 2


@pytest.mark.slow
def test_one_cause_takes_one_screen(saved, tmp_path):
    with zipfile.ZipFile(tmp_path / "runs.zip", "w") as archive:
        archive.writestr("__MACOSX/._0.json", b"\0")
        for number in range(200):
            archive.write(saved / f"runs/{('ada', 'bob')[number % 2]}.json", f"in/{number}.json")
    write_shop(tmp_path, EXTRA_TIMER)
    done = labs("replay", "runs.zip", "--code", "shop", "--junit", "junit.xml", cwd=tmp_path)
    assert done.stdout.startswith("✗ nondeterministic: 200 histories of Checkout\n")
    assert "runs.zip/in/0.json" in done.stdout
    assert len(done.stdout.splitlines()) <= 24
    [suite] = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("200", "200")
    assert [case.get("name") for case in suite] == [f"runs.zip/in/{n}.json" for n in range(200)]
    assert "timer 5s" in suite.find("testcase/failure").text


def test_payload_text_stays_text(saved, tmp_path):
    write_shop(tmp_path, ("# first", "raise ValueError(order.name)"))
    args = (saved / "odd/markup.json", "--code", "shop", "--junit", "junit.xml")
    done = labs("replay", *args, cwd=tmp_path)
    assert r"\x1b[2J[red]<b>" in done.stdout
    assert "\x1b" not in done.stdout
    assert r"\x1b[2J[red]<b>" in ElementTree.parse(tmp_path / "junit.xml").findtext(".//failure")


def test_a_missing_workflow_id_is_asked_for(saved, tmp_path):
    history = json.loads((saved / "runs/ada.json").read_text())
    del history["events"][0]["workflowExecutionStartedEventAttributes"]["workflowId"]
    for name in ("download", "order-ada"):
        (tmp_path / f"{name}.json").write_text(json.dumps(history))
    _, rows = replay(saved, tmp_path)
    assert verdicts(rows) == {"download": "nondeterministic", "order-ada": "ok"}
    assert "--workflow-id" in rows[0]["finding"]["fix"]
    assert replay(saved, tmp_path / "download.json", "--workflow-id", "order-ada")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["shop/signal.py", "my-flows.py", "shop/flows.py"])
def test_code_is_found_whatever_it_is_called(saved, tmp_path, name):
    edits = [("from .models", "from shop.models")] * ("flows.py" not in name.split("/"))
    (write_shop(tmp_path, *edits) / "shop/flows.py").rename(tmp_path / name)
    (tmp_path / "shop/__init__.py").unlink()
    assert replay(tmp_path, saved / "runs/ada.json", "--strict", code=name)[0] == 0


def test_a_lab_is_code_too(saved):
    lab = COURSE.one("103")
    args = ("--lab", "103", "--from", lab.solution.parent, "--json", "-")
    done = labs("replay", lab.histories / "parked.json", saved / "runs/ada.json", *args)
    rows = json.loads(done.stdout)["histories"]
    assert (done.returncode, verdicts(rows)) == (1, {"parked": "ok", "ada": "unknown_workflow"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("", "--code or --lab"),
        ("--code nowhere.flows", "no file or importable module 'nowhere.flows'"),
        ("--code shop/models.py", "no class under @workflow.defn"),
        ("--code broken.py", "broken.py:2: The code cannot be loaded: ModuleNotFoundError"),
        ("--code shop --data-converter shop.flows:TIMEOUT", "not DataConverter"),
        ("--code shop --query x", "need --address"),
    ],
)
def test_wrong_usage(saved, tmp_path, args, said):
    (write_shop(tmp_path) / "broken.py").write_text("\nimport not_installed\n")
    done = labs("replay", saved / "runs", *args.split(), cwd=tmp_path)
    assert (done.returncode, said in done.stderr, "Traceback" in done.stderr) == (2, True, False)


@pytest.mark.slow
async def test_histories_are_fetched_and_saved(dev_server, tmp_path):
    flows, _ = import_shop(tmp_path)
    client, queue = await Client.connect(dev_server), f"shop-{uuid.uuid4()}"
    query = f"TaskQueue='{queue}' AND WorkflowType='Checkout'"
    async with working(flows, client, queue):
        for name in ("ada", "../bob"):
            options = {"id": f"{name}/{queue}", "task_queue": queue, "start_signal": "approve"}
            await client.execute_workflow("Checkout", flows.Order(name, 45), **options)
    while (await client.count_workflows(query)).count < 2:
        await asyncio.sleep(0.1)

    status, rows = replay(tmp_path, "--address", dev_server, "--query", query, "--save", "kept")
    assert (status, len(list(tmp_path.glob("kept/*.json")))) == (0, 2)
    assert {row["workflow_id"] for row in rows} == {f"ada/{queue}", f"../bob/{queue}"}
    assert replay(tmp_path, "kept", "--strict") == (0, rows)
    assert len(replay(tmp_path, "--address", dev_server, "--query", query, "--limit", 1)[1]) == 1
    done = labs("replay", "--address", dev_server, "--query", "nonsense=", "--save", tmp_path)
    assert (done.returncode, "invalid query" in done.stderr) == (2, True)


def test_a_server_that_is_down(tmp_path):
    done = labs("replay", "--address", f"127.0.0.1:{free_port()}", "--save", tmp_path)
    assert (done.returncode, "connection refused" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_plugin_and_a_passthrough_reach_the_replayer(saved, tmp_path):
    write_shop(tmp_path, ("import os\nimport sys", "import library\nimport os\nimport sys"))
    (tmp_path / "library.py").write_text(
        "from temporalio import workflow\nassert not workflow.unsafe.in_sandbox()\n"
    )
    (tmp_path / "setup_workers.py").write_text(
        "from shop.secret import converter\n"
        "from temporalio.plugin import SimplePlugin\n"
        "plugin = SimplePlugin('salt', data_converter=converter)\n"
    )
    history, plugin = saved / "odd/salted.json", ("--plugin", "setup_workers:plugin")
    passthrough = ("--passthrough", "library")

    assert replay(tmp_path, history, "--strict", *plugin, *passthrough)[0] == 0
    assert replay(tmp_path, history, "--strict", *passthrough)[0] == 1
    assert labs("replay", history, "--code", "shop", *plugin, cwd=tmp_path).returncode == 2
