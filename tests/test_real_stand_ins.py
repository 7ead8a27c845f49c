"""Lab 305 is graded without a dev server. What stands in for one must agree with it."""

import runpy
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from kit import COURSE
from temporalio.api.workflowservice.v1 import ListScheduleMatchingTimesRequest
from temporalio.client import (
    Client,
    Schedule,
    ScheduleActionStartWorkflow,
    ScheduleAlreadyRunningError,
    ScheduleOverlapPolicy,
    SchedulePolicy,
    ScheduleSpec,
    ScheduleUpdate,
)
from temporalio.service import RPCError, RPCStatusCode
from test_cron import ANYWHERE, NOWHERE, ONLY_IN_SCHEDULES, ONLY_IN_WORKFLOWS, is_every_minute

pytestmark = pytest.mark.slow

EVERY_MINUTE = [*ANYWHERE, *ONLY_IN_SCHEDULES, *ONLY_IN_WORKFLOWS]
SUNDAY = datetime(2040, 1, 1, 12, 0, 5, tzinfo=UTC)


def schedule(cron):
    action = ScheduleActionStartWorkflow("Unused", id=str(uuid.uuid4()), task_queue="unpolled")
    return Schedule(action, ScheduleSpec(cron_expressions=[cron]))


async def schedule_fires_every_minute(client, cron):
    try:
        handle = await client.create_schedule(str(uuid.uuid4()), schedule(cron))
    except RPCError as error:
        assert error.status == RPCStatusCode.INVALID_ARGUMENT
        return False
    request = ListScheduleMatchingTimesRequest(namespace=client.namespace, schedule_id=handle.id)
    request.start_time.FromDatetime(SUNDAY)
    request.end_time.FromDatetime(SUNDAY + timedelta(minutes=5))
    times = (await client.workflow_service.list_schedule_matching_times(request)).start_time
    await handle.delete()
    return [later.seconds - time.seconds for time, later in pairwise(times)] == [60] * 4


async def test_a_schedule_reads_cron_as_the_grader_does(dev_server):
    client, forms = await Client.connect(dev_server), [*EVERY_MINUTE, *NOWHERE]
    real = {cron: await schedule_fires_every_minute(client, cron) for cron in forms}
    assert real == {cron: is_every_minute(cron, in_schedule=True) for cron in forms}


async def cron_run_is_due_within_a_minute(client, cron):
    try:
        run = await client.start_workflow(
            "Unused", id=str(uuid.uuid4()), task_queue="unpolled", cron_schedule=cron
        )
    except RPCError as error:
        assert error.status == RPCStatusCode.INVALID_ARGUMENT
        return False
    described = await run.describe()
    await run.terminate()
    return described.execution_time - described.start_time <= timedelta(seconds=61)


async def test_a_cron_workflow_takes_the_forms_that_the_grader_takes(dev_server):
    client, forms = await Client.connect(dev_server), [*EVERY_MINUTE, "@every 1h"]
    real = {cron: await cron_run_is_due_within_a_minute(client, cron) for cron in forms}
    assert real == {cron: is_every_minute(cron, in_schedule=False) for cron in forms}


async def life_of_a_schedule(client):
    """What a caller sees at each step."""
    handle, seen = client.get_schedule_handle(str(uuid.uuid4())), []

    async def look():
        try:
            it = (await handle.describe()).schedule
            seen.append((it.state.paused, it.policy.overlap, list(it.spec.cron_expressions)))
        except RPCError as error:
            seen.append(error.status)

    def buffer_one(update):
        policy = SchedulePolicy(overlap=ScheduleOverlapPolicy.BUFFER_ONE)
        return ScheduleUpdate(replace(update.description.schedule, policy=policy))

    await look()
    await client.create_schedule(handle.id, schedule("* * * * *"))
    with pytest.raises(ScheduleAlreadyRunningError):
        await client.create_schedule(handle.id, schedule("* * * * *"))
    await look()
    for step in (handle.pause, lambda: handle.update(buffer_one), handle.unpause):
        await step()
        await look()
    await handle.delete()
    await look()
    return seen


async def test_the_stand_in_for_schedules_answers_as_the_server_does(dev_server):
    driver = runpy.run_path(str(COURSE.one("305").grader.with_name("lab305_driver.py")))
    real, imitated = await Client.connect(dev_server), await Client.connect(dev_server)
    driver["Schedules"](imitated)
    assert await life_of_a_schedule(imitated) == await life_of_a_schedule(real)
