"""The shapes of what a host may say. A learner's code can write anything to the channel."""

import math
from typing import Any

_CENTURY = 100 * 365 * 86400

# A shape is a type or None; a tuple of alternatives; a dict of shapes, for an object
# with just those keys; or a list of shapes for an array, which `...` lets repeat.
_NUMBER = (int, float)
_PLACE = (None, [str, int])
_FINDING = {
    "code": str,
    "message": str,
    "fix": str,
    "file": (None, str),
    "line": (None, int),
    "source": (None, str),
    "evidence": None,
}
_NAMES = [(None, str), ...]
_GATE: dict[str, object] = {"attempt": (None, [str, str, int]), "place": _PLACE}
_BUILT = {
    "queue": str,
    "workflows": _NAMES,
    "activities": _NAMES,
    "slots": _NUMBER,
    "grace": _NUMBER,
    "place": _PLACE,
    "polling": bool,
}

_REQUESTS: dict[str, object] = {
    "alarm": {"finding": _FINDING},
    "progress": {},
    "wedged": {"run_id": str, "message": str},
    "begin": _GATE | {"name": str},
    "service": _GATE | {"name": str, "arguments": dict},
    "nap": _GATE | {"seconds": float},
    "finish": _GATE,
    "start_server": _GATE,
    "stop_server": _GATE | {"address": str},
    "unsupported": {"message": str, "place": [str, int]},
    "end": _GATE | {"detached": bool},
}
_RESULTS: dict[str, object] = {
    "load": _NAMES,
    "serve": [_BUILT, ...],
    "suspended": _PLACE,
    "inspect": dict,
    "working": bool,
}
_COMMANDS = [
    {"kind": str, "name": str, "id": str, "values": str, "event_id": (None, int), "place": _PLACE},
    ...,
]
_OUTCOME = {
    "failure": (None, {"verdict": str, "event_id": (None, int), "finding": _FINDING}),
    "issued": _COMMANDS,
    "recorded": _COMMANDS,
}


def checked_request(method: str, arguments: Any) -> dict[str, Any]:
    if method not in _REQUESTS or not _fits(arguments, _REQUESTS[method]):
        raise ValueError("a request has the wrong shape")
    if method == "nap" and not abs(arguments["seconds"]) < _CENTURY:
        arguments["seconds"] = math.inf  # The server's clock would overflow.
    return dict(arguments)


def is_reply(reply: object, method: str, arguments: dict[str, Any]) -> bool:
    result = _RESULTS.get(method, object)
    if method == "replay":
        result = [_OUTCOME] * len(arguments["histories"])
    return _fits(reply, ({"result": result}, {"finding": _FINDING}))


def _fits(value: Any, shape: object) -> bool:
    match shape:
        case tuple():
            return any(_fits(value, one) for one in shape)
        case dict():
            same_keys = isinstance(value, dict) and value.keys() == shape.keys()
            return same_keys and all(_fits(value[key], shape[key]) for key in shape)
        case [item, more] if more is ...:
            return isinstance(value, list) and all(_fits(it, item) for it in value)
        case list():
            same_length = isinstance(value, list) and len(value) == len(shape)
            return same_length and all(map(_fits, value, shape))
        case type():
            return isinstance(value, shape)
    return value is shape
