"""Lab 402: an HTTP API. The lesson is lab402_http_api.md, beside this file."""

import os
import uuid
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
    from durable_labs.services import users as store

TIMEOUT = timedelta(seconds=10)
FOLLOW_UP_AFTER = timedelta(hours=1)
STATUSES = {"UserNotFound": 404, "EmailTaken": 409}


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


# The user store, ready-made


@activity.defn
def insert_user(user: User) -> User:
    store.add(astuple(user))
    return user


@activity.defn
def select_user(user_id: str) -> User:
    return User(*store.find(user_id))


@activity.defn
def select_users() -> list[User]:
    return [User(*row) for row in store.everyone()]


@activity.defn
def update_user(user: User) -> User:
    store.change(astuple(user))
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
    # TODO Task 1: send it with `mail.send`, once however often this runs.
    # TODO Task 1: do not let a bad address be retried.
    raise NotImplementedError("Task 1: write send_email.")


@workflow.defn
class Welcome:
    @workflow.run
    async def run(self, user: User) -> None:
        # TODO Task 1: send the welcome, wait for FOLLOW_UP_AFTER, and send the follow-up.
        raise NotImplementedError("Task 1: write Welcome.")


@workflow.defn
class CreateUser:
    @workflow.run
    async def run(self, new: NewUser) -> User:
        user = User(str(workflow.uuid4()), new.name, new.email, new.mobile)
        await workflow.execute_activity(insert_user, user, start_to_close_timeout=TIMEOUT)
        # TODO Task 1: start Welcome as a child that outlives this run, and return the user.
        raise NotImplementedError("Task 1: start Welcome.")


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
    # TODO Task 2: when a workflow fails with an error in STATUSES, answer with its status.
    return await handler(request)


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
        # TODO Task 2: run GetUser, and answer with the user.
        raise NotImplementedError("Task 2: write get_user.")

    async def put_user(self, request: web.Request) -> web.Response:
        id = request.match_info["id"]
        # TODO Task 2: run UpdateUser on `await read_user(request)`, and answer with the user.
        raise NotImplementedError("Task 2: write put_user.")

    async def post_user(self, request: web.Request) -> web.Response:
        key = request.headers.get("Idempotency-Key")
        # TODO Task 3: run CreateUser once for each key, and answer every repeat alike.
        raise NotImplementedError("Task 3: write post_user.")

    async def health(self, request: web.Request) -> web.Response:
        # TODO Task 4: answer 200 if Temporal does, and 503 if it does not.
        raise NotImplementedError("Task 4: write health.")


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
