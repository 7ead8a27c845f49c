"""`labs replay` as a deploy gate, on runs that a real server recorded under several SDKs."""

import json
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from kit import ROOT, labs

pytestmark = pytest.mark.slow

PROJECT = ROOT / "tests/ballot"
SDKS = {
    "1.20": ["temporalio==1.20.0", "protobuf==3.20.3"],
    "1.27": ["temporalio==1.27.2", "protobuf==5.29.6"],
    "1.31": ["temporalio==1.31.0"],
    "1.35": ["temporalio==1.35.0", "coverage"],
}
SEATS = ('"seats": 3', '"seats": 4')


def environment(version):
    """A Python that has that SDK and nothing of the kit's. It is made once, and kept."""
    folder = ROOT / ".labs/sdks" / version
    python, made = folder / "bin/python", folder / "made"
    if not made.exists() or made.read_text() != str(SDKS[version]):
        subprocess.run(
            [sys.executable, "-m", "venv", "--clear", "--without-pip", folder], check=True
        )
        pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
        subprocess.run([*pip, "--no-compile", *SDKS[version]], check=True)
        made.write_text(str(SDKS[version]))
    return python


def record(python, address, folder):
    queue = f"ballot-{uuid.uuid4()}"
    subprocess.run([python, PROJECT / "record.py", address, folder, queue], check=True)
    return queue


@pytest.fixture(scope="module")
def recording(dev_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return folder, record(sys.executable, dev_server, folder)


@pytest.fixture
def project(recording, tmp_path):
    shutil.copytree(recording[0], tmp_path / "runs")
    write(tmp_path)
    return tmp_path


def write(folder, *edits):
    text = (PROJECT / "flows.py").read_text()
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    (folder / "flows.py").write_text(text)
    shutil.copy(PROJECT / "secret.py", folder)
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    (folder / "pyproject.toml").write_text(
        "[tool.durable-labs.replay]\n"
        'paths = "runs"\ncode = ["flows.py"]\ncodec = "secret:Salted"\nstrict = true\njobs = 1\n'
    )


def gate(folder, *args, **variables):
    done = labs("replay", *args, "--json", "-", cwd=folder, **variables)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def problems(report, name):
    [row] = [row for row in report["histories"] if Path(row["file"]).stem == name]
    return [(it["verdict"], it["what"], it["finding"]["line"]) for it in row["problems"]]


def line(text):
    lines = (PROJECT / "flows.py").read_text().splitlines()
    return next(number for number, it in enumerate(lines, 1) if text in it)


@pytest.mark.parametrize("version", [*SDKS, "locked"])
def test_every_sdk_gives_the_same_verdicts_and_lines(version, project, dev_server):
    python = sys.executable
    if version in SDKS:
        python = environment(version)
        record(python, dev_server, project / "runs")

    write(
        project,
        SEATS,
        ("choice: int", "choice: str"),
        ('"stage": "open"', '"stage": "shut"'),
        ('"clerk"', '"mayor"'),
        ('workflow="Archive", memo={"kept": 1}', 'memo={"kept": 2}'),
    )
    status, report = gate(project, "--python", python)
    assert status == 1
    assert version == "locked" or report["temporalio"].startswith(version)
    assert problems(report, "closed") == [
        ("dropped", "the signal `vote`", line("def vote")),
        ("drift", "the value of memo stage", line("upsert_memo")),
        ("drift", "the input of activity store", line("gather")),
        ("drift", "the signal's target", line('"clerk"')),
        ("drift", "the next run's type", line("continue_as_new")),
        ("drift", "the memo `kept` of continue as new", line("continue_as_new")),
    ]
    assert problems(report, "open") == problems(report, "closed")[:4]
    assert problems(report, "next") == problems(report, "reset") == []

    write(project, ('store, {"id"', '"file", {"id"'), ('"again": w', '"again": 1 / 0 or w'))
    _, report = gate(project, "--python", python)
    assert problems(report, "closed") == [("nondeterministic", "", line('{"id"'))]
    assert problems(report, "next") == [("crashed", "", line('"again"'))]


def test_an_environment_is_found_and_an_unusable_one_gets_one_line(project):
    (project / ".venv").symlink_to(environment("1.35").parents[1])
    status, report = gate(project, VIRTUAL_ENV="", CONDA_PREFIX="")
    assert (status, report["temporalio"]) == (0, "1.35.0")

    (project / "old/temporalio").mkdir(parents=True)
    (project / "old/temporalio/service.py").write_text("__version__ = '1.9.0'")
    (project / "old/temporalio/__init__.py").touch()
    done = labs("replay", "--namespace", "default", cwd=project, PYTHONPATH=str(project / "old"))
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "has temporalio 1.9.0, and this needs 1.20 or later" in done.stderr


def test_a_fault_of_the_kit_is_no_verdict(project):
    sabotage = "import durable_labs.tracing.recorder as it; it.Issued = None"
    write(project, ("BONUS = 0", f"BONUS = 0; {sabotage}"))
    done = labs("replay", cwd=project)
    assert (done.returncode, "The kit failed" in done.stderr) == (3, True)


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (("def vote", "def cast"), "unhandled-signal"),
        (("def rename", "def retitle"), "unhandled-update"),
        (("title: str", "title: int"), "undecodable-update"),
    ],
)
def test_a_message_that_is_no_longer_taken_fails(project, edit, code):
    write(project, edit)
    status, report = gate(project, "runs/open.json", "--no-strict")
    assert (status, report["histories"][0]["finding"]["code"]) == (1, code)


