"""A worker's log: a short line for each thing that workflows, activities and services say."""

import logging
import re

from temporalio import activity, workflow
from temporalio.runtime import LogForwardingConfig, LoggingConfig, TelemetryFilter

from durable_labs.text import printable

CORE = LoggingConfig(
    filter=TelemetryFilter(core_level="WARN", other_level="ERROR"),
    forwarding=LogForwardingConfig(
        logging.getLogger("temporalio.core"),
        prepend_target_on_message=False,
        append_log_fields_to_message=False,
    ),
)
"""Sends the warnings of the SDK's Rust core here too. Only it knows of nondeterminism."""


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        if core := getattr(record, "temporal_log", None):
            # Its fields are dumps of Rust structures, with one sentence worth reading.
            said = re.search(
                r'message: "((?:[^"\\]|\\.)+)"', " ".join(map(str, core.fields.values()))
            )
            text += f": {said[1]}" if said else ""
        return printable(text)


def show_logs() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)-7s %(message)s", "%H:%M:%S"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.getLogger("temporalio.worker").setLevel(logging.WARNING)
    workflow.logger.workflow_info_on_message = False
    activity.logger.activity_info_on_message = False
