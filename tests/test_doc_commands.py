"""The commands that the docs and the lessons give are real."""

import re
import shlex

import click
import pytest
from kit import COURSE, ROOT, answer, labs

from durable_labs import cli

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *(lab.lesson for lab in COURSE.labs)]


def commands_in(page):
    text = page.read_text()
    lines = re.findall(r"(?m)^(labs .+)$", text) + re.findall(r"`(labs [^`]+)`", text)
    return [shlex.split(part, comments=True) for line in lines for part in line.split("&&")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_exists(page):
    for _, *words in commands_in(page):
        command = cli.labs
        while isinstance(command, click.Group) and words and words[0].isalnum():
            assert words[0] in command.commands, words
            command = command.commands[words.pop(0)]
        known = {"--help", "--version", *(name for param in command.params for name in param.opts)}
        used = {word.partition("=")[0] for word in words if word.startswith("--")}
        assert used <= known, words


@pytest.mark.slow
def test_the_readme_shows_a_real_failure_and_its_command_works(tmp_path):
    shown = re.search(r"(?s)```\n(103 .*?)```", (ROOT / "README.md").read_text())[1]
    answer(tmp_path / "exercises/1_foundations", "103", ("self.value is not None", "self.value"))
    assert labs("grade", "103", cwd=tmp_path).stdout.startswith(shown)

    command = shlex.split(shown.partition("See the run: labs ")[2])
    assert "submit(0)" in labs(*command, cwd=tmp_path).stdout
