"""Payloads, failures and durations, as values and as words."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from itertools import islice
from typing import Any

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp
from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import TimeoutType
from temporalio.api.failure.v1 import Failure

from durable_labs.text import shorten


def decode(payload: Payload) -> Any:
    """A payload's JSON value, or its bytes where it holds something else."""
    encoding = payload.metadata.get("encoding", b"")
    if encoding == b"binary/null":
        return None
    if encoding.startswith(b"json/"):
        try:
            return json.loads(payload.data)
        except (ValueError, RecursionError):
            pass
    return payload.data


def decode_all(payloads: Iterable[Payload]) -> list[Any]:
    return [decode(payload) for payload in payloads]


def show(value: Any, limit: int = 80) -> str:
    return shorten(repr(value), limit)


def show_all(values: Iterable[Any], limit: int = 80) -> str:
    return shorten(", ".join(map(repr, values)), limit)


def show_payloads(payloads: Iterable[Payload], limit: int | None = None) -> str:
    """Their values, or the encoding and size of those that only a codec could read."""
    return cut(", ".join(map(_show_payload, payloads)), limit)


def _show_payload(payload: Payload) -> str:
    value, encoding = decode(payload), payload.metadata.get("encoding", b"")
    if isinstance(value, bytes) and not encoding.startswith((b"binary/plain", b"json/")):
        return f"<{encoding.decode(errors='replace') or 'no encoding'}, {len(value):,} bytes>"
    return repr(value)


def cut(text: str, limit: int | None) -> str:
    """Unlike `shorten`, this keeps the spaces in a value."""
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"


def seconds(time: Duration | Timestamp) -> float:
    return time.seconds + time.nanos / 1e9


def show_duration(length: float) -> str:
    """Such as `1h`, `1m 30s` or `0.25s`."""
    parts, rest = [], round(length, 3)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        count, rest = divmod(rest, size)
        if count:
            parts.append(f"{count:.0f}{unit}")
    if rest or not parts:
        parts.append(f"{round(rest, 3):g}s")
    return " ".join(parts)


def show_roughly(length: float) -> str:
    """A measured time, such as `12ms`, `1.5s` or `2d 3h`."""
    if length < 0.9995:
        return f"{max(length, 0) * 1000:.0f}ms"
    return " ".join(show_duration(round(length, 2 if length < 60 else 0)).split()[:2])


def show_time(time: float) -> str:
    try:
        return f"{datetime.fromtimestamp(time, timezone.utc):%Y-%m-%d %H:%M:%S} UTC"
    except (ValueError, OverflowError):
        return "a time beyond the calendar"


def chain(failure: Failure | None) -> Iterator[Failure]:
    """A failure and its causes, outermost first."""
    while failure is not None:
        yield failure
        failure = failure.cause if failure.HasField("cause") else None


def show_failure(failure: Failure | None) -> str:
    """`Type: message` for a failure and its causes, without Temporal's wrappers."""
    wrappers = ("activity_failure_info", "child_workflow_execution_failure_info")
    links = [link for link in chain(failure) if link.WhichOneof("failure_info") not in wrappers]
    return ", caused by ".join(
        ": ".join(filter(None, (link.application_failure_info.type, _message(link))))
        for link in links or islice(chain(failure), 1)
    )


def _message(failure: Failure) -> str:
    """The time-skipping server gives its timeouts no message."""
    if failure.message or not failure.HasField("timeout_failure_info"):
        return failure.message
    kind = TimeoutType.Name(failure.timeout_failure_info.timeout_type)
    return f"{kind.removeprefix('TIMEOUT_TYPE_').lower().replace('_', '-')} timeout"
