"""A driver that fills and reads users.db. A learner's code can write anything to that file, so
only a host opens it."""

import sqlite3
from contextlib import closing

SCHEMA = """
CREATE TABLE IF NOT EXISTS users (id TEXT PRIMARY KEY, name TEXT, email TEXT UNIQUE, mobile TEXT);
CREATE TABLE IF NOT EXISTS addresses (user_id TEXT, address TEXT);
CREATE TABLE IF NOT EXISTS orders (user_id TEXT, item TEXT);
"""


def fill_database(_: object, tables: dict[str, list[list[str]]]) -> None:
    with closing(sqlite3.connect("users.db")) as db, db:
        db.executescript(f"PRAGMA synchronous = OFF; {SCHEMA}")
        for table, rows in tables.items():
            for row in rows:
                db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def read_users(_: object) -> list[dict[str, str]]:
    with closing(sqlite3.connect("users.db")) as db:
        db.executescript(SCHEMA)
        db.row_factory = sqlite3.Row
        query = "SELECT id, name, email, mobile FROM users ORDER BY email"
        return [dict(row) for row in db.execute(query)]


def jam_database(_: object) -> None:
    """Make each statement on `users` raise OperationalError at once. A real lock takes 5 s to."""
    with closing(sqlite3.connect("users.db")) as db:
        db.executescript(
            "PRAGMA synchronous = OFF; ALTER TABLE users RENAME TO jammed;"
            'CREATE VIEW users AS SELECT * FROM "database is locked";'
        )


def free_database(_: object) -> None:
    with closing(sqlite3.connect("users.db")) as db:
        db.executescript(
            "PRAGMA synchronous = OFF; DROP VIEW users; ALTER TABLE jammed RENAME TO users;"
        )