def test_a_new_draw_is_blamed_for_those_that_it_moves(project):
    write(project, ("# first", "workflow.random().random()"))
    assert problems(gate(project, "runs/open.json")[1], "open")[0][2] == line("# first")


@pytest.mark.parametrize(
    ("state", "is_fresh"),
    [
        ("SEEN = []", "SEEN.append(1) or len(SEEN) == 1"),
        ("import itertools; SEEN = itertools.count()", "next(SEEN) == 0"),
    ],
)
def test_no_history_sees_what_another_left(project, state, is_fresh):
    write(project, ("BONUS = 0", f"BONUS = 0; {state}"), ("# first", f"assert {is_fresh}"))
    status, report = gate(project, "runs/open.json", "runs/closed.json", "--unsandboxed")
    assert (status, len(report["histories"])) == (0, 2)


def test_a_plugins_runner_is_traced_and_an_interceptor_needs_no_glue(project):
    (project / "hooks.py").write_text(
        "from temporalio import plugin, worker\n"
        "runner = plugin.SimplePlugin('ours', workflow_runner=worker.UnsandboxedWorkflowRunner())\n"
        "class Adding(worker.WorkflowInboundInterceptor):\n"
        "    async def execute_workflow(self, input):\n"
        "        await self.next.execute_workflow(input)\n"
        "        return 5\n"
    )
    options = ("--plugin", "hooks:runner", "--interceptor", "hooks:Adding")
    _, report = gate(project, "runs/next.json", *options)
    assert [it[:2] for it in problems(report, "next")] == [("drift", "the result")]


def test_one_of_two_namesakes_can_be_chosen(project):
    write(project, ("defn\nclass Archive", "defn(name='Ballot')\nclass Archive"))
    done = labs("replay", cwd=project)
    assert (done.returncode, "--code flows.py:Archive" in done.stderr) == (2, True)
    assert gate(project, "runs/open.json", "--code", "flows:Ballot")[0] == 0


def test_a_run_pinned_elsewhere_is_noted(project):
    history = json.loads((project / "runs/open.json").read_text())
    history["events"][0]["workflowExecutionStartedEventAttributes"]["versioningOverride"] = {
        "pinned": {"version": {"deploymentName": "hall", "buildId": "b1"}}
    }
    (project / "pinned.json").write_text(json.dumps(history))
    write(project, ("# first", "await workflow.sleep(1)"))
    status, report = gate(project, "pinned.json")
    assert (status, report["histories"][0]["verdict"]) == (0, "pinned")
    assert gate(project, "pinned.json", "--build-id", "b1")[0] == 1


