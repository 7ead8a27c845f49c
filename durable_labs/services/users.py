"""A user store in the SQLite file users.db. It blocks, so call it from a plain `def` activity."""

import sqlite3
from contextlib import closing

from temporalio.exceptions import ApplicationError

Row = tuple[str, str, str, str]
"""A user's ID, name, email and mobile."""

_SCHEMA = """
CREATE TABLE IF NOT EXISTS users (id TEXT PRIMARY KEY, name TEXT, email TEXT UNIQUE, mobile TEXT)
"""


def add(user: Row) -> None:
    """Store a user, unless that ID is stored already. Fails with EmailTaken."""
    _run("INSERT INTO users VALUES (?, ?, ?, ?) ON CONFLICT (id) DO NOTHING", *user)


def find(id: str) -> Row:
    """Fails with UserNotFound."""
    for row in _run("SELECT * FROM users WHERE id = ?", id):
        return row
    raise ApplicationError(f"No user {id}", type="UserNotFound", non_retryable=True)


def everyone() -> list[Row]:
    """In order of email."""
    return _run("SELECT * FROM users ORDER BY email")


def change(user: Row) -> None:
    """Replace all but the ID. Fails with UserNotFound or EmailTaken."""
    id, *values = user
    find(id)
    _run("UPDATE users SET name = ?, email = ?, mobile = ? WHERE id = ?", *values, id)


def _run(statement: str, *values: str) -> list[Row]:
    try:
        with closing(sqlite3.connect("users.db")) as db, db:
            db.execute(_SCHEMA)
            return db.execute(statement, values).fetchall()
    except sqlite3.IntegrityError as error:
        raise ApplicationError(
            "That email is taken", type="EmailTaken", non_retryable=True
        ) from error
