"""Hear of a signal that the SDK drops. It tells only its log."""

import logging
from collections.abc import Callable


def on_undecodable_signal(callback: Callable[[BaseException | None], None]) -> None:
    def look(record: logging.LogRecord) -> bool:
        if record.getMessage().startswith("Failed deserializing signal input") and record.exc_info:
            callback(record.exc_info[1])
        return True

    logging.getLogger("temporalio.worker._workflow_instance").addFilter(look)
