"""Undo a data converter's codec and external storage."""

import dataclasses
from typing import Any

import temporalio.converter
from temporalio.api.common.v1 import Payloads
from temporalio.converter import ActivitySerializationContext, DataConverter, SerializationContext


def encodes_payloads(converter: DataConverter) -> bool:
    return bool(converter.payload_codec or getattr(converter, "external_storage", None))


def activity_context(**facts: Any) -> SerializationContext:
    """Older SDKs tell a codec less."""
    known = {field.name for field in dataclasses.fields(ActivitySerializationContext)}
    return ActivitySerializationContext(**{name: facts[name] for name in facts.keys() & known})


def nexus_context(scheduled: Any) -> SerializationContext | None:
    """None in older SDKs, which use the workflow's."""
    if not hasattr(temporalio.converter, "NexusSerializationContext"):
        return None
    return temporalio.converter.NexusSerializationContext(
        endpoint=scheduled.endpoint, service=scheduled.service, operation=scheduled.operation
    )


async def decode_in_place(converter: DataConverter, payloads: Payloads) -> None:
    if getattr(converter, "external_storage", None):
        await converter._transform_inbound_payloads(payloads)
    elif converter.payload_codec:
        await converter.payload_codec.decode_wrapper(payloads)
