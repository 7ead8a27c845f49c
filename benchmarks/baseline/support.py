"""What the tests share: workers, mocked activities, reading histories, and replay."""

import asyncio
import inspect
from datetime import UTC, timedelta
from functools import wraps
from pathlib import Path
from uuid import uuid4

from temporalio import activity
from temporalio.client import WorkflowHistory
from temporalio.converter import DataConverter
from temporalio.worker import Replayer, Worker

GRADERS = Path(__file__).parents[2] / "graders"
QUEUE = "baseline"


def defined(code, kind):
    return [it for it in vars(code).values() if hasattr(it, f"__temporal_{kind}_definition")]


def worker(env, code, *mocks, **options):
    """A worker for a module. Each mock takes the place of the activity with its name."""
    activities = {it.__name__: it for it in (*defined(code, "activity"), *mocks)}
    return Worker(
        env.client,
        task_queue=QUEUE,
        workflows=defined(code, "workflow"),
        activities=list(activities.values()),
        **options,
    )


def passing_worker(env, code, *mocks):
    """One that another will follow. This server never takes a run back from a worker's cache."""
    return worker(env, code, *mocks, max_cached_workflows=0)


async def start(env, workflow, *args, id=None, **options):
    return await env.client.start_workflow(
        workflow, args=args, id=id or str(uuid4()), task_queue=QUEUE, **options
    )


def returning(name, result):
    async def mock(*args):
        return result

    mock.__name__ = name
    return activity.defn(mock)


class Hold:
    """`mock` is this activity, with its calls kept waiting until `release`."""

    def __init__(self, function):
        self.held, self._released = [], asyncio.Event()

        @activity.defn
        @wraps(function, updated=())
        async def mock(*args):
            self.held.append(args)
            await self._released.wait()
            return await function(*args)

        self.mock = mock

    def release(self):
        self._released.set()


async def until(condition):
    async with asyncio.timeout(60):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.005)


def events(history, kind):
    return [event for event in history.events if event.HasField(f"{kind}_event_attributes")]


def attributes(history, kind):
    return [getattr(event, f"{kind}_event_attributes") for event in events(history, kind)]


async def reached(run, kind, count=1):
    """The run's history, once it has this many events of a kind such as `timer_started`."""

    async def look():
        history = await run.fetch_history()
        return len(events(history, kind)) >= count and history

    return await until(look)


async def sleep_until(env, event, seconds):
    """Skip to so long after the event."""
    target = event.event_time.ToDatetime(UTC) + timedelta(seconds=seconds)
    if (left := target - await env.get_current_time()) > timedelta():
        await env.sleep(left)


def values(payloads):
    return DataConverter.default.payload_converter.from_payloads(payloads.payloads)


def activities(history):
    scheduled = attributes(history, "activity_task_scheduled")
    return [(it.activity_type.name, *values(it.input)) for it in scheduled]


def names(history):
    return [name for name, *_ in activities(history)]


def timers(history):
    return [it.start_to_fire_timeout.seconds for it in attributes(history, "timer_started")]


def recorded(lab):
    paths = sorted(GRADERS.glob(f"*/histories/lab{lab}/*.json"))
    assert paths
    return [WorkflowHistory.from_json(path.stem, path.read_text("utf-8")) for path in paths]


async def replay(code, *histories):
    async def each():
        for history in histories:
            yield history

    results = await Replayer(workflows=defined(code, "workflow")).replay_workflows(each())
    assert not results.replay_failures
