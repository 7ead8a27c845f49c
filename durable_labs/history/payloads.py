"""Payloads as people save them: base64, the Web UI's readable forms, or bare values.

A string can be both readable text and valid base64, so a history's payloads are settled together.
"""

import json
from base64 import b64decode
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

Fields = dict[str, Any]
"""A protobuf message as the keyword arguments of its constructor."""

_KEYS = {"metadata", "data", "externalPayloads", "external_payloads"}
_URL_SAFE = str.maketrans("-_", "+/")


def from_base64(text: str) -> bytes:
    """Protobuf's JSON allows either alphabet, with or without padding."""
    try:
        return b64decode(text, validate=True)
    except ValueError:
        return b64decode(text.translate(_URL_SAFE) + "=" * (-len(text) % 4), validate=True)


class _Unsettled(NamedTuple):
    fields: Fields
    saved: Any
    event_id: int


class Payloads:
    """The payloads of one history. What `read` returns is complete only after `settle`."""

    def __init__(self) -> None:
        self._encoded: list[_Unsettled] = []
        self._readable: list[_Unsettled] = []
        self._hollow: list[_Unsettled] = []
        self._wrapped = self._bare = False

    def read(self, saved: Any, event_id: int) -> Fields:
        if not _is_payload(saved):
            fields = _bare(saved)
            if _unlabelled(saved) is not None:
                self._hollow.append(_Unsettled(fields, saved, event_id))
            else:
                self._bare = True
            return fields

        self._wrapped = True
        metadata, data = saved["metadata"], saved.get("data")
        plain = _is_plain(metadata.get("encoding", ""))
        metadata = {k: v.encode() if plain else from_base64(v) for k, v in metadata.items()}
        fields = {"metadata": metadata}
        if external := saved.get("externalPayloads") or saved.get("external_payloads"):
            sizes = (item.get("sizeBytes", item.get("size_bytes", 0)) for item in external)
            fields["external_payloads"] = [{"size_bytes": int(size)} for size in sizes]

        if metadata.get("encoding", b"").startswith(b"json") and "data" in saved:
            if isinstance(data, str) and data:
                with suppress(ValueError):
                    fields["data"] = from_base64(data)
            group = self._encoded if _is_json(fields.get("data")) else self._readable
            group.append(_Unsettled(fields, data, event_id))
        elif isinstance(data, str):
            try:
                fields["data"] = from_base64(data)
            except ValueError:
                raise ValueError("holds data that is neither base64 nor JSON") from None
        elif data is not None:
            # The Web UI showed what a codec had decoded, under the codec's own label.
            fields = _bare(data)
        return fields

    def settle(self) -> list[tuple[str, int]]:
        """Read doubtful payloads as most others are written. Returns each guess, and its event."""
        guesses = []
        readable = len(self._readable) >= len(self._encoded)
        for fields, saved, event_id in self._readable:
            if readable or "data" not in fields:
                fields["data"] = _dump(saved)
                if not readable and isinstance(saved, str):
                    guesses.append(("a payload that is not base64 was read as text", event_id))
        if readable:
            for fields, saved, event_id in self._encoded:
                fields["data"] = _dump(saved)
                guesses.append(("a payload that may be base64 was read as text", event_id))
        elif any(not isinstance(payload.saved, str) for payload in self._readable):
            guess = "a payload that may be text was read as base64"
            guesses += [(guess, payload.event_id) for payload in self._encoded]
        if self._wrapped and not self._bare:
            for fields, saved, _ in self._hollow:
                fields.clear()
                fields.update(_unlabelled(saved) or {})
        elif not self._bare:
            guess = "what may be a payload with no encoding was read as a value"
            guesses += [(guess, payload.event_id) for payload in self._hollow if payload.saved]
        return guesses


def _is_payload(saved: Any) -> bool:
    if not isinstance(saved, dict) or not saved.keys() <= _KEYS:
        return False
    metadata = saved.get("metadata")
    return isinstance(metadata, dict) and isinstance(metadata.get("encoding"), str)


def _unlabelled(saved: Any) -> Fields | None:
    """A payload that names no encoding, which could as well be a bare value."""
    with suppress(AttributeError, TypeError, ValueError):
        if saved.keys() <= {"metadata", "data"}:
            metadata = {k: from_base64(v) for k, v in (saved.get("metadata") or {}).items()}
            return {"metadata": metadata, "data": from_base64(saved.get("data") or "")}
    return None


@lru_cache(maxsize=64)
def _is_plain(encoding: str) -> bool:
    """`binary/plain` is valid base64 too, but not of a name."""
    try:
        return not from_base64(encoding).decode("ascii").isprintable()
    except ValueError:
        return True


def _is_json(data: bytes | None) -> bool:
    try:
        json.loads((data or b"").decode())
    except ValueError:
        return False
    except RecursionError:
        pass
    return True


def _bare(value: Any) -> Fields:
    if value is None:
        return {"metadata": {"encoding": b"binary/null"}}
    return {"metadata": {"encoding": b"json/plain"}, "data": _dump(value)}


def _dump(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
