"""Have histories decoded by a project's data converter, which runs only in a child process."""

from durable_labs.errors import KitError, UsageError
from durable_labs.history.packing import PackedHistory, pack, unpack
from durable_labs.history.steps import History
from durable_labs.replay.interpreter import launch
from durable_labs.replay.model import Setup

_PATIENCE = 120


def decode_histories(histories: list[History], setup: Setup) -> list[History]:
    child = launch(setup.python, "durable_labs.replay.decoder")
    decoded: list[History] = []
    try:
        child.link.socket.settimeout(_PATIENCE)
        child.link.send([setup, list(map(pack, histories))])
        while len(decoded) < len(histories):
            match child.link.receive():
                case {"kind": "refused", "text": text}:
                    raise UsageError(text)
                case {"kind": "failed", "text": text}:
                    raise KitError(f"The kit failed while it decoded.\n{text}")
                case {"kind": "decoded", "history": packed, "notes": notes}:
                    history = unpack(PackedHistory(*packed))
                    history.notes = [*histories[len(decoded)].notes, *notes]
                    decoded.append(history)
    except EOFError:
        raise UsageError(f"{setup.python} ended before it had decoded the history.") from None
    except TimeoutError:
        raise UsageError(f"Decoding a history took more than {_PATIENCE} seconds.") from None
    finally:
        child.end()
    return decoded