def test_coverage_names_what_no_history_reached(project):
    status, report = gate(
        project, "runs/open.json", "--coverage", ".coverage", "--min-coverage", 90
    )
    missed = [line(it) for it in ('{"run"', '"again"', "closed = True", "continue_as_new")]
    assert status == 1
    assert report["coverage"]["missed_types"] == ["Archive"]
    assert report["coverage"]["missed_handlers"] == ["signal close of Ballot"]
    assert report["coverage"]["missed_lines"] == {"flows.py": missed}
    theirs = [environment("1.35"), "-m", "coverage", "json", "-q", "-o", "-"]
    files = json.loads(subprocess.check_output(theirs, cwd=project))["files"]
    assert files["flows.py"]["missing_lines"] == missed
    assert gate(project, "--min-coverage", 100)[0] == 0


def test_patches_say_what_can_be_done_with_them(project):
    later = "workflow.patched('late'); workflow.patched(str(BONUS))"
    write(project, ("# first", "workflow.patched('early')"), ("# closed", later))

    def steps(*args):
        patches = gate(project, *args)[1]["patches"]
        return {it["id"]: (it["next_step"], it["needed_by"], it["open_runs"]) for it in patches}

    assert steps() == {
        "early": ("keep", 1, 1),
        "late": ("deprecate", 0, 1),
        None: ("unknown", 0, 1),
    }
    assert steps("runs/closed.json")["early"] == ("unknown", 0, 0)
    write(project, ("# closed", "workflow.deprecate_patch('late')"))
    assert steps("runs/open.json") == {"late": ("remove", 0, 1)}


def test_only_new_drift_fails_once_the_rest_is_accepted(project):
    accepted = ("--accepted", "drift.json")
    write(project, SEATS)
    assert gate(project, *accepted, "--accept")[0] == 0
    write(project, SEATS, ("# first", "\n"))
    assert gate(project, *accepted)[0] == 0
    for edit in (("BONUS = 0", "BONUS = 1"), ('"clerk"', '"mayor"')):
        write(project, SEATS, edit)
        assert gate(project, *accepted)[0] == 1


def test_annotations_point_at_the_line(project):
    write(project, SEATS)
    done = labs("replay", cwd=project, GITHUB_ACTIONS="true", GITHUB_WORKSPACE=str(project.parent))
    [annotation] = done.stderr.splitlines()
    where = f"file={project.name}/flows.py,line={line('gather')}"
    assert annotation.startswith(f"::error {where},title=drift%3A 2 histories::At event")


def test_a_sample_and_an_empty_query(project, recording, dev_server):
    query = ("--address", dev_server, "--query")
    status, report = gate(project, *query, f"TaskQueue='{recording[1]}'", "--sample", 1)
    types = sorted(row["workflow_type"] for row in report["histories"])
    assert (status, types) == (0, ["Archive", "Ballot"])
    assert labs("replay", *query, "TaskQueue='none'", cwd=project).returncode == 2
    done = labs("replay", *query, "TaskQueue='none'", "--allow-empty", cwd=project)
    assert (done.returncode, "nothing was checked" in done.stdout) == (0, True)


def test_a_misspelt_setting_is_refused(project):
    (project / "pyproject.toml").write_text("[tool.durable-labs.replay]\nstrcit = true")
    done = labs("replay", cwd=project)
    assert (done.returncode, "Did you mean `strict`?" in done.stderr) == (2, True)


def test_history_decodes_and_follows_a_chain(project, recording):
    args = ("runs", "--workflow-id", f"{recording[1]}-closed", "--codec", "secret:Salted")
    done = labs("history", *args, cwd=project, COLUMNS="300")
    heads = [it for it in done.stdout.splitlines() if it.startswith(("Ballot:", "Archive:"))]
    assert heads == ["Ballot: continued as new", "Archive: completed", "Archive: completed"]
    for words in (
        "continued as new: Archive('')",
        "signal vote(1)",
        "reset from run",
        "build tests",
    ):
        assert words in done.stdout
    assert "several workflows" in labs("history", "runs", cwd=project).stderr
