import os

from temporalio.api.common.v1 import Payload
from temporalio.converter import PayloadCodec


class Salted(PayloadCodec):
    async def encode(self, payloads):
        metadata = {"encoding": b"binary/salted"}
        return [
            Payload(metadata=metadata, data=os.urandom(8) + payload.SerializeToString())
            for payload in payloads
        ]

    async def decode(self, payloads):
        return [
            Payload.FromString(it.data[8:]) if it.metadata["encoding"] == b"binary/salted" else it
            for it in payloads
        ]
