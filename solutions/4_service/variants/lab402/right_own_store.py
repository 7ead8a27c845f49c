"""It has a store of its own, and takes any answer from Temporal for health."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, astuple, dataclass, fields
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError

with workflow.unsafe.imports_passed_through():
    from aiohttp import web
    from aiohttp.typedefs import Handler

    from durable_labs.services import mail

TIMEOUT = timedelta(seconds=10)
FOLLOW_UP_AFTER = timedelta(hours=1)
STATUSES = {"UserNotFound": 404, "EmailTaken": 409}
SCHEMA = """
CREATE TABLE IF NOT EXISTS users (id TEXT PRIMARY KEY, name TEXT, email TEXT UNIQUE, mobile TEXT);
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
class Letter:
    to: str
    subject: str


# The user store of lab 401


@contextmanager
def database() -> Iterator[sqlite3.Connection]:
    """One transaction: committed when the block ends, and rolled back if it raises."""
    with closing(sqlite3.connect("users.db")) as db, db:
        db.executescript(SCHEMA)
        yield db


def email_taken(email: str) -> ApplicationError:
    return ApplicationError(f"{email} is taken", type="EmailTaken", non_retryable=True)


def not_found(user_id: str) -> ApplicationError:
    return ApplicationError(f"No user {user_id}", type="UserNotFound", non_retryable=True)


@activity.defn
def insert_user(user: User) -> User:
    # A row with this ID can only be the work of an earlier attempt.
    insert = "INSERT INTO users VALUES (?, ?, ?, ?) ON CONFLICT (id) DO NOTHING"
    try:
        with database() as db:
            db.execute(insert, astuple(user))
    except sqlite3.IntegrityError as error:
        raise email_taken(user.email) from error
    return user


@activity.defn
def select_user(user_id: str) -> User:
    with database() as db:
        row = db.execute("SELECT * FROM users WHERE id = ?", [user_id]).fetchone()
    if row is None:
        raise not_found(user_id)
    return User(*row)


@activity.defn
def select_users() -> list[User]:
    with database() as db:
        return [User(*row) for row in db.execute("SELECT * FROM users ORDER BY email")]


@activity.defn
def update_user(user: User) -> User:
    update = "UPDATE users SET name = :name, email = :email, mobile = :mobile WHERE id = :id"
    try:
        with database() as db:
            changed = db.execute(update, vars(user)).rowcount
    except sqlite3.IntegrityError as clash:
        raise email_taken(user.email) from clash
    if not changed:
        raise not_found(user.id)
    return user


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


# Signing up


@activity.defn
async def send_email(letter: Letter) -> None:
    info = activity.info()
    try:
        await mail.send(letter.to, letter.subject, key=f"{info.workflow_id}/{info.activity_id}")
    except mail.BadAddress as error:
        raise ApplicationError(str(error), type="BadAddress", non_retryable=True) from error


@workflow.defn
class Welcome:
    @workflow.run
    async def run(self, user: User) -> None:
        await workflow.execute_activity(
            send_email, Letter(user.email, "Welcome"), start_to_close_timeout=TIMEOUT
        )
        await workflow.sleep(FOLLOW_UP_AFTER)
        await workflow.execute_activity(
            send_email, Letter(user.email, "How is it going?"), start_to_close_timeout=TIMEOUT
        )


@workflow.defn
class CreateUser:
    @workflow.run
    async def run(self, new: NewUser) -> User:
        user = User(str(workflow.uuid4()), new.name, new.email, new.mobile)
        await workflow.execute_activity(insert_user, user, start_to_close_timeout=TIMEOUT)
        await workflow.start_child_workflow(
            Welcome.run,
            user,
            id=f"welcome-{user.id}",
            parent_close_policy=workflow.ParentClosePolicy.ABANDON,
        )
        return user


# HTTP


async def read_user(request: web.Request) -> NewUser:
    """The user in a request's body. A body that holds none is answered with 400."""
    try:
        body = await request.json()
        values = [body[field.name] for field in fields(NewUser)]
    except (ValueError, LookupError, TypeError):
        values = [None]
    if not all(isinstance(value, str) for value in values):
        raise web.HTTPBadRequest(text="Send a JSON object with a name, an email and a mobile.")
    return NewUser(*values)


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except WorkflowFailureError as failure:
        cause = failure.__cause__
        while cause is not None:
            if isinstance(cause, ApplicationError) and cause.type in STATUSES:
                return web.json_response({"error": cause.type}, status=STATUSES[cause.type])
            cause = cause.__cause__
        raise


class Api:
    def __init__(self, client: Client, task_queue: str) -> None:
        self.client = client
        self.task_queue = task_queue

    async def list_users(self, request: web.Request) -> web.Response:
        users = await self.client.execute_workflow(
            ListUsers.run, id=f"list-users-{uuid.uuid4()}", task_queue=self.task_queue
        )
        return web.json_response([asdict(user) for user in users])

    async def get_user(self, request: web.Request) -> web.Response:
        id = request.match_info["id"]
        user = await self.client.execute_workflow(
            GetUser.run, id, id=f"get-user-{id}-{uuid.uuid4()}", task_queue=self.task_queue
        )
        return web.json_response(asdict(user))

    async def put_user(self, request: web.Request) -> web.Response:
        id = request.match_info["id"]
        new = await read_user(request)
        user = await self.client.execute_workflow(
            UpdateUser.run,
            User(id, *astuple(new)),
            id=f"update-user-{id}-{uuid.uuid4()}",
            task_queue=self.task_queue,
        )
        return web.json_response(asdict(user))

    async def post_user(self, request: web.Request) -> web.Response:
        key = request.headers.get("Idempotency-Key")
        if not key:
            raise web.HTTPBadRequest(text="Send an Idempotency-Key.")
        new = await read_user(request)
        try:
            handle = await self.client.start_workflow(
                CreateUser.run,
                new,
                id=f"create-user-{key}",
                task_queue=self.task_queue,
                id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            )
        except WorkflowAlreadyStartedError:
            handle = self.client.get_workflow_handle_for(CreateUser.run, f"create-user-{key}")
        return web.json_response(asdict(await handle.result()), status=201)

    async def health(self, request: web.Request) -> web.Response:
        try:
            await self.client.service_client.check_health(timeout=TIMEOUT)
            healthy = True
        except RPCError:
            healthy = False
        return web.json_response({"ok": healthy}, status=200 if healthy else 503)


def create_app(client: Client, task_queue: str) -> web.Application:
    api = Api(client, task_queue)
    app = web.Application(middlewares=[explain_failures])
    app.router.add_get("/users", api.list_users)
    app.router.add_get("/users/{id}", api.get_user)
    app.router.add_put("/users/{id}", api.put_user)
    app.router.add_post("/users", api.post_user)
    app.router.add_get("/health", api.health)
    return app


async def connect() -> web.Application:
    address = os.environ.get("TEMPORAL_ADDRESS", "127.0.0.1:7233")
    return create_app(await Client.connect(address), "labs")


if __name__ == "__main__":
    web.run_app(connect(), host="127.0.0.1", port=8080)
