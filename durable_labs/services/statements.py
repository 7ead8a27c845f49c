"""The accounts department's statements, which can be of any size."""

from dataclasses import dataclass

from durable_labs.services.operation import operation


@dataclass
class Archive:
    text: str = "coffee, 3.50\n" * 1000


@operation
def fetch(archive: Archive, account: str, months: int) -> str:
    """An account's statement for the last few months, as it stands now."""
    return archive.text
