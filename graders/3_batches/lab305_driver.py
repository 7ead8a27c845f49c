"""Runs the learner's `start_cron` and `create_schedule` in a host, and notes the lines that ask.

The time-skipping server has no Schedules. So `create_schedule` gets a real Client, whose Schedule
requests are answered here as a real server answers them.
"""

from types import ModuleType
from typing import Any

from google.protobuf.json_format import MessageToDict
from temporalio.api.common.v1 import GrpcStatus
from temporalio.api.errordetails.v1 import WorkflowExecutionAlreadyStartedFailure
from temporalio.api.schedule.v1 import Schedule, ScheduleListEntry
from temporalio.api.workflowservice import v1 as api
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from durable_labs.host import calls
from durable_labs.host.calls import Place

_REFUSALS = {
    "PERMISSION_DENIED": "Request unauthorized.",
    "UNAVAILABLE": "A shard that already exists is already running elsewhere.",
    "INVALID_ARGUMENT": "Invalid schedule.",
}


class Schedules:
    def __init__(self, client: Client) -> None:
        self.stored: dict[str, Schedule] = {}
        self.deleted: list[str] = []
        self.situation = ""
        self.changed_at: Place | None = None
        self.place: Place | None = None
        for name in vars(Schedules):
            if name.endswith(("_schedule", "_schedules")):
                setattr(client.workflow_service, name, getattr(self, name))

    async def create_schedule(self, request: Any, **_: object) -> object:
        self.place = calls.here()
        if self.situation in _REFUSALS:
            raise RPCError(_REFUSALS[self.situation], RPCStatusCode[self.situation], b"")
        if request.schedule_id in self.stored:
            status = GrpcStatus()
            status.details.add().Pack(WorkflowExecutionAlreadyStartedFailure())
            raise RPCError("It exists.", RPCStatusCode.ALREADY_EXISTS, status.SerializeToString())
        self.stored[request.schedule_id] = request.schedule
        return api.CreateScheduleResponse()

    async def describe_schedule(self, request: Any, **_: object) -> object:
        # A server turns cron expressions into calendars, and the SDK counts on that.
        response = api.DescribeScheduleResponse(schedule=self._find(request))
        response.schedule.spec.ClearField("cron_string")
        return response

    async def update_schedule(self, request: Any, **_: object) -> object:
        schedule, self.changed_at = self._find(request), calls.here()
        cron = list(schedule.spec.cron_string)
        schedule.CopyFrom(request.schedule)
        if not (schedule.spec.interval or schedule.spec.cron_string):
            schedule.spec.cron_string.extend(cron)
        return api.UpdateScheduleResponse()

    async def patch_schedule(self, request: Any, **_: object) -> object:
        state, self.changed_at = self._find(request).state, calls.here()
        state.paused = bool(request.patch.pause) or (state.paused and not request.patch.unpause)
        return api.PatchScheduleResponse()

    async def delete_schedule(self, request: Any, **_: object) -> object:
        self._find(request)
        self.changed_at = calls.here()
        del self.stored[request.schedule_id]
        self.deleted.append(request.schedule_id)
        return api.DeleteScheduleResponse()

    async def list_schedules(self, request: Any, **_: object) -> object:
        entries = [ScheduleListEntry(schedule_id=id) for id in self.stored]
        return api.ListSchedulesResponse(schedules=entries)

    def _find(self, request: Any) -> Schedule:
        if request.schedule_id not in self.stored:
            raise RPCError("schedule not found", RPCStatusCode.NOT_FOUND, b"")
        return self.stored[request.schedule_id]


async def create_schedule(
    lab: ModuleType, client: Client, task_queue: str, url: str, situation: str
) -> dict[str, Any]:
    """Call it `once`, `twice` with an operator's pause in between, or refused with a status."""
    server, raised = Schedules(client), None
    server.situation = situation
    try:
        await lab.create_schedule(client, task_queue, url)
        if situation == "twice":
            for schedule in server.stored.values():
                schedule.state.paused = True
            await lab.create_schedule(client, f"{task_queue}-2", url)
    except Exception as error:
        if situation == "once":
            raise
        raised = type(error).__name__
    stored = {id: MessageToDict(schedule) for id, schedule in server.stored.items()}
    return {
        "stored": stored,
        "deleted": server.deleted,
        "raised": raised,
        "place": server.place,
        "changed_at": server.changed_at,
    }


async def start_cron(
    lab: ModuleType, client: Client, task_queue: str, given_queue: str, url: str
) -> tuple[Place | None, str, str]:
    """The line that starts it, its cron expression and its task queue.

    This server reads fewer forms of those than a real one, so it is sent the plainest. The run goes
    to `task_queue`, whatever the function was told and asks for.
    """
    start, place, cron, queue = client.workflow_service.start_workflow_execution, None, "", ""

    async def noting(request: Any, **options: Any) -> object:
        nonlocal place, cron, queue
        place, cron = calls.here(), request.cron_schedule
        queue, request.task_queue.name = request.task_queue.name, task_queue
        request.cron_schedule = cron and "* * * * *"
        return await start(request, **options)

    client.workflow_service.start_workflow_execution = noting  # type: ignore[method-assign, assignment]
    await lab.start_cron(client, given_queue, url)
    return place, cron, queue
