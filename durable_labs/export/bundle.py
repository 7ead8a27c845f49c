"""Gather a bundle's files, and write them as a folder or a zip."""

import json
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib.metadata import requires
from pathlib import Path

import durable_labs
from durable_labs.course import LabSpec, stubs
from durable_labs.course.answers import Answer
from durable_labs.course.own_services import service_files
from durable_labs.errors import UsageError
from durable_labs.export.lab_files import public_lab, require_nothing_hidden, whole_lab
from durable_labs.files import show_path

_ENGINE = Path(durable_labs.__file__).parent
_TEMPLATES = Path(__file__).with_name("templates")
_SCRIPTS = {"setup.sh", "run_autograder", "autograder.py"}
_NEXT = {
    "student": "Students run `make grade` in it.",
    "gradescope": "Upload it, as a zip, under Configure Autograder.",
    "actions": "Push it to a repository of its own. Its README says how students' work uses it.",
    "gitlab": "Push it to a project of its own. Its README says how students' work uses it.",
    "classroom50": "Commit its contents as CLASSROOM/autograders/ASSIGNMENT/ in classroom50.",
}


def write_bundle(kind: str, labs: Sequence[LabSpec], out: Path, seed: int | None) -> str:
    """Gives what to do next. Nothing is left at `out` unless all of it is."""
    if not labs:
        raise UsageError("There are no labs.")
    if kind == "student" and seed is not None:
        raise UsageError("A hand-out has no seed: students choose theirs with `labs grade --seed`.")
    is_public = kind != "gradescope"
    course = dict(_course(labs, is_public))
    if is_public:
        require_nothing_hidden(labs, course)
    files = dict(_engine()) | course | _entry_points(kind, labs)
    if kind != "student":
        seed = secrets.randbelow(10**6) if seed is None else seed
        files["autograder.json"] = json.dumps({"seed": seed}).encode()
    _write(files, out)
    return f"Wrote {out}, with {len(labs)} lab{'s' if len(labs) > 1 else ''}. {_NEXT[kind]}"


def write_kit(out: Path) -> str:
    """The engine alone, as a project that pip installs."""
    _write(dict([*_engine(), *_templates("kit")]), out)
    return f"Wrote {out}, with Durable Labs {durable_labs.__version__}."


def _engine() -> Iterator[tuple[str, bytes]]:
    for path in _files(_ENGINE):
        if not path.is_relative_to(_ENGINE / "_course"):
            yield str(path.relative_to(_ENGINE.parent)), path.read_bytes()
    if licence := _shipped("LICENSE"):
        yield "LICENSE", licence
    unlocked = [*(requires("durable-labs") or ()), "hatchling", "editables", ""]
    yield "requirements.lock", _shipped("requirements.lock") or "\n".join(unlocked).encode()


def _shipped(name: str) -> bytes | None:
    """A file from the root of the kit, whether that is a wheel, a clone or a hand-out."""
    paths = (_ENGINE / "_course" / name, _ENGINE.parent / name)
    return next((path.read_bytes() for path in paths if path.is_file()), None)


def _course(labs: Sequence[LabSpec], is_public: bool) -> Iterator[tuple[str, bytes]]:
    """Stubs come from the store, for the instructor may have solved those in exercises/."""
    for lab in labs:
        if not stubs.pristine(lab):
            raise UsageError(f"Lab {lab.id} has no saved stub. Run `labs record {lab.id} --stub`.")
        _require_saved_stub(lab)
        yield str(lab.exercise(Path())), stubs.pristine(lab).encode()
        for path, data in (public_lab(lab) if is_public else whole_lab(lab)).items():
            yield str(path.relative_to(lab.root)), data
    for path in service_files(labs[0].root):
        yield str(path.relative_to(labs[0].root)), path.read_bytes()
    store = {lab.file_name: stubs.pristine(lab).split("\n") for lab in labs}
    yield "graders/stubs.json", json.dumps(store, indent=1).encode()


def _require_saved_stub(lab: LabSpec) -> None:
    """An edited exercise is a newer stub if it still has a part to do, and otherwise an answer."""
    exercise = Answer.read(lab.exercise(lab.root))
    if not exercise.is_started(lab):
        return
    if "TODO" in exercise.source or "NotImplementedError" in exercise.source:
        raise UsageError(
            f"{show_path(exercise.path)} is not the saved stub. To hand it out, run "
            f"`labs record {lab.id} --stub`. If it holds your own answer, `labs reset {lab.id}`."
        )
    print(f"Exporting the saved stub, not {show_path(exercise.path)}.", file=sys.stderr)


def _templates(kind: str) -> Iterator[tuple[str, bytes]]:
    """They end in .in, and spell a leading dot as `dot-`, so that no tool acts on them here."""
    for path in _files(_TEMPLATES / kind):
        yield path.stem.replace("dot-", "."), path.read_bytes()


def _entry_points(kind: str, labs: Sequence[LabSpec]) -> dict[str, bytes]:
    files = dict(_templates(kind))
    if kind == "student":
        files.update(_templates("kit"))
    elif kind != "gradescope":
        script = (_TEMPLATES / "autograder.py.in").read_bytes()
        files["autograder.py"] = script.replace(b"@KIND@", kind.encode())
    if workflow := files.get("marks.yml"):
        files["marks.yml"] = workflow.replace(b"@LABS@", " ".join(lab.id for lab in labs).encode())
    return files


def _files(folder: Path) -> list[Path]:
    found = (it for it in folder.rglob("*") if it.is_file())
    return sorted(it for it in found if "__pycache__" not in it.relative_to(folder).parts)


def _write(files: dict[str, bytes], out: Path) -> None:
    if out.exists():
        raise UsageError(f"{out} already exists. Name a new folder or zip file.")
    try:
        _write_all_or_none(files, out)
    except OSError as error:
        raise UsageError(f"Cannot write {out}: {error.strerror}.") from None


def _write_all_or_none(files: dict[str, bytes], out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as staging:
        made = Path(staging, "bundle")
        for name, data in files.items():
            (made / name).parent.mkdir(parents=True, exist_ok=True)
            (made / name).write_bytes(data)
            (made / name).chmod(0o755 if name in _SCRIPTS else 0o644)
        if out.suffix == ".zip":
            made = Path(shutil.make_archive(str(made), "zip", made))
        made.rename(out)
