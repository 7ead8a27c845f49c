"""What `make` does before the kit exists. Scripts stand in for Pythons and for uv."""

import re
import shutil
import subprocess
import sys

import pytest
from kit import ROOT
from packaging.requirements import Requirement

from durable_labs import binary
from durable_labs.errors import KitError

OLD_PYTHON = "exit 1"
# It answers the questions, makes a .venv around a copy of itself, and logs each call.
NEW_PYTHON = r"""
echo "${0##*/} $*" >> "$HOME/log"
case "$*" in
    *"venv "*) mkdir -p .venv/bin .venv/lib/python/site-packages; cp "$0" .venv/bin/python ;;
    *--editable*)
        pwd > .venv/lib/python/site-packages/_durable_labs.pth
        printf '#!/bin/sh\necho "labs $*"; test "$1" = list\n' > .venv/bin/labs
        chmod +x .venv/bin/labs ;;
esac
"""


class Laptop:
    def __init__(self, home):
        self.home, self.clone, self._programs = home, home / "my labs", home / "bin"
        self._programs.mkdir()
        for name in ("make", "sh", "cat", "rm", "mkdir", "cp", "chmod", "touch"):
            (self._programs / name).symlink_to(shutil.which(name))
        student = "durable_labs/student"
        shutil.copytree(ROOT / student, self.clone / student)
        for name in ("Makefile", "requirements.lock"):
            shutil.copy2(ROOT / name, self.clone)

    def install(self, name, script):
        (self._programs / name).write_text(f"#!/bin/sh\n{script}")
        (self._programs / name).chmod(0o755)

    def make(self, *arguments):
        """Its outcome, and what it asked of Python and uv."""
        (self.home / "log").write_text("")
        environment = {"PATH": str(self._programs), "HOME": str(self.home)}
        done = subprocess.run(
            ["make", *arguments], cwd=self.clone, env=environment, capture_output=True, text=True
        )
        return done, (self.home / "log").read_text()


@pytest.fixture
def laptop(tmp_path):
    laptop = Laptop(tmp_path)
    laptop.install("python3", OLD_PYTHON)
    return laptop


def test_bare_make_finds_a_newer_python_and_sets_up_once(laptop):
    laptop.install("python3.12", NEW_PYTHON)
    done, asked = laptop.make()
    assert (done.returncode, done.stdout) == (0, "labs list\n"), done.stderr
    assert "python3.12 -m venv .venv" in asked
    done, asked = laptop.make("grade")
    assert (done.returncode, done.stdout, asked) == (2, "labs grade\n", "")


def test_without_a_python_one_line_says_how_to_get_one(laptop):
    advice, _from_make = laptop.make()[0].stderr.splitlines()
    assert "brew install python" in advice
    assert not (laptop.clone / ".venv").exists()


def test_a_python_that_is_named_is_never_replaced_by_another(laptop):
    laptop.install("python3.12", NEW_PYTHON)
    assert "python3 is not Python 3.11" in laptop.make("PYTHON=python3")[0].stderr


@pytest.mark.parametrize(("arguments", "installer"), [([], "uv"), (["UV="], "python -m")])
def test_uv_is_used_unless_it_is_turned_off(laptop, arguments, installer):
    laptop.install("uv", NEW_PYTHON)
    laptop.install("python3.12", NEW_PYTHON)
    done, asked = laptop.make(*arguments)
    assert (done.returncode, asked.count(f"{installer} pip install")) == (0, 2)


@pytest.mark.parametrize("how", [shutil.move, shutil.copytree])
def test_a_clone_in_a_new_place_repairs_its_environment(laptop, how):
    laptop.install("python3.12", NEW_PYTHON)
    laptop.make()
    (laptop.clone / ".venv/temporal").mkdir()
    laptop.clone = how(laptop.clone, laptop.home / "it's $elsewhere, now")
    assert "-m venv" in laptop.make()[1]
    assert laptop.make()[1] == ""
    assert (laptop.clone / ".venv/temporal").exists()


def test_an_environment_that_is_only_linked_to_is_not_emptied(laptop):
    laptop.install("python3.12", NEW_PYTHON)
    (laptop.home / "theirs/lib").mkdir(parents=True)
    (laptop.clone / ".venv").symlink_to(laptop.home / "theirs")
    assert laptop.make()[0].returncode == 0
    assert [it.name for it in (laptop.home / "theirs").iterdir()] == ["lib"]


def test_on_musl_it_says_why_there_is_no_test_server(monkeypatch):
    monkeypatch.delenv("LABS_TEST_SERVER", raising=False)
    monkeypatch.setattr(binary.sysconfig, "get_config_var", lambda _: "x86_64-pc-linux-musl")
    with pytest.raises(KitError, match="glibc"):
        binary.server_binary.__wrapped__()


MACHINES = {
    "intel-mac": ("darwin", "x86_64", ["macosx_13_0_x86_64"]),
    "arm-mac": ("darwin", "arm64", ["macosx_13_0_arm64"]),
    "arm-linux": ("linux", "aarch64", ["manylinux_2_28_aarch64", "manylinux2014_aarch64"]),
}


@pytest.mark.slow
@pytest.mark.parametrize("machine", MACHINES)
def test_the_locks_install_from_wheels_alone(machine, tmp_path):
    """It asks the package index. pip would judge the markers by this machine, so we do that."""
    system, processor, tags = MACHINES[machine]
    there = {"sys_platform": system, "platform_machine": processor}
    text = "".join(path.read_text() for path in ROOT.glob("requirements*.lock"))
    locked = map(Requirement, re.findall(r"(?m)^(\w.*?) \\$", text))
    pins = {
        f"{it.name}{it.specifier}" for it in locked if not it.marker or it.marker.evaluate(there)
    }
    assert any(pin.startswith("cryptography==") for pin in pins)
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--no-deps"]
    command += ["--only-binary=:all:", f"--target={tmp_path}"]
    command += [f"--platform={tag}" for tag in tags]
    done = subprocess.run([*command, *pins], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
