"""`labs watch`, in a real terminal and through a pipe."""

import signal
import subprocess

import psutil
import pytest
from kit import COURSE, LABS, eventually, solution
from terminal import terminal

from durable_labs.course import stubs

LAB = COURSE.one("101")


def save_by_rename(path, text):
    """As Vim does: for a moment there is no file."""
    path.rename(path.with_name(f"{path.name}~"))
    path.with_name("draft").write_text(text)
    path.with_name("draft").rename(path)


@pytest.mark.slow
def test_a_lab_from_stub_to_pass(workspace):
    path = LAB.exercise(workspace)
    with terminal(["env", "NO_COLOR=1", "PAGER=cat", *LABS, "watch"], workspace) as window:
        window.shows("✗ add returns the sum", "On lab 101", "q quit")
        assert "\x1b[31m" not in window.tmux("capture-pane", "-pe")
        window.type("h")
        window.shows("task 1", "Hint 1 of 3")

        todo = next(
            line
            for line in stubs.pristine(LAB).splitlines()
            if "Task 1" in line and "raise" in line
        )
        path.write_text(stubs.pristine(LAB).replace(todo, "    return input.a + input.b"))
        window.shows("✓ add returns the sum", "3 / 10 points", "q quit")
        window.type("h")
        window.shows("task 2", "Hint 1 of 3")

        save_by_rename(path, solution("101"))
        window.shows("10 / 10 points", "On to 102", "On lab 102")
        for key, text in [("l", "1 of "), ("s", "Watch it live"), ("p", "10 / 10 points")]:
            window.type(key)
            window.shows(text, "q quit")
        window.type("n")
        window.shows("102  Chain", "On lab 102")
        window.type("q")
        window.shows("exit=0", " icanon")


@pytest.mark.slow
def test_a_save_cancels_the_grading_under_way(workspace):
    path, began = LAB.exercise(workspace), workspace / "began"
    stuck = (
        f"    import os, threading; open({str(began)!r}, 'w').write(str(os.getpid()))\n"
        "    threading.Event().wait()\n    return input.a"
    )
    path.write_text(solution("101", ("    return input.a", stuck)))
    with terminal([*LABS, "watch"], workspace) as window:
        host = int(eventually(lambda: began.exists() and began.read_text()))
        path.write_text(solution("101"))
        window.shows("On to 102")
        assert "✗" not in window.tmux("capture-pane", "-p", "-S", "-")
        eventually(lambda: not psutil.pid_exists(host))


def test_it_works_through_a_pipe_and_ends_on_ctrl_c(workspace):
    with subprocess.Popen(
        [*LABS, "watch", "102"],
        cwd=workspace,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as watch:
        try:
            lines = iter(watch.stdout)
            next(line for line in lines if "On lab 102" in line)
            LAB.exercise(workspace).write_text("def (")
            assert next(line for line in lines if line.strip()) == "101  Your first activity\n"
            watch.send_signal(signal.SIGINT)
            rest = "".join(lines)
            assert (watch.wait(), "Traceback" in rest, "\x1b" in rest) == (130, False, False)
        finally:
            watch.kill()


def test_the_pager_draws_a_lesson_without_spelling_out_its_colours(workspace):
    with terminal(["env", "-u", "PAGER", "LESS=-X", *LABS, "show"], workspace) as window:
        window.shows("activity")
        assert "ESC" not in window.screen
