"""Requests to lab 402's app, and what their replies must be."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

from lab401_store import contrast

from durable_labs.judge import (
    TASK_QUEUE,
    Blame,
    Definition,
    Lab,
    Place,
    expect,
    fail,
    recognise,
    shorten,
)

UNTYPED = (
    "A result arrives as a dict unless the client knows its type. Name the workflow by its `run` "
    "method, or pass `result_type=`."
)


@dataclass
class Request:
    line: str
    body: str | None = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Reply:
    request: Request
    status: int
    text: str
    route: list[Any] | None
    started_at: list[Any] | None
    error: str | None
    raised_at: list[Any] | None

    @property
    def place(self) -> Place | Definition:
        return Place(*self.route) if self.route else Definition("create_app")

    @property
    def start(self) -> Place | Definition:
        """The line that asked for a workflow, if one did."""
        return Place(*self.started_at) if self.started_at else self.place

    @property
    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except ValueError:
            return self.text

    def expect(
        self, status: int, body: object = None, *, when: str = "", fix: str = "", at: Blame = None
    ) -> None:
        """Require this status and, if one is given, this body."""
        subject = " ".join(filter(None, (self.request.line, when)))
        fix = fix or "Compare the route with its row in the lesson's table."
        at = at or self.place
        middleware = [(Definition("explain_failures"), "Failures pass through here.")]
        also = middleware if status in (404, 409) else []
        if self.error:
            at = Place(*self.raised_at) if self.raised_at else at
            if recognise(self.error) == "todo":
                fail("todo", self.error.partition(": ")[2], at=at)
            happened = f"{subject} should answer {status}, but the route raised {self.error}"
            happened = shorten(happened, 400)
            if recognise(self.error) == "untyped-result" or "asdict()" in self.error:
                fail("untyped-result", happened, UNTYPED, at=at)
            from_temporal = self.error.startswith(("Workflow", "RPCError"))
            fail(
                "route-raised",
                happened,
                fix if from_temporal else "Fix this line.",
                at=at,
                also=also,
            )
        happened = f"{subject} answered {self.status}, not {status}: {shorten(self.text)!r}"
        expect(self.status == status, "wrong-status", happened, fix, at=at, also=also)
        happened = f"{subject} answered with the wrong body.\n{contrast(self.json, body)}"
        expect(body is None or self.json == body, "wrong-body", happened, fix, at=at, also=also)


def post(user: object, key: str | None) -> Request:
    return Request("POST /users", json.dumps(user), {} if key is None else {"Idempotency-Key": key})


def put(id: str, user: object) -> Request:
    return Request(f"PUT /users/{id}", json.dumps(user))


async def send(lab: Lab, *requests: Request, how: str = "serve") -> list[Reply]:
    """Each call makes a new app, as a restart or a second server would."""
    sent = [asdict(request) for request in requests]
    replies = await lab.call(how, lab.client, TASK_QUEUE, sent, driver="lab402_requests.py")
    await lab.settle()
    return [Reply(request, **reply) for request, reply in zip(requests, replies, strict=True)]
