"""Undo a data converter's codec and external storage."""

from temporalio.api.common.v1 import Payloads
from temporalio.converter import DataConverter


def encodes_payloads(converter: DataConverter) -> bool:
    return bool(converter.payload_codec or getattr(converter, "external_storage", None))


async def decode_in_place(converter: DataConverter, payloads: Payloads) -> None:
    if getattr(converter, "external_storage", None):
        await converter._transform_inbound_payloads(payloads)
    elif converter.payload_codec:
        await converter.payload_codec.decode_wrapper(payloads)
