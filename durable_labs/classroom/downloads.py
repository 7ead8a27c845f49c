"""Whose files are whose, in a folder or in a download from Canvas, Moodle or Gradescope."""

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from durable_labs.classroom.clones import last_commit_time
from durable_labs.classroom.entries import (
    UNREADABLE,
    Entry,
    TooMany,
    as_tree,
    list_folder,
    open_download_archive,
)
from durable_labs.classroom.people import Person
from durable_labs.classroom.returns import canvas_name, moodle_name
from durable_labs.course.filenames import is_not_work
from durable_labs.errors import UsageError

_CANVAS = re.compile(r"(?P<name>.*?)(?P<late>_LATE)?_(?P<numbers>\d+(_\d+)+)_(?P<file>.+)", re.S)
_CANVAS_ANONYMOUS = re.compile(
    r"(?P<late>LATE_)?(?P<key>anon_[^_]+)_(?P<attachment>\d+)_(?P<file>.+)", re.S
)
_MOODLE = re.compile(r"(?P<name>.*?)_(?P<id>\d+)_assignsubmission_(?P<kind>[a-z]+)_?(?P<file>.*)")
_METADATA = "submission_metadata.yml"
_LOOSE_WORK = (".py", ".ipynb", ".7z", ".rar", ".gz")


@dataclass
class Sent:
    sender: Person
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    feedback_name: str = ""


@dataclass
class Download:
    site: str
    sent: dict[tuple[str, str], Sent] = field(default_factory=dict)
    strays: list[str] = field(default_factory=list)
    """The names of files that belong to no student."""

    def add(self, sender: Person, *entries: Entry, note: str = "", feedback_name: str = "") -> None:
        sent = self.sent.setdefault((sender.key, sender.email), Sent(sender))
        sent.entries += entries
        sent.sender = replace(sent.sender, late=sent.sender.late or sender.late)
        sent.notes = [note] if note else sent.notes
        sent.feedback_name = sent.feedback_name or feedback_name


@contextmanager
def open_download(
    path: Path, site: str | None, canvas_ids: Collection[str], out: Path
) -> Iterator[Download]:
    """Students' files can be read until the block ends. `out` is no student's folder."""
    with ExitStack() as stack:
        try:
            if path.is_dir():
                top = [e for e in list_folder(path) if path.resolve() / e.name != out.resolve()]
            else:
                top = as_tree(stack.enter_context(open_download_archive(path)))
            top = _unwrapped(_visible(top), zipped=not path.is_dir())
            download = Download(site or _recognise(top))
            if download.site == "gradescope":
                _read_gradescope(download, top)
            else:
                for entry in top:
                    _read_entry(download, entry, canvas_ids)
        except (*UNREADABLE, TooMany) as error:
            raise UsageError(f"{path} cannot be read as a folder or an archive: {error}.") from None
        is_loose = download.site == "folder" and all(_is_plain_file(entry) for entry in top)
        if is_loose or not download.sent or ("exercises", "") in download.sent:
            raise UsageError(
                f"{path} does not hold a class. It needs a folder or a zip for each student, or "
                "a download from Canvas, Moodle or Gradescope. For one student: labs grade --from"
            )
        for sent in download.sent.values() if download.site == "folder" else ():
            sent.sender = replace(sent.sender, submitted=last_commit_time(path / sent.sender.key))
        yield download


def _is_plain_file(entry: Entry) -> bool:
    return entry.kind == "file" and not entry.is_archive


def _visible(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.name == ".." or not is_not_work(entry.name, ())]


def _unwrapped(top: list[Entry], zipped: bool) -> list[Entry]:
    """What a lone folder holds, unless that folder is one student's."""
    if len(top) != 1 or top[0].kind != "folder" or _recognise(top) != "folder":
        return top
    inside = _visible(top[0].children())
    is_work = any(entry.name == "exercises" or entry.name.endswith(".py") for entry in inside)
    return inside if _recognise(inside) != "folder" or (zipped and not is_work) else top


