"""Runs in a host: the workers of each build, and the learner's `recover` on a list that lags."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import ModuleType
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

from durable_labs.host import calls

TIMEOUT = timedelta(hours=1)


@activity.defn
async def send_reminder(order: dict[str, Any]) -> None:
    pass


@workflow.defn(name="OrderWorkflow", sandboxed=False)
class BadOrder:
    """It sends a reminder in place of the receipt."""

    def __init__(self) -> None:
        self.confirmed = self.dispatched = False
        self.notes: list[str] = []

    @workflow.signal
    def confirm(self) -> None:
        self.confirmed = True

    @workflow.signal
    def add_note(self, note: str) -> None:
        self.notes.append(note)

    @workflow.signal
    def dispatch(self) -> None:
        self.dispatched = True

    @workflow.run
    async def run(self, order: dict[str, Any]) -> list[str]:
        await workflow.wait_condition(lambda: self.confirmed)
        await workflow.execute_activity("charge", order, start_to_close_timeout=TIMEOUT)
        await workflow.execute_activity(send_reminder, order, start_to_close_timeout=TIMEOUT)
        await workflow.wait_condition(lambda: self.dispatched)
        return self.notes


@workflow.defn(sandboxed=False)
class SurveyWorkflow:
    """The same in every build."""

    @workflow.run
    async def run(self) -> None:
        await workflow.wait_condition(lambda: False)


def worker(lab: ModuleType, client: Client, build_id: str, is_bad: bool) -> Worker:
    return Worker(
        client,
        task_queue="labs",
        workflows=[BadOrder if is_bad else lab.OrderWorkflow, SurveyWorkflow],
        activities=[lab.charge, lab.send_receipt, send_reminder],
        activity_executor=ThreadPoolExecutor(4),
        build_id=build_id,
    )


async def recover(
    lab: ModuleType, client: Client, build_id: str, closing: str | None
) -> list[dict[str, Any]]:
    """Gives each reset that was made, with its line.

    With `closing`, it is called twice, each list stays as it first was, and that order is
    terminated as soon as it has been listed.
    """
    service, resets, pages = client.workflow_service, [], {}
    real_reset, real_list = service.reset_workflow_execution, service.list_workflow_executions

    async def noting(request: Any, **options: Any) -> object:
        place, id = calls.here(), request.workflow_execution.workflow_id
        response = await real_reset(request, **options)
        resets.append({"id": id, "run_id": response.run_id, "place": place})
        return response

    async def lagging(request: Any, **options: Any) -> object:
        if (key := (request.query, request.next_page_token)) not in pages:
            pages[key] = await real_list(request, **options)
            if closing and len(pages) == 1:
                await client.get_workflow_handle(closing).terminate(reason="Fraud")
        return pages[key]

    service.reset_workflow_execution = noting  # type: ignore[method-assign, assignment]
    if closing:
        service.list_workflow_executions = lagging  # type: ignore[method-assign, assignment]
        await lab.recover(client, build_id)
    await lab.recover(client, build_id)
    return resets
