"""A stand-in for a language model. It plays a script, and bills for each reply."""

from dataclasses import dataclass, field

from durable_labs.services.operation import ServiceError, operation


class RateLimited(ServiceError):
    """Too many requests. Its message is the number of seconds to stay away."""

    @property
    def retry_after(self) -> float:
        return float(str(self))


@dataclass
class Reply:
    """A call to a tool or, with no `tool`, the final answer in `text`."""

    id: str
    tool: str = ""
    arguments: str = ""
    """Meant to be JSON."""
    text: str = ""
    tokens: int = 100


def _demonstration() -> list[Reply]:
    order = '{"order_id": "order-1"}'
    return [
        Reply("call-1", "look_up", order),
        Reply("call-2", "refund", order),
        Reply("call-3", text="I have looked into order-1."),
    ]


@dataclass
class Model:
    script: list[Reply] = field(default_factory=_demonstration)
    billed: list[list[str]] = field(default_factory=list)
    """The messages of each call that was paid for."""
    replies: dict[str, Reply] = field(default_factory=dict)


@operation
def complete(model: Model, messages: list[str], *, key: str | None = None) -> Reply:
    """The script's next reply. A second call with the same `key` gets the first one's, free."""
    if key in model.replies:
        return model.replies[key]
    reply = model.script[len(model.billed) % len(model.script)]
    model.billed.append(messages)
    if key is not None:
        model.replies[key] = reply
    return reply
