"""The bank's back office, which settles a charge some time after it is made, and tells nobody."""

from collections import Counter
from dataclasses import dataclass, field

from durable_labs.services.operation import operation


@dataclass
class Books:
    polls_needed: int = 3
    polls: Counter[str] = field(default_factory=Counter)


@operation
def is_settled(books: Books, charge_id: str) -> bool:
    books.polls[charge_id] += 1
    return books.polls[charge_id] >= books.polls_needed
