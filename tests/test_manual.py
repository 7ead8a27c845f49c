"""Each page's shell examples, run in order as they are written, in a small copy of the course.

Only what would collide with the machine is replaced: ports, addresses and paths outside the copy.
The browser also runs without its sandbox, which refuses root.
"""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from contextlib import ExitStack, suppress

import pytest
from classes import append, gradebook, write_files, zipped
from kit import COURSE, ROOT, answer, copy_course, eventually, free_port, program, solution
from live import Live
from replay_shop import record

from durable_labs.course import Course

pytestmark = pytest.mark.slow

PAGES = {page.stem: page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
READY = {
    "make watch": "On lab 101",
    "labs live server": "Temporal UI",
    "labs live worker": "on task queue",
    "labs class worker": "Task queue",
}
"""The commands that stay running, and what each says once it has started."""


def examples(page):
    blocks = re.findall(r"(?s)```sh\n(.*?)```", PAGES[page].read_text())
    return [[line.partition("  #")[0].strip() for line in block.splitlines()] for block in blocks]


class Shell:
    def __init__(self, folder):
        self.folder = folder
        self.replacements = {}
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        self.environment = {"PATH": path, "HOME": str(folder), "PYTHONUTF8": "1"}

    def add_course(self, *labs):
        copy_course(self.folder)
        shutil.copy(ROOT / "durable_labs/student/workspace/Makefile", self.folder)
        for lab in set(COURSE.labs) - set(COURSE.select(labs)):
            (self.folder / lab.grader.relative_to(ROOT)).unlink()

    def add_class(self):
        with zipfile.ZipFile(self.folder / "submissions.zip", "w") as download:
            download.writestr(f"doejane_123_456_{COURSE.one('101').file_name}", solution("101"))

    def run(self, lines, exits=()):
        """What each printed. `exits` has the codes that are not 0, by line."""
        with ExitStack() as running:
            return [self.start(line, dict(exits).get(line, 0), running) for line in lines]

    def start(self, line, code, running):
        ready = next((said for start, said in READY.items() if line.startswith(start)), None)
        for old, new in self.replacements.items():
            line = line.replace(old, str(new))
        log = running.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(
            line, shell=True, cwd=self.folder, env=self.environment, process_group=0, **streams
        )
        running.callback(end, process)

        def said():
            return os.pread(log.fileno(), 10**7, 0).decode()

        eventually(lambda: process.poll() is not None or (ready and ready in said()), 200)
        assert process.poll() == (None if ready else code), f"{line}\n{said()}"
        return said()


def end(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.fixture
def shell(workspace):
    return Shell(workspace)


def test_every_page_with_examples_has_a_test():
    tested = {name.removeprefix("test_") for name in globals()}
    assert {page.lower() for page in PAGES if examples(page)} <= tested


def test_readme(shell):
    program("bwrap")
    shell.add_course("101")
    shell.add_class()
    shutil.copytree(COURSE.one("101").histories, shell.folder / "histories")
    (shell.folder / "my_app").mkdir()
    (shell.folder / "my_app/workflows.py").write_text(solution("101"))
    [*first, this_suite], beyond = examples("README")
    assert this_suite == "make test"

    untouched, stub, _, solved = shell.run(first, {"make grade LAB=101": 2})
    assert ("lab101_first_activity.md" in untouched, "[todo]" in stub) == (True, True)
    assert "10 / 10 points" in solved
    replayed, graded = shell.run(beyond)
    assert ("1 ok" in replayed, "doejane_123  10 / 10" in graded) == (True, True)


def test_students(shell, tmp_path_factory):
    """The new environment borrows its dependencies, so that no index is needed."""
    pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation"]
    shell.folder = tmp_path_factory.mktemp("home")
    subprocess.run([*pip, ROOT], cwd=shell.folder, check=True)
    shell.environment |= {
        "HOME": str(shell.folder),
        "PYTHONPATH": sysconfig.get_path("purelib"),
        "PIP_NO_DEPS": "1",
        "PIP_NO_INDEX": "1",
        "PIP_IGNORE_INSTALLED": "1",
    }
    script = " && ".join(*examples("students"))

    assert "run   make grade LAB=101" in shell.run([script])[0]


def test_instructors(shell, dev_server):
    program("bwrap")
    shell.add_course("101-105", "201")
    shell.add_class()
    (shell.folder / "roster.csv").write_text("name\nJane Doe\nAl Roe\n")
    shell.replacements = {"temporal.example.edu:7233": dev_server}
    grade, appeal, machines, author = examples("instructors")

    assert "10 / 50" in shell.run(grade)[0]
    assert "10 / 50 points" in shell.run(appeal, {appeal[0]: 1})[0]
    shutil.rmtree(shell.folder / "week1")
    assert "10 / 50" in shell.run(machines)[1]
    assert "0 failed" in shell.run(["labs new 209 refunds", *author])[1]


def test_term(shell, tmp_path_factory):
    """Every file and edit is the page's own, and so are the marks, which were worked out first."""
    program("bwrap")
    root = shell.folder = tmp_path_factory.mktemp("course")
    page = PAGES["term"].read_text()
    service, imports, hidden_check = re.findall(r"(?s)```python\n(.*?)```", page)
    roster, adjustments, expected = re.findall(r"(?s)```csv\n(.*?)```", page)
    start, hand_out, mark_week, mark_exam, join = examples("term")

    shell.run(start)
    hello, exam = Course(root).labs
    write_files(root, {"services/sms.py": service, "roster.csv": roster, "week1.csv": adjustments})
    for path in (exam.solution, exam.exercise(root)):
        path.write_text(path.read_text().replace("TIMEOUT =", f"{imports}\nTIMEOUT ="))
    silent = exam.solution.read_text()
    right = silent.replace('    return f"', '    await sms.send(name)\n    return f"')
    exam.solution.write_text(right)
    append(exam.grader, hidden_check)
    shell.run(hand_out)
    with zipfile.ZipFile(root / "handout.zip") as handout:
        assert not [it for it in handout.namelist() if b"sends_one_text" in handout.read(it)]
        assert b"5 more points" in handout.read(str(exam.lesson.relative_to(root)))

    greeting, files, about = hello.solution.read_text(), {}, {}
    for id, day in {"s1": 1, "s2": 3, "s3": 3, "s4": 1}.items():
        code = greeting.replace("return await", "return") if id == "s4" else greeting
        files[f"submission_{id}/{hello.file_name}"] = code
        time = f"2027-03-0{day} 20:00:00 -05:00"
        about[f"submission_{id}"] = {":submitters": [{":sid": id}], ":created_at": time}
    files["submission_metadata.yml"] = json.dumps(about)
    write_files(root, {"week1.zip": zipped(files)})
    shell.run(mark_week)
    assert gradebook(root / "marks/week1")["Di Fox"]["grader_score"] == "4"
    feedback = (root / "marks/week1/feedback/s4/index.html").read_text()
    assert all(it in feedback for it in ("6 / 10", "gave 4 / 10", "Only an await was missing."))

    loud = right.replace("send(name)", "send(name.upper())")
    answers = {"Ann Lee": right, "s2": loud, "Poe, Cy": silent, "s5": right}
    write_files(root / "exam", {f"{who}/{exam.file_name}": code for who, code in answers.items()})
    shell.run(mark_exam)
    exam.grader.write_text(
        exam.grader.read_text().replace('sent_to == ["Ada"]', "len(sent_to) == 1")
    )
    changed = re.findall(r"(?m)^Changed: .*", shell.run(mark_exam)[0])
    assert changed == re.findall(r"(?m)^Changed: .*", page)

    shell.run(join)
    assert (root / "term.csv").read_text("utf-8-sig") == expected


def test_exports(shell):
    shell.add_course("foundations")
    [lines] = examples("exports")
    shell.run(lines)

    assert [line for line in lines if not (shell.folder / line.split()[-1]).exists()] == []


def test_authoring(shell):
    shell.add_course("103")

    assert "0 failed" in shell.run(*examples("authoring"))[-1]


def test_histories(shell):
    program("chromium")
    shell.add_course("106")
    (shell.folder / "docs").mkdir()
    shell.replacements = {"/tmp/": f"{shell.folder}/", "--headless": "--headless --no-sandbox"}
    shell.run(*examples("histories"))
    assert (shell.folder / "docs/timeline.png").stat().st_size > 20_000

    [(command, shown)] = re.findall(r"(?s)```\n\$ (.*?)\n(.*?)```", PAGES["histories"].read_text())
    assert shell.run([command])[0].split() == shown.split()


def test_replay(shell, dev_server):
    shell.add_course("103")
    asyncio.run(record(shell.folder))
    (shell.folder / "runs").rename(shell.folder / "histories")
    shutil.copy(COURSE.one("103").histories / "parked.json", shell.folder)
    answer(shell.folder / "exercises/1_foundations", "103")
    temporal = [program("temporal"), f"--address={dev_server}", "--namespace=manual"]
    subprocess.run([*temporal, "operator", "namespace", "create"], check=True)
    start = [*temporal, "workflow", "start", "--type=Receipt", "--task-queue=shop", '--input="x"']
    eventually(lambda: subprocess.run(start).returncode == 0)
    eventually(lambda: b"Total: 1" in subprocess.check_output([*temporal, "workflow", "count"]))
    shell.environment["TEMPORAL_NAMESPACE"] = "manual"
    shell.replacements = {"localhost:7233": dev_server}

    folder, lab, fetched = shell.run(*examples("replay"))
    assert ("3 ok" in folder, "1 ok" in lab, "1 ok" in fetched) == (True, True, True)


def test_live(shell):
    program("temporal")
    program("curl")
    shell.add_course("103")
    answer(shell.folder / "exercises/1_foundations", "103")
    live, port = Live(ROOT, free_port()), free_port()
    options = f"--port {live.port} --ui-port {free_port()}"
    shell.replacements = {"live server": f"live server {options}", "3310": port}
    shell.environment["TEMPORAL_ADDRESS"] = f"127.0.0.1:{live.port}"
    [server, *first], (order, pay, ask), debug = examples("live")

    with ExitStack() as running:
        shell.start(server, 0, running)
        assert shell.run(first)[-1].splitlines()[-1] == "9"
        assert "Started" in shell.run(debug)[-1]
        with live.spawn("api", "--from", "solutions", "--port", port) as api:
            api.expect("Serving")
            shell.replacements["curl"] = "curl --silent --fail --noproxy '*'"
            shell.replacements["sandwich-1f0c92ab"] = json.loads(shell.run([order])[0])["id"]
            shell.run([pay])
            assert json.loads(shell.run([ask])[0])["status"]
