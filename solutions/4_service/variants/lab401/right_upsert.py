"""A retry of insert_user writes its own row again."""

import asyncio
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.exceptions import ApplicationError

TIMEOUT = timedelta(seconds=10)
SCHEMA = """
CREATE TABLE IF NOT EXISTS users (id TEXT PRIMARY KEY, name TEXT, email TEXT UNIQUE, mobile TEXT);
CREATE TABLE IF NOT EXISTS addresses (user_id TEXT, address TEXT);
CREATE TABLE IF NOT EXISTS orders (user_id TEXT, item TEXT);
"""


@dataclass
class NewUser:
    name: str
    email: str
    mobile: str


@dataclass
class User:
    id: str
    name: str
    email: str
    mobile: str


@dataclass
class Profile:
    user: User
    addresses: list[str]
    orders: list[str]


@contextmanager
def database() -> Iterator[sqlite3.Connection]:
    """One transaction: committed when the block ends, and rolled back if it raises."""
    with closing(sqlite3.connect("users.db")) as db, db:
        db.executescript(SCHEMA)
        yield db


@activity.defn
def select_addresses(user_id: str) -> list[str]:
    with database() as db:
        rows = db.execute("SELECT address FROM addresses WHERE user_id = ? ORDER BY 1", [user_id])
        return [address for (address,) in rows]


@activity.defn
def select_orders(user_id: str) -> list[str]:
    with database() as db:
        rows = db.execute("SELECT item FROM orders WHERE user_id = ? ORDER BY 1", [user_id])
        return [item for (item,) in rows]


@activity.defn
def insert_user(user: User) -> User:
    try:
        with database() as db:
            db.execute(
                "INSERT INTO users VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
                "SET name = excluded.name, email = excluded.email, mobile = excluded.mobile",
                astuple(user),
            )
    except sqlite3.IntegrityError as error:
        raise ApplicationError("Taken", type="EmailTaken", non_retryable=True) from error
    return user


@activity.defn
def select_user(user_id: str) -> User:
    with database() as db:
        row = db.execute("SELECT * FROM users WHERE id = ?", [user_id]).fetchone()
    if row is None:
        raise ApplicationError("No such user", type="UserNotFound", non_retryable=True)
    return User(*row)


@activity.defn
def select_users() -> list[User]:
    with database() as db:
        return [User(*row) for row in db.execute("SELECT * FROM users ORDER BY email")]


@activity.defn
def update_user(user: User) -> User:
    try:
        with database() as db:
            sql = "UPDATE users SET name = ?, email = ?, mobile = ? WHERE id = ?"
            count = db.execute(sql, [user.name, user.email, user.mobile, user.id]).rowcount
    except sqlite3.IntegrityError as clash:
        raise ApplicationError("Taken", type="EmailTaken", non_retryable=True) from clash
    if count == 0:
        raise ApplicationError("No such user", type="UserNotFound", non_retryable=True)
    return user


@workflow.defn
class CreateUser:
    @workflow.run
    async def run(self, new: NewUser) -> User:
        user = User(str(workflow.uuid4()), new.name, new.email, new.mobile)
        return await workflow.execute_activity(insert_user, user, start_to_close_timeout=TIMEOUT)


@workflow.defn
class GetUser:
    @workflow.run
    async def run(self, user_id: str) -> User:
        return await workflow.execute_activity(select_user, user_id, start_to_close_timeout=TIMEOUT)


@workflow.defn
class ListUsers:
    @workflow.run
    async def run(self) -> list[User]:
        return await workflow.execute_activity(select_users, start_to_close_timeout=TIMEOUT)


@workflow.defn
class UpdateUser:
    @workflow.run
    async def run(self, user: User) -> User:
        return await workflow.execute_activity(update_user, user, start_to_close_timeout=TIMEOUT)


@workflow.defn
class GetProfile:
    @workflow.run
    async def run(self, user_id: str) -> Profile:
        user, addresses, orders = await asyncio.gather(
            workflow.execute_activity(select_user, user_id, start_to_close_timeout=TIMEOUT),
            workflow.execute_activity(select_addresses, user_id, start_to_close_timeout=TIMEOUT),
            workflow.execute_activity(select_orders, user_id, start_to_close_timeout=TIMEOUT),
        )
        return Profile(user, addresses, orders)
