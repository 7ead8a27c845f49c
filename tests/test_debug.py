"""Breakpoints, in a real terminal."""

import os
import pty
import select
import subprocess

import pytest
from kit import LABS, answer, eventually, grade, labs

IN_WORKFLOW = ("        doubled = await", "        breakpoint()\n        doubled = await")
IN_ACTIVITY = ("    return input.a", "    breakpoint()\n    return input.a")


@pytest.mark.slow
def test_the_debugger_stops_in_an_activity_and_then_in_the_workflow(tmp_path):
    answer(tmp_path, "103", IN_WORKFLOW, IN_ACTIVITY)
    screen, terminal = pty.openpty()
    seen = bytearray()

    def shows(text):
        while select.select([screen], [], [], 0)[0]:
            seen.extend(os.read(screen, 4096))
        return text in seen

    command = [*LABS, "grade", "103", "--from", ".", "--check", "subtracts", "--debug"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=terminal, stdout=terminal) as grader:
        try:
            eventually(lambda: shows(b"add()") and shows(b"(Pdb)"))
            os.write(screen, b"p input\n")
            eventually(lambda: shows(b"MathInput(a=3, b=4)"))
            while not shows(b"run()"):
                seen.clear()
                os.write(screen, b"c\n")
                eventually(lambda: shows(b"(Pdb)"))
            os.write(screen, b"p total * 1000\nc\n")
            eventually(lambda: shows(b"7000") and shows(b"3 / 3 points"))
            assert grader.wait(60) == 0
        finally:
            grader.kill()


@pytest.mark.slow
def test_a_forgotten_breakpoint_costs_nothing(tmp_path):
    answer(tmp_path, "103", IN_WORKFLOW, IN_ACTIVITY)
    [check] = grade("103", "--from", tmp_path, "--check", "subtracts")["labs"][0]["checks"]
    assert check["status"] == "passed"
    assert "add --debug" in check["output"]


@pytest.mark.slow
def test_debugging_needs_one_lab():
    assert labs("grade", "101", "102", "--debug").returncode == 2
