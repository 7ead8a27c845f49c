"""Feedback pages, in the zips that Moodle and Canvas take back."""

import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from durable_labs.classroom.console import log_line
from durable_labs.classroom.record import WITHHELD, Grade
from durable_labs.classroom.store import Store


def moodle_name(name: str, id: str) -> str:
    """Moodle splits at underscores, and takes the second part as the participant or the team."""
    return f"{_plain(name)}_{id}_assignsubmission_file_/feedback.html"


def canvas_name(name: str, user: str, attachment: str) -> str:
    """Canvas takes the first two numbers as the student, and one of the files that they sent."""
    name = _plain(name)
    return f"{'student' if name.isdigit() else name}_{user}_{attachment}_feedback.html"


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name)[:60].strip() or "student"


def feedback_zips(
    grades: Sequence[Grade], names: Mapping[str, str], store: Store
) -> dict[str, bytes | None]:
    """`names` has the name for each student's page, by their key."""
    readers = defaultdict[str, list[Grade]](list)
    for grade in grades:
        if name := names.get(grade.student.key):
            readers[name].append(grade)
    pages: dict[str, dict[str, str]] = {"moodle": {}, "canvas": {}}
    for name, team in readers.items():
        if len(team) > 1 and any(grade.adjustments or grade.comment for grade in team):
            keys = ", ".join(grade.student.key for grade in team)
            log_line(f"Not in the feedback zip, as a team would see one member's marks: {keys}")
        elif team[0].status not in WITHHELD:
            pages["moodle" if "_assignsubmission_" in name else "canvas"][name] = team[
                0
            ].student.key
    return {f"{site}-feedback.zip": _zip(keys, store) for site, keys in pages.items()}


def _zip(keys: Mapping[str, str], store: Store) -> bytes | None:
    data = io.BytesIO()
    with ZipFile(data, "w") as archive:
        for name, key in keys.items():
            page = (store.feedback(key) / "index.html").read_bytes()
            archive.writestr(ZipInfo(name), page, ZIP_DEFLATED)
    return data.getvalue() if keys else None
