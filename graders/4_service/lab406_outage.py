"""A driver that calls `answer` with a client whose completions do not get through."""

from types import ModuleType
from typing import Any

from temporalio.client import Client, Interceptor, OutboundInterceptor
from temporalio.service import RPCError, RPCStatusCode


class _Refuse(OutboundInterceptor):
    def __init__(self, next: OutboundInterceptor, status: RPCStatusCode) -> None:
        super().__init__(next)
        self.status = status

    async def complete_async_activity(self, input: object) -> None:
        raise RPCError("route not found, or request timed out", self.status, b"")


class _Outage(Interceptor):
    def __init__(self, status: RPCStatusCode) -> None:
        self.status = status

    def intercept_client(self, next: OutboundInterceptor) -> OutboundInterceptor:
        return _Refuse(next, self.status)


async def answer(lab: ModuleType, client: Client, token: Any, status: str) -> dict[str, Any] | None:
    config = client.config()
    config["interceptors"] = [_Outage(RPCStatusCode[status])]
    client = Client(**config)
    try:
        return {"returned": await lab.answer(client, token, lab.Decision(approved=True))}
    except Exception:
        return None
