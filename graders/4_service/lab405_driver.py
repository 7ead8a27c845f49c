"""Runs in a host: gives payloads to the learner's codec. Bytes travel as hex."""

from types import ModuleType
from typing import Any

from temporalio.api.common.v1 import Payload

Keys = dict[str, str]


def converter(lab: ModuleType, keys: Keys, key_id: str) -> Any:
    return lab.make_converter({name: bytes.fromhex(key) for name, key in keys.items()}, key_id)


async def encode(lab: ModuleType, keys: Keys, key_id: str, payloads: list[str]) -> list[list[str]]:
    return await _apply(converter(lab, keys, key_id).payload_codec.encode, payloads)


async def decode(lab: ModuleType, keys: Keys, key_id: str, payloads: list[str]) -> list[list[str]]:
    return await _apply(converter(lab, keys, key_id).payload_codec.decode, payloads)


async def _apply(method: Any, payloads: list[str]) -> list[list[str]]:
    """What it returned, and its input afterwards."""
    given = [Payload.FromString(bytes.fromhex(payload)) for payload in payloads]
    returned = await method(given)
    if not isinstance(returned, list | tuple) or not all(type(p) is Payload for p in returned):
        raise TypeError(f"it must return a list of Payload, not {returned!r}")
    return [[payload.SerializeToString().hex() for payload in side] for side in (returned, given)]
