"""The user store, as labs 401 and 402 see it."""

import json

from durable_labs.judge import Blame, Definition, Lab, Mention, expect, shorten

User = dict[str, str]

# By email, Ada comes first. By ID, name, mobile or age of the row, she does not.
ADA = {"id": "u2", "name": "Lovelace", "email": "ada@example.com", "mobile": "555-0102"}
BOB = {"id": "u1", "name": "Bob", "email": "bob@example.com", "mobile": "555-0101"}
NEW = {"name": "Cy O'Hara", "email": "cy@example.com", "mobile": "555-0103"}


def query_in(activity: str) -> tuple[Blame, str]:
    return Mention(r".*\.execute\(", activity), f"`{activity}` runs its query here."


def as_json(value: object) -> str:
    return shorten(json.dumps(value, sort_keys=True, default=repr), 200)


def contrast(actual: object, expected: object) -> str:
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) != len(expected):
        return f"  got {len(actual)} entries, and expected {len(expected)}"
    return f"  got:      {as_json(actual)}\n  expected: {as_json(expected)}"


async def fill(lab: Lab, **tables: list[list[str]]) -> None:
    """Store Ada and Bob, and any other rows."""
    tables["users"] = [list(BOB.values()), list(ADA.values()), *tables.get("users", [])]
    await lab.call("fill_database", tables, driver="lab401_database.py")


async def stored(lab: Lab) -> list[User]:
    return list(await lab.call("read_users", driver="lab401_database.py"))


async def expect_stored(lab: Lab, *users: User, at: Blame) -> None:
    """The table holds these users, and no others."""
    rows = await stored(lab)
    differences = [f"  missing:    {as_json(user)}" for user in users if user not in rows]
    differences += [f"  unexpected: {as_json(row)}" for row in rows if row not in users]
    expect(
        not differences,
        "wrong-rows",
        "\n".join(["The table `users` in users.db is not as it should be.", *differences[:4]]),
        "Write the values that were given, to that user's row alone, inside `with database()`.",
        at=at,
        also=[query_in(at.name)] if isinstance(at, Definition) else [],
    )
