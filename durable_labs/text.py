"""Turn the bytes of a user's file into text."""


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, with any line endings."""
    from bs4.dammit import UnicodeDammit  # Slow to import, and `labs list` decodes nothing.

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")
