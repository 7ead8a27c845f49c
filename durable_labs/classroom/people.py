"""One student, and the key that names their files."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from durable_labs.course.fingerprint import combine


@dataclass(frozen=True)
class Person:
    """Who someone is, as far as one download or one list says."""

    key: str
    name: str = ""
    id: str = ""
    email: str = ""
    login: str = ""
    section: str = ""
    canvas_id: str = ""
    moodle_id: str = ""
    late: bool = False
    submitted: datetime | None = None

    @property
    def shown_id(self) -> str:
        return self.id or self.canvas_id or self.moodle_id


@dataclass(eq=False)
class Student:
    """One row of the class: what the download and the lists together say of someone."""

    person: Person
    sender: Person | None = None
    """As the download had them. None for someone who is only on a list."""
    notes: list[str] = field(default_factory=list)
    in_doubt: bool = False
    """Whether it is unclear whose work this is, or which work is theirs."""
    has_row: bool = True
    """False for work whose possible owners have rows of their own."""

    @property
    def key(self) -> str:
        """Names the student's files among the results."""
        return self.person.key


def distinct_keys(people: Sequence[Person]) -> list[str]:
    """Their keys, made distinct, and safe as file names on any system."""
    sharing = defaultdict[str, list[int]](list)
    keys = [safe_key(person.key) for person in people]
    for index, key in enumerate(keys):
        sharing[key.casefold()].append(index)
    for group in sharing.values():
        taken = set()
        for index in group if len(group) > 1 else ():
            person = people[index]
            mark = combine(person.key, person.name, person.email, person.id)[:8]
            while mark in taken:
                mark = combine(mark)[:8]
            taken.add(mark)
            keys[index] += f"-{mark}"
    return keys


def safe_key(key: str) -> str:
    key = re.sub(r"[^\w.@-]+", "_", unicodedata.normalize("NFC", key))
    return key[:55].strip(".@-") or "_"
