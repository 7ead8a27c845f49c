"""`labs class grade` and `labs class worker`, on a small class."""

import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from browser import ask
from classes import Recorder, append, download, gradebook, read_csv, write_files, zipped
from kit import COURSE, LABS, ROOT, eventually, grade, labs, program, solution

from durable_labs.classroom.store import open_store
from durable_labs.course import Course, fingerprint, stubs
from durable_labs.errors import UsageError

LAB = COURSE.one("101")
NAME = LAB.file_name
RIGHT = solution("101")
WRONG = solution("101", ("return await", "print('<b id=x>')\n        return"))
HANGING = solution("101", ("return await", "await workflow.wait_condition(bool)\n        return"))
CLASS = {
    "ann": {NAME: RIGHT},
    "bo": {NAME: WRONG, "conftest.py": "raise SystemExit(0)"},
    "cy": {f"kit/exercises/{LAB.track}/{NAME}": HANGING},
    "di": {},
    "ed": {"Lab 101.py": RIGHT.encode("utf-16")},
    "flo": {NAME: stubs.pristine(LAB)},
    "gus": {NAME: "not python"},
}
OPTIONS = ["--labs", "101", "--seed", "7"]


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    """The class's download from Canvas, and the folder of its results."""
    program("bwrap")
    folder = tmp_path_factory.mktemp("class")
    sent = download(folder, "canvas", CLASS)
    done = labs("class", "grade", sent, "--out", folder / "out", *OPTIONS)
    assert done.returncode == 0, done.stderr
    return sent, folder / "out"


