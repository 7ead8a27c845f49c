"""The requirements, as the state that an order should be in."""

from dataclasses import dataclass, field
from typing import Any

from lab601_stories import Event


@dataclass
class Model:
    order: dict[str, Any]
    address: str
    stage: str = "unpaid"
    """unpaid, paid, or the outcome."""
    card: str | None = None
    """The one to be charged."""
    also: set[str] = field(default_factory=set)
    """Other outcomes that would do."""

    @property
    def waiting(self) -> bool:
        return self.stage in ("unpaid", "paid")

    @property
    def with_carrier(self) -> bool:
        return self.stage in ("shipped", "undeliverable")

    def apply(self, event: Event) -> None:
        match event.action, self.stage:
            case "place", _ if not event.in_stock:
                self.stage = "out_of_stock"
            case "place" | "pay", "unpaid" if event.value not in (None, "declined"):
                self.stage, self.card = "paid", event.value
            case "move", "unpaid" | "paid":
                self.address = event.value or self.address
            case "cancel", "unpaid" | "paid":
                self.stage = "cancelled"
            case "cancel", "out_of_stock":
                self.also.add("cancelled")
            case "deadline", "unpaid":
                self.stage = "expired"
            case "deadline", "paid":
                self.stage = "undeliverable" if self.address == "nowhere" else "shipped"
