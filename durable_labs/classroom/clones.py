"""Students' git repositories: clone them, and read when each was last committed to."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from urllib.parse import quote

from durable_labs.classroom.console import log_line
from durable_labs.classroom.people import Person, safe_key
from durable_labs.errors import UsageError
from durable_labs.files import write_whole
from durable_labs.text import shorten

_FAILED = "clone-failed.txt"
_AT_ONCE, _SECONDS = 4, 300


def clone_class(people: Sequence[Person], url: str, out: Path) -> int:
    """The exit code: 1 if some repository could not be cloned."""
    if "{username}" not in url:
        raise UsageError("--url needs {username} where each student's username goes.")
    if not any(person.login for person in people):
        raise UsageError("The roster needs a column called username or github_username.")
    if not shutil.which("git"):
        raise UsageError("git was not found. Install it.")
    try:
        out.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            problems = list(pool.map(partial(_clone, url=url, out=out), people))
    except OSError as error:
        raise UsageError(f"Cannot write to {out}: {error.strerror}.") from None
    for person, problem in zip(people, problems, strict=True):
        if problem:
            log_line(f"Not cloned: {person.key}. {problem}")
    print(f"{problems.count('')} of {len(people)} repositories are in {out}.")
    return int(any(problems))


def _clone(person: Person, url: str, out: Path) -> str:
    """Why it failed, if it did. It then leaves a file, so that grading gives a blank, not a 0."""
    folder = out / safe_key(person.login or person.key)
    if folder.exists() and [it.name for it in folder.iterdir()] != [_FAILED]:
        return ""
    problem = "The roster has no username."
    if person.login:
        with tempfile.TemporaryDirectory(prefix=".", dir=out) as staging:
            made = Path(staging, "clone")
            problem = _fetch(url.replace("{username}", quote(person.login, safe="")), made)
            if not problem:
                (folder / _FAILED).unlink(missing_ok=True)
                made.rename(folder)
    if problem:
        write_whole(folder / _FAILED, problem.encode())
    return problem


def _fetch(url: str, folder: Path) -> str:
    command = ["git", "clone", "--quiet", "--depth=1", "--no-local", "--", url, str(folder)]
    try:
        done = _run(command, _SECONDS, GIT_TERMINAL_PROMPT="0")
    except subprocess.TimeoutExpired:
        return f"It took more than {_SECONDS} seconds."
    return f"git failed: {shorten(done.stderr, 300)}" if done.returncode else ""


def last_commit_time(folder: Path) -> datetime | None:
    """None for what is not a clone. The student's own git configuration can start nothing."""
    if not (folder / ".git").is_dir():
        return None
    command = ["git", f"--git-dir={folder / '.git'}", "cat-file", "commit", "HEAD"]
    try:
        commit = _run(command, 10, GIT_ALLOW_PROTOCOL="", GIT_NO_LAZY_FETCH="1").stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"(?m)^committer .* (\d{1,10}) [+-]\d+$", commit)
    return datetime.fromtimestamp(int(found[1]), UTC) if found else None


def _run(command: list[str], seconds: int, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=seconds,
    )
