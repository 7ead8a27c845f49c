"""Tell when a UUID differs only because the code draws more or fewer random values before it."""

import re
import uuid
from dataclasses import replace
from random import Random

from durable_labs.history.steps import History
from durable_labs.model.finding import Finding, Related
from durable_labs.tracing.observation import Observation

_UUID = re.compile(rb"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[0-9a-f]{4}-?[0-9a-f]{12}")
_SEARCHED_WORDS = 2000
_FIX = (
    "Keep the number and order of draws for runs that have begun: put the change behind "
    "`workflow.patched(...)`, or draw after the last of the old ones."
)


def blame_moved_draws(
    finding: Finding, event_id: int | None, history: History, seen: Observation
) -> Finding:
    """The finding, at the draw that moved the others if that is its cause."""
    if not event_id or not any(draw.uuid for draw in seen.draws):
        return finding
    recorded = _uuids_in(history.events[event_id - 1].SerializeToString())
    if not recorded:
        return finding
    positions = _positions(seen.seed)
    drawn = {draw.uuid for draw in seen.draws}
    earlier = _uuids_in(b"".join(it.SerializeToString() for it in history.events[:event_id]))
    if not (lost := [positions[it] for it in recorded - drawn if it in positions]):
        return finding

    since = max((i + 1 for i, it in enumerate(seen.draws) if it.uuid in earlier), default=0)
    draws = seen.draws[since:]
    uuids = [i for i, draw in enumerate(draws) if draw.uuid in positions]
    if not uuids:
        return finding
    moved = next((i for i in uuids if positions[draws[i].uuid or ""] > min(lost)), None)
    effect = "moved every later `workflow.uuid4()` and `workflow.random()` value."
    shown = finding.message.rpartition("\n")[0]
    if not moved:
        cause = f"The code draws differently before this, which {effect}"
        return replace(finding, message=f"{shown}\n{cause}", fix=_FIX)
    related = (Related(*finding.place, "gets another UUID"),) if finding.place else ()
    message = f"{shown}\nA new random draw, here or before, {effect}"
    return replace(finding, message=message, fix=_FIX, related=related).at(draws[moved - 1].place)


def _uuids_in(data: bytes) -> set[str]:
    return {str(uuid.UUID(text.decode())) for text in _UUID.findall(data)}


def _positions(seed: int) -> dict[str, int]:
    """Each UUID that the run could have drawn, and after how many 32-bit words."""
    words = Random(seed).getrandbits(32 * (_SEARCHED_WORDS + 3))
    return {
        str(uuid.UUID(int=(words >> 32 * position) % 2**128, version=4)): position
        for position in range(_SEARCHED_WORDS)
    }
