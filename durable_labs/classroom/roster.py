"""The instructor's list of everyone in the class."""

from pathlib import Path

from durable_labs.classroom.matching import without_accents
from durable_labs.classroom.people import Person
from durable_labs.classroom.tables import fit, heading, read_table
from durable_labs.errors import UsageError

_HEADINGS = {
    "id": (
        *("sisuserid", "studentid", "sid", "idnumber", "studentnumber", "orgdefinedid"),
        *("id", "identifier"),
    ),
    "login": ("sisloginid", "githubusername", "github", "login", "loginid", "username", "netid"),
    "email": ("email", "emailaddress"),
    "name": ("name", "fullname", "studentname", "student"),
    "first": ("firstname", "givenname"),
    "last": ("lastname", "surname", "familyname"),
    "section": ("section",),
}
_KNOWN = {name for names in _HEADINGS.values() for name in names}


class Roster:
    """A table with a header, such as the gradebook that Canvas exports."""

    def __init__(self, path: Path) -> None:
        table = read_table(path)
        known = [len(_KNOWN.intersection(map(heading, row))) for row in table]
        if not any(known):
            raise UsageError(f"{path} needs a header row with a column called id, email or name.")
        start = known.index(max(known))
        self.path, self.header = path, table[start]
        self.rows = [fit(path, row, self.header) for row in table[start:] if row != self.header]
        self._headings = [heading(cell) for cell in self.header]
        self.is_canvas = self._headings[:2] == ["student", "id"] and "section" in self._headings
        self.people = self._distinct([it for row in self.rows if (it := self._person(row))])
        if not self.people:
            raise UsageError(f"{path} lists no students under its header.")

    def _person(self, row: list[str]) -> Person | None:
        cells = dict(zip(self._headings, row, strict=True))
        canvas_id = cells.pop("id") if self.is_canvas else ""
        if self.is_canvas and not canvas_id:  # Such as Points Possible.
            return None
        id, login, email, name, first, last, section = (
            next(filter(None, map(cells.get, names)), "") for names in _HEADINGS.values()
        )
        if last and not first and "name" in cells:  # Beside Surname, Name is the first name.
            name = name if last in name else f"{name} {last}"
        name = (name or f"{first} {last}").strip()
        email = email or next((it for it in (login, id) if "@" in it), "")
        key = id or login or email or name
        return Person(key, name, id, email, login, section, canvas_id) if key else None

    def _distinct(self, people: list[Person]) -> list[Person]:
        """Someone in two sections is listed twice. Rows that have only a name may be namesakes."""
        found: dict[object, Person] = {}
        for number, person in enumerate(people):
            mark = (person.canvas_id or person.id or person.login or person.email).casefold()
            first = found.setdefault(mark or number, person)
            names = without_accents(first.name), without_accents(person.name)
            if all(names) and names[0].isdisjoint(names[1]):
                raise UsageError(
                    f"{self.path} has {mark!r} for both {first.name!r} and {person.name!r}. "
                    "Give each student an ID of their own."
                )
        return list(found.values())