def _recognise(top: list[Entry]) -> str:
    if any(entry.name == _METADATA for entry in top):
        return "gradescope"
    if any(_MOODLE.fullmatch(entry.name) for entry in top):
        return "moodle"
    files = [entry.name for entry in top if entry.kind != "folder"]
    canvas = [n for n in files if _CANVAS.fullmatch(n) or _CANVAS_ANONYMOUS.fullmatch(n)]
    return "canvas" if 2 * len(canvas) >= len(top) > 0 else "folder"


def _read_entry(download: Download, entry: Entry, canvas_ids: Collection[str]) -> None:
    site, name = download.site, entry.name
    is_work = not _is_plain_file(entry) or name.lower().endswith(_LOOSE_WORK)
    if site == "canvas" and (found := _CANVAS_ANONYMOUS.fullmatch(name)):
        sender = Person(found["key"], found["key"], late=bool(found["late"]))
        feedback = f"{found['key']}_{found['attachment']}_feedback.html"
        download.add(sender, replace(entry, name=found["file"]), feedback_name=feedback)
    elif site == "canvas" and (found := _CANVAS.fullmatch(name)):
        _read_canvas(download, replace(entry, name=found["file"]), found, canvas_ids)
    elif site == "moodle" and (found := _MOODLE.fullmatch(name)):
        sender = Person(f"{found['name']}_{found['id']}", found["name"], moodle_id=found["id"])
        if found["kind"] == "file":
            part = replace(entry, name=found["file"] or "submission")
        else:  # It is never graded, but may be all that was sent.
            part = Entry(f"the {found['kind']} part", "file")
        download.add(sender, part, feedback_name=moodle_name(found["name"], found["id"]))
    elif is_work and name not in ("", ".."):
        download.add(Person(entry.stem, entry.stem), entry)
    else:
        download.strays.append(name or "/")


def _read_canvas(
    download: Download, file: Entry, found: re.Match[str], known: Collection[str]
) -> None:
    """A name can end in digits and a file's can begin with them, so the ID can be in doubt."""
    numbers = found["numbers"].split("_")[:-1]
    ids = numbers[:1] if found["late"] or len(numbers) == 1 else [n for n in numbers if n in known]
    id = ids[0] if len(ids) == 1 else ""
    key = "_".join([found["name"], *numbers[: numbers.index(id) + 1 if id else 1]])
    doubt = f"The Canvas ID is {' or '.join(numbers)}. Give Canvas's gradebook as --roster."
    sender = Person(key, found["name"], canvas_id=id, late=bool(found["late"]))
    if id:
        attachment = found["numbers"].split("_")[numbers.index(id) + 1]
        download.add(sender, file, feedback_name=canvas_name(found["name"], id, attachment))
    else:
        download.add(sender, file, note=doubt)


def _read_gradescope(download: Download, top: list[Entry]) -> None:
    folders = {entry.name: entry for entry in top}
    try:
        with folders.pop(_METADATA).open() as file:
            # This loader leaves every value as text, so a student ID such as 0123 stays whole.
            metadata = yaml.load(file, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        for name, about in metadata.items():
            time = _time(created) if (created := _text(about, ":created_at")) else None
            sent = [folders.pop(name)] if name in folders else []
            people = about.get(":submitters")
            for person in people if people and isinstance(people, list) else [{}]:
                who, id, email = (_text(person, key) for key in (":name", ":sid", ":email"))
                sender = Person(id or email or name, who or name, id, email, submitted=time)
                download.add(sender, *sent)
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{_METADATA} is not as Gradescope writes it: {error!r}.") from None
    for name, entry in folders.items():
        if entry.kind == "folder" and name.startswith("submission_"):
            download.add(Person(name, name), entry, note=f"Not in {_METADATA}.")
        else:
            download.strays.append(name)


def _text(person: dict[str, Any], key: str) -> str:
    value = str(person.get(key, ""))
    return "" if value in ("null", "~") else value


def _time(text: str) -> datetime:
    """Ruby writes a space before the zone."""
    return datetime.fromisoformat(re.sub(r" (?=Z|[+-])", "", text)).astimezone()
