"""What durable_labs.sdk assumes of the SDK's private parts. Run these first after an upgrade."""

import asyncio
import inspect
import pdb
import subprocess
import sys
from contextlib import closing
from datetime import timedelta
from types import ModuleType

import pytest
from temporalio import activity, workflow
from temporalio.api.common.v1 import Payload, Payloads
from temporalio.client import WorkflowFailureError
from temporalio.common import RetryPolicy
from temporalio.converter import DataConverter, PayloadCodec
from temporalio.worker import UnsandboxedWorkflowRunner, Worker, WorkerTuner
from temporalio.worker._activity import _ActivityWorker

from durable_labs.judge.running.server import Server
from durable_labs.sdk import (
    bridge,
    connection,
    definitions,
    heartbeats,
    payloads,
    signals,
    testing,
    workers,
)

began, may_end = [], []


@activity.defn(name="renamed")
async def work(how: str) -> None:
    if how == "fail":
        raise ValueError("as asked")
    for number in range(3):
        activity.heartbeat(number)
        await heartbeats.delivered(activity.info().task_token)
    began.pop().set()
    await may_end.pop().wait()


@workflow.defn(name="Renamed")
class Flow:
    @workflow.run
    async def run(self, how: str) -> None:
        once = RetryPolicy(maximum_attempts=1)
        await workflow.execute_activity(
            work, how, start_to_close_timeout=timedelta(hours=1), retry_policy=once
        )

    @workflow.signal
    def number(self, value: int) -> None:
        pass


@pytest.fixture
async def client():
    with closing(await Server.start()) as server:
        yield await server.connect("default")


def worker_on(client, **options):
    runner = UnsandboxedWorkflowRunner()
    options |= {"workflows": [Flow], "activities": [work], "workflow_runner": runner}
    return Worker(client, task_queue="q", **options)


def test_definitions_are_found_under_their_temporal_names():
    module = ModuleType("lab")
    vars(module).update(Flow=Flow, work=work, Other=Payload, other=len)
    assert (definitions.workflows_in(module), definitions.activities_in(module)) == ([Flow], [work])
    definition = definitions.workflow_definition(Flow)
    assert (definition.name, definition.arg_types) == ("Renamed", [str])
    assert definitions.activity_name(work) == "renamed"


def test_the_bridges_messages_have_the_fields_that_tracing_reads():
    assert {"jobs", "history_length", "is_replaying"} <= {
        *bridge.WorkflowActivation.DESCRIPTOR.fields_by_name
    }
    assert {"start_timer", "cancel_timer", "set_patch_marker", "schedule_activity"} <= {
        *bridge.WorkflowCommand.DESCRIPTOR.fields_by_name
    }


def test_a_runtime_that_the_sdk_made_is_noticed():
    script = "from durable_labs.sdk.runtime import exists; from temporalio.runtime import Runtime\n"
    script += "print(exists()); Runtime.default(); print(exists())"
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"True"]


async def test_a_codec_is_undone_in_place():
    class Reversing(PayloadCodec):
        async def encode(self, given):
            return [Payload(data=it.data[::-1]) for it in given]

        decode = encode

    converter = DataConverter(payload_codec=Reversing())
    values = Payloads(payloads=[Payload(data=b"ab")])
    await payloads.decode_in_place(converter, values)
    assert values.payloads[0].data == b"ba"
    assert payloads.encodes_payloads(converter)
    assert not payloads.encodes_payloads(DataConverter.default)
    assert inspect.iscoroutinefunction(converter._transform_inbound_payloads)


async def test_a_workers_slots_are_read_from_its_tuner(client):
    tuner = WorkerTuner.create_fixed(activity_slots=7)
    assert workers.activity_slots(worker_on(client, tuner=tuner).config()) == 7


async def test_an_activitys_error_is_heard(client):
    heard, worker = [], worker_on(client)
    workers.on_activity_error(worker, lambda *args: heard.append(args))
    async with worker:
        with pytest.raises(WorkflowFailureError):
            await client.execute_workflow(Flow.run, "fail", id="run", task_queue="q")
    assert [(name, attempt, str(error)) for name, attempt, error in heard] == [
        ("renamed", 1, "as asked")
    ]


async def test_heartbeats_signals_and_a_shutdown_are_followed(client, monkeypatch):
    for name in ("_heartbeat", "_send_latest_heartbeat"):
        monkeypatch.setattr(_ActivityWorker, name, getattr(_ActivityWorker, name))
    heartbeats.install()
    running, release, dropped, stopped = (asyncio.Event() for _ in range(4))
    began.append(running)
    may_end.append(release)
    loop = asyncio.get_running_loop()
    signals.on_undecodable_signal(
        lambda _: loop.is_closed() or loop.call_soon_threadsafe(dropped.set)
    )
    worker = worker_on(client, graceful_shutdown_timeout=timedelta(minutes=1))
    workers.on_polling_stopped(worker, stopped.set)

    async with asyncio.timeout(60), worker:
        run = await client.start_workflow(Flow.run, "wait", id="run", task_queue="q")
        await running.wait()
        [pending] = (await run.describe()).raw_description.pending_activities
        assert pending.heartbeat_details.payloads[0].data == b"2"
        await run.signal("number", "no number")
        await dropped.wait()
        assert workers.runs_activities(worker)
        assert not workers.was_told_to_stop(worker)
        stopping = asyncio.create_task(worker.shutdown())
        await stopped.wait()
        assert workers.was_told_to_stop(worker)
        release.set()
        await stopping
    assert not workers.runs_activities(worker)


async def test_an_environment_skips_time_on_a_server_that_is_running(client):
    environment = testing.time_skipping_environment(client, shutdown=None)
    before = await environment.get_current_time()
    await environment.sleep(timedelta(days=1))
    assert await environment.get_current_time() - before >= timedelta(days=1)


def test_the_sdk_has_a_debugger_for_workflows():
    assert issubclass(testing.workflow_debugger(), pdb.Pdb)


def test_settings_come_from_where_the_temporal_cli_takes_them(tmp_path, monkeypatch):
    (tmp_path / "temporal.toml").write_text('[profile.default]\nnamespace = "school"\n')
    (tmp_path / "ca.pem").write_text("a certificate")
    monkeypatch.delenv("TEMPORAL_NAMESPACE", raising=False)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "temporal.toml"))
    monkeypatch.setenv("TEMPORAL_TLS_CA", str(tmp_path / "ca.pem"))
    assert connection.configured_namespace() == "school"
    assert connection.configuration()["tls"].server_root_ca_cert == b"a certificate"
