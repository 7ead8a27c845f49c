"""Work that an earlier run graded into this folder, and that this download does not hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from durable_labs.classroom.matching import Listing
from durable_labs.classroom.people import Person, safe_key
from durable_labs.classroom.record import Receipt
from durable_labs.classroom.store import Store, read_json
from durable_labs.errors import UsageError
from durable_labs.model.records import Invalid, from_json


@dataclass(frozen=True)
class Earlier:
    key: str
    """Names the feedback folder that holds its files."""
    receipt: Receipt
    was_in_doubt: bool


def read_earlier(store: Store, site: str) -> list[Earlier]:
    found = []
    for key in store.students():
        result = read_json(store.result(key))
        try:
            stored = result["receipt"] if "receipt" in result else _first_form(result, site)
            if stored:
                receipt = from_json(stored, Receipt)
                found.append(Earlier(key, receipt, result.get("owner_in_doubt", False)))
        except (KeyError, TypeError, Invalid):
            raise UsageError(
                f"{store.result(key)} is damaged. Delete it, and grade that student's work again."
            ) from None
    return found


def _first_form(result: dict[str, Any], site: str) -> dict[str, Any] | None:
    """The receipt for a result that was stored without one."""
    if result["status"] == "missing":
        return None
    sender = result["student"] | {"late": result["late"]}
    number = sender["key"].rpartition("_")[2]
    if site in ("canvas", "moodle") and number.isdigit():
        sender[f"{site}_id"] = number
    scored = {lab["id"] for lab in result["labs"]}
    return {
        "sender": sender,
        "download": "",
        "status": "graded" if result["status"] == "error" else result["status"],
        "labs": list(result["graders"]),
        "doubtful": [lab for lab in result["graders"] if lab not in scored],
        "files": result["files"],
        "notes": [it for it in result["notes"] if not it.startswith(("Matches no", "The kit"))],
    }


def still_counting(
    earlier: Sequence[Earlier], senders: Sequence[Person], download: str, lists: Sequence[Listing]
) -> list[Earlier]:
    """All but what the same people have sent again, and what was taken out of this download."""
    present = {_identity(sender) for sender in senders}
    before = [it for it in earlier if it.receipt.download == download]
    remaining = sum(_identity(it.receipt.sender) in present for it in before)
    # A download that has lost most of its students is another one under the same name.
    is_edited = 2 * remaining >= len(before)
    absent = [
        it
        for it in earlier
        if _identity(it.receipt.sender) not in present
        and not (is_edited and it.receipt.download == download)
    ]
    for listing in lists:
        claimed = [rows for rows in listing.find_all(senders) if len(rows) == 1]
        theirs = listing.find_all([it.receipt.sender for it in absent])
        absent = [it for it, rows in zip(absent, theirs, strict=True) if rows not in claimed]
    return absent


def _identity(sender: Person) -> str:
    return sender.canvas_id or sender.moodle_id or safe_key(sender.key).casefold()
