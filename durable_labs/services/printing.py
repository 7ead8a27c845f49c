"""A print shop's price list and press."""

from dataclasses import dataclass, field

from durable_labs.services.operation import ServiceError, operation

_MOST_PAGES = 500


class TooLong(ServiceError):
    """The shop cannot bind so many pages. Asking again will not change that."""


@dataclass
class Shop:
    printed: list[str] = field(default_factory=list)
    """The IDs of the jobs, in order."""


@operation
def price(shop: Shop, pages: int) -> int:
    """What a book costs, in cents. Raises TooLong for more than 500 pages."""
    if pages > _MOST_PAGES:
        raise TooLong(f"{pages} pages cannot be bound")
    return 200 + 5 * pages


@operation
def press(shop: Shop, job_id: str) -> None:
    """Print one book. A second call prints another."""
    shop.printed.append(job_id)
