"""Bring a clone up to date, where `git pull` would stop at an answer whose stub has changed.

This file imports nothing of the kit's, so that it can also run straight from a fetched commit:

    git fetch && git show '@{u}:durable_labs/student/clone.py' | python3 -
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

UPSTREAM = "@{upstream}"


class NotUpdated(Exception):
    """The clone is as it was."""


class Clone:
    def __init__(self, root: Path) -> None:
        self._root = root

    def update(self) -> list[str]:
        """Merge the upstream branch, and say what was done. Raises NotUpdated."""
        self._require_rest()
        self._git("fetch", "--quiet")
        base = self._git("merge-base", "HEAD", UPSTREAM).strip()
        if base == self._git("rev-parse", UPSTREAM).strip():
            return ["The course is up to date."]

        changed = self._changed(base, UPSTREAM)
        committed = self._changed(base, "HEAD")
        edited = self._changed("HEAD") | self._names("ls-files", "--others")
        in_the_way = sorted(changed & (committed | edited))
        mine = {
            name: (self._root / name).read_bytes()
            for name in in_the_way
            if self._holds_work(name, base)
        }
        answers = {name for name in mine if not name.endswith(".md")}
        backup = self._back_up(mine)
        put_back = set(mine)
        try:
            self._git("reset", "--quiet", "--", "exercises")
            self._check_out("HEAD", in_the_way)
            self._merge(ours=answers & committed, theirs=changed - (answers & committed))
            put_back = answers
        finally:
            for name in put_back:
                (self._root / name).parent.mkdir(parents=True, exist_ok=True)
                (self._root / name).write_bytes(mine[name])

        lines = [f"{'kept' if name in answers else 'replaced':<9}{name}" for name in mine]
        if answers:
            lines += [
                "A kept answer is as you left it, though its stub has changed. To see how:",
                f"  git diff {base[:12]} '@{{u}}' -- FILE",
                "`make reset LAB=N` backs up your answer and brings the new stub.",
            ]
        if backup:
            lines.append(f"Your copy of each file above is in {backup}.")
        return [*lines, "The course is updated, and no answer was changed. Next: make"]

    def _require_rest(self) -> None:
        if not (self._root / ".git").exists():
            raise NotUpdated(f"{self._root} is not the top folder of a git clone.")
        if self._git("ls-files", "--unmerged") or self._is_merging():
            raise NotUpdated("Git is in the middle of a merge. `git status` says how to end it.")

    def _is_merging(self) -> bool:
        return self._run("rev-parse", "--verify", "MERGE_HEAD").returncode == 0

    def _holds_work(self, name: str, base: str) -> bool:
        """False for a file that was deleted, or in which an editor only changed white space."""
        path = self._root / name
        handed_out = self._run("show", f"{base}:{name}").stdout
        return path.is_file() and _lines(path.read_bytes()) != _lines(handed_out)

    def _back_up(self, files: dict[str, bytes]) -> Path | None:
        """The files are out of their places during the merge, and the power could fail then."""
        if not files:
            return None
        backups = self._root / ".labs" / "backups"
        backups.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="update-", dir=backups))
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        return folder.relative_to(self._root)

    def _merge(self, ours: set[str], theirs: set[str]) -> None:
        """Each of these files is taken whole from one side, never mixed line by line."""
        merge = self._run("merge", "--ff", "--no-commit", "--no-autostash", UPSTREAM)
        if not self._is_merging():
            if merge.returncode:
                raise NotUpdated(_complaint(merge))
            return
        try:
            self._check_out("HEAD", sorted(ours))
            self._check_out(UPSTREAM, sorted(theirs))
            if conflicts := self._git("diff", "--name-only", "--diff-filter=U"):
                raise NotUpdated(f"Your commits and the course's both change:\n{conflicts.strip()}")
            self._git("commit", "--quiet", "--message", "Update the course")
        except BaseException:
            self._run("merge", "--abort")
            raise

    def _check_out(self, commit: str, names: list[str]) -> None:
        """Make these files as they are in the commit, which removes those that it lacks."""
        there = self._names("ls-tree", "-r", "--name-only", commit)
        for name in names:
            if name in there:
                self._git("checkout", commit, "--", name)
            else:
                self._git("update-index", "--force-remove", "--", name)
                (self._root / name).unlink(missing_ok=True)

    def _changed(self, *commits: str) -> set[str]:
        return self._names("diff", "--name-only", "--no-renames", *commits)

    def _names(self, command: str, *arguments: str) -> set[str]:
        return set(self._git(command, "-z", *arguments, "--", "exercises").split("\0")) - {""}

    def _git(self, *arguments: str) -> str:
        done = self._run(*arguments)
        if done.returncode:
            raise NotUpdated(_complaint(done))
        return os.fsdecode(done.stdout)

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(["git", *arguments], cwd=self._root, capture_output=True)


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return f"`git {done.args[1]}` failed. {os.fsdecode(done.stderr or done.stdout)}".strip()


def _lines(text: bytes) -> list[bytes]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


if __name__ == "__main__":
    try:
        print("\n".join(Clone(Path.cwd()).update()))
    except (NotUpdated, OSError) as error:
        sys.exit(f"The course was not updated. {error}")