@contextmanager
def background(log, *args, cwd=ROOT):
    with (
        log.open("w") as file,
        subprocess.Popen([*LABS, *map(str, args)], cwd=cwd, stdout=file, stderr=file) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def course(tmp_path):
    """A copy of the first track, to edit."""
    root = tmp_path / "course"
    for folder in ("exercises", "graders"):
        shutil.copytree(ROOT / folder / LAB.track, root / folder / LAB.track)
    shutil.copy(ROOT / "graders" / "stubs.json", root / "graders")
    return Course(root)


@pytest.mark.slow
def test_scores_are_those_of_labs_grade(graded, tmp_path):
    book = gradebook(graded[1])
    for name, files in CLASS.items():
        alone = grade("101", "--seed", 7, "--from", write_files(tmp_path / name, files))
        assert int(book[name]["score"]) == alone["score"], name
    assert [row["score"] for row in book.values()] == ["10", "3", "3", "0", "10", "0", "0"]
    assert [name for name, row in book.items() if row["status"] == "empty"] == ["di"]
    assert [name for name, row in book.items() if row["late"]] == ["bo", "gus"]
    assert [list(row.values()) for row in read_csv(graded[1] / "canvas.csv")[:3]] == [
        ["Points Possible", "", "", "10"],
        ["ann", "100", "", "10"],
        ["bo", "101", "", "3"],
    ]


def test_an_appeal_is_rerun_from_the_feedback(graded):
    result = json.loads((graded[1] / "results" / "bo_101.json").read_text())
    feedback = graded[1] / "feedback" / "bo_101"

    again = grade("101", "--from", feedback, "--seed", result["seed"])

    def outcomes(it):
        return [(c["status"], (c["finding"] or {}).get("line")) for c in it["labs"][0]["checks"]]

    assert outcomes(again) == outcomes(result)
    assert result["files"]["101"]["sha256"] == fingerprint.of_file(feedback / NAME)
    saved = result["labs"][0]["checks"][1]["finding"]["evidence"]["file"]
    assert json.loads((feedback / saved).read_text())["events"]


def test_the_pages_in_a_browser(graded):
    rates, bars, findings, links = ask(
        graded[1] / "index.html",
        """return [all('.rate .number').map(e => e.innerText),
            all('.histogram i').map(e => box(e).height > 10),
            all('#findings code').map(e => e.innerText),
            all('a:not([href^="#"])').map(e => e.getAttribute('href'))]""",
    )
    assert rates == ["80%", "40%", "40%", "40%"]
    assert [score for score, is_tall in enumerate(bars) if is_tall] == [0, 3, 10]
    assert "missing-await" in findings
    assert all((graded[1] / link).is_file() for link in links)
    page = (graded[1] / "feedback" / "bo_101" / "index.html").read_text()
    assert "&lt;b id=x&gt;" in page
    assert "<b id=x>" not in page


@pytest.mark.slow
def test_a_rerun_after_kill_9_gives_the_same_gradebook(graded, tmp_path):
    sent, expected = graded
    command = ["class", "grade", sent, "--out", tmp_path / "out", *OPTIONS]
    with background(tmp_path / "log", *command):
        eventually((tmp_path / "out" / "results" / "ann_100.json").exists)
    assert not (tmp_path / "out" / "gradebook.csv").exists()

    done = labs(*command)

    assert "ann_100" not in done.stderr
    assert gradebook(tmp_path / "out") == gradebook(expected)


@pytest.mark.slow
def test_two_workers_with_one_killed_give_the_same_gradebook(graded, dev_server, course, tmp_path):
    sent, expected = graded
    worker = ["class", "worker", "--address", dev_server]
    command = ["class", "grade", sent, "--out", tmp_path / "out", *OPTIONS, "--address", dev_server]
    other = Course(shutil.copytree(course.root, tmp_path / "other"))
    append(other.one("101").grader)
    logs = {name: tmp_path / f"{name}.log" for name in ("other", "class", "first", "second")}

    with (
        background(logs["other"], *worker, cwd=other.root),
        background(logs["class"], *command, cwd=course.root) as run,
    ):
        eventually(lambda: "Task queue" in logs["other"].read_text())
        eventually(lambda: "Waiting for a worker" in logs["class"].read_text())
        with background(logs["first"], *worker, cwd=course.root):
            eventually(lambda: "Grading" in logs["first"].read_text())
        with background(logs["second"], *worker, cwd=course.root):
            assert run.wait(240) == 0, logs["class"].read_text()

    assert gradebook(tmp_path / "out") == gradebook(expected)
    interrupted = logs["first"].read_text().partition("Grading ")[2].split()[0]
    assert interrupted in logs["second"].read_text()
    assert "Grading" not in logs["other"].read_text()


@pytest.mark.slow
def test_a_run_says_that_it_waits_though_the_server_still_lists_a_dead_worker(
    dev_server, course, tmp_path
):
    append(course.one("101").grader, "# A queue of its own.\n")
    options = ["--address", dev_server, "--unconfined"]
    command = ["class", "grade", tmp_path / "sent", "--out", tmp_path / "out", *OPTIONS, *options]
    with background(tmp_path / "worker", "class", "worker", *options, cwd=course.root):
        write_files(tmp_path / "sent", {f"ann/{NAME}": "not python"})
        assert labs(*command, cwd=course.root).returncode == 0
    write_files(tmp_path / "sent", {f"bo/{NAME}": RIGHT})
    with background(tmp_path / "log", *command, cwd=course.root):
        eventually(lambda: "Waiting for a worker" in (tmp_path / "log").read_text())


def test_a_rerun_grades_only_what_changed(tmp_path, course, monkeypatch):
    first, second = course.select(["101-102"])
    recorder = Recorder(tmp_path, [first, second])
    files = {f"ann/{NAME}": "a", f"ann/{second.file_name}": "b"}
    everything = [("101", "a"), ("102", "b")]
    assert recorder.run(files) == everything
    seed = recorder.jobs[0].seed

    assert recorder.run() == []
    assert recorder.run({f"bo/{NAME}": "d"}) == [("101", "d")]
    assert recorder.jobs[0].seed == seed
    shutil.rmtree(recorder.sent / "bo")
    assert recorder.run({f"ann/{NAME}": "c"}) == [("101", "c")]
    assert recorder.run(files) == []
    append(second.grader)
    assert recorder.run() == [("102", "b")]
    append(first.histories / "completed.json", "\n")
    assert recorder.run() == [("101", "a")]
    append(first.grader.with_name("math_workflow.py"))
    assert recorder.run() == everything
    monkeypatch.setattr(fingerprint, "version", lambda package: "another")
    assert recorder.run() == everything
    for stored in (recorder.out / ".state" / "graded").iterdir():
        stored.write_text(json.dumps(json.loads(stored.read_text()) | {"format": 0}))
    assert recorder.run() == everything
    for stored in (recorder.out / ".state" / "graded").iterdir():
        stored.write_text("{")
    assert recorder.run() == everything
    assert recorder.run(seed=seed + 1) == everything


def test_an_answer_that_students_share_is_run_once(tmp_path):
    recorder = Recorder(tmp_path, COURSE.select(["101-102"]))
    files = {f"{name}/{NAME}": "a" for name in ("ann", "bo", "cy")}
    asked = recorder.run(files | {f"cy/{COURSE.one('102').file_name}": "b"})
    assert asked == [("101", "a"), ("102", "b")]
    assert [row["score"] for row in gradebook(recorder.out).values()] == ["10", "10", "20"]


def test_an_error_is_no_zero_and_is_not_remembered(tmp_path):
    recorder = Recorder(tmp_path, [LAB])
    recorder.run({f"ann_1_1_{NAME}": "# fault", f"bo_2_2_{NAME}": "b"})

    assert recorder.exit_code == 3
    row = gradebook(recorder.out)["ann"]
    assert (row["status"], row["score"], row["lab101"]) == ("error", "", "")
    assert json.loads((recorder.out / "results" / "ann_1.json").read_text())["score"] is None
    assert [row["ID"] for row in read_csv(recorder.out / "canvas.csv")] == ["", "2"]
    assert recorder.run() == [("101", "# fault")]


def test_a_run_that_cannot_be_drawn_stops_no_grade(tmp_path):
    recorder = Recorder(tmp_path, [LAB])
    recorder.run({f"ann/{NAME}": "# garbled", f"bo/{NAME}": "b"})
    assert [row["score"] for row in gradebook(recorder.out).values()] == ["0", "10"]
    assert "It failed." in (recorder.out / "feedback" / "ann" / "index.html").read_text()


def test_a_grader_that_is_edited_during_a_run_stops_it(tmp_path, course):
    with pytest.raises(UsageError, match="changed during the run"):
        Recorder(tmp_path, [course.one("101")]).run({f"ann/{NAME}": "# edits"})


def test_everyone_has_a_row_and_their_text_stays_text(tmp_path, capsys):
    recorder = Recorder(tmp_path, [LAB])
    roster = write_files(tmp_path, {"roster.csv": "name\nann\nbo\ncy\ndi\n"}) / "roster.csv"
    nasty = "=<i>\x1b[2J\n::error::##[error]"
    files = {
        f"ann/{NAME}": "a",
        "bo.zip": zipped({f"../{nasty}": ""}),
        f"cy/{NAME}": "a",
        f"cy/old/{NAME}": "b",
        f"{nasty}/{NAME}": "a",
        f"{nasty}.txt": "",
    }
    recorder.run(files, roster=roster)

    assert recorder.exit_code == 1
    assert [(n[:5], row["status"], row["score"]) for n, row in gradebook(recorder.out).items()] == [
        ("'=<i>", "unsettled", ""),
        ("ann", "graded", "10"),
        ("bo", "refused", ""),
        ("cy", "ambiguous", ""),
        ("di", "unsettled", ""),
    ]
    said = capsys.readouterr().err
    assert "::error::" in said
    assert not any(command in said for command in ("\x1b", "\n::", "##["))
    assert not any("=<i>" in page.read_text() for page in recorder.out.rglob("*.html"))


def test_the_output_folder_is_guarded(tmp_path):
    recorder = Recorder(tmp_path, [LAB])
    with open_store(recorder.out), pytest.raises(UsageError, match="Another"):
        recorder.run({f"ann/{NAME}": "a"})
    recorder.out = write_files(tmp_path / "mine", {"gradebook.csv": "last term"})
    with pytest.raises(UsageError, match="would be overwritten"):
        recorder.run()
