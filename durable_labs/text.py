"""Text that comes from users: decoding it, and making it safe and short to show."""

import re

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Text whose control characters are spelt out, so that it cannot drive a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, with any line endings."""
    if not data:
        return ""
    from bs4.dammit import UnicodeDammit  # Slow to import, and `labs list` decodes nothing.

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def shorten(text: str, limit: int = 80) -> str:
    text = " ".join(text[: limit * 4].split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def describe(error: BaseException) -> str:
    """`Type: message` for an error and its causes."""
    text = ": ".join(filter(None, (type(error).__name__, str(error))))
    return f"{text}, caused by {describe(error.__cause__)}" if error.__cause__ else text
