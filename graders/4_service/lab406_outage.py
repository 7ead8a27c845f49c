"""A driver that calls `answer` with a client whose completions do not get through."""

from types import ModuleType
from typing import Any

from temporalio.client import Client, Interceptor, OutboundInterceptor
from temporalio.service import RPCError, RPCStatusCode


class _Drop(OutboundInterceptor):
    async def complete_async_activity(self, input: object) -> None:
        raise RPCError("connection reset", RPCStatusCode.UNAVAILABLE, b"")


class _Outage(Interceptor):
    def intercept_client(self, next: OutboundInterceptor) -> OutboundInterceptor:
        return _Drop(next)


async def answer(lab: ModuleType, client: Client, token: Any) -> dict[str, Any] | None:
    config = client.config()
    config["interceptors"] = [_Outage()]
    client = Client(**config)
    try:
        return {"returned": await lab.answer(client, token, lab.Decision(approved=True))}
    except Exception:
        return None
