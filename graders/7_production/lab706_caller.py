"""Watch the requests of `pay`: a history cannot tell update-with-start from two quick requests."""

from types import ModuleType
from typing import Any

from temporalio.client import (
    Client,
    Interceptor,
    OutboundInterceptor,
    StartWorkflowUpdateWithStartInput,
)


async def pay(lab: ModuleType, client: Client, order: dict[str, Any]) -> tuple[object, int]:
    """What the lab's `pay` returns, and how many update-with-start requests it made."""
    requests: list[StartWorkflowUpdateWithStartInput] = []

    class Requests(OutboundInterceptor):
        async def start_update_with_start_workflow(
            self, input: StartWorkflowUpdateWithStartInput
        ) -> Any:
            requests.append(input)
            return await super().start_update_with_start_workflow(input)

    class Watcher(Interceptor):
        def intercept_client(self, next: OutboundInterceptor) -> OutboundInterceptor:
            return Requests(next)

    watched = Client(**client.config() | {"interceptors": [Watcher()]})
    return await lab.pay(watched, lab.Order(**order)), len(requests)
