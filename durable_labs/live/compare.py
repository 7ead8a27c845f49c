"""Time the labs that do one job in different ways on one list, each alone, and draw the times."""

import asyncio
import logging
import uuid
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowHandle

from durable_labs.course import Course, LabSpec
from durable_labs.errors import UsageError
from durable_labs.history.values import show, show_duration
from durable_labs.live import defaults
from durable_labs.live.code import side_by_side
from durable_labs.live.connection import connected
from durable_labs.live.terminal import note, print_answer
from durable_labs.text import printable


async def compare(
    course: Course, folder: Path | None, address: str, count: int, timeout: float
) -> int:
    labs = [lab for lab in course.labs if "compare" in lab.front_matter.get("live", {})]
    if not labs:
        raise UsageError("No lesson has `compare` in its `live` front matter.")
    name = f"compare-{uuid.uuid4().hex[:8]}"
    logging.disable()  # A run that goes wrong is reported in its row.
    async with connected(address) as client, side_by_side(labs, folder, client, name) as workers:
        what = defaults.live(labs[0])["compare"]["what"].format(count=f"{count:,}")
        note(f"{what} in each of {len(labs)} ways, one way at a time.")
        times = {
            lab: await _time(client, lab, worker.task_queue, count, timeout)
            for lab, worker in workers.items()
        }
        _draw(times)
    if all(isinstance(time, float) for time in times.values()):
        return 0
    print_answer("", "Finish those labs first, or time the reference with --from solutions.")
    return 1


async def _time(
    client: Client, lab: LabSpec, queue: str, count: int, timeout: float
) -> float | str:
    """Seconds by the server's clock, or what went wrong."""
    call = defaults.call(lab, "workflow")
    listed = defaults.live(lab)["compare"]
    value = call.args[0] | {listed["field"]: [listed["item"].format(n=n) for n in range(count)]}
    run = await client.start_workflow(call.name, value, id=queue, task_queue=queue)
    try:
        if problem := await asyncio.wait_for(_problem(run), timeout):
            return problem
    except TimeoutError:
        return f"not done after {show_duration(timeout)}"
    finally:
        # No worker will poll this queue again.
        if (description := await run.describe()).status == WorkflowExecutionStatus.RUNNING:
            await run.terminate(reason="labs live compare gave up")
    if (done := await run.result()) != count:
        return f"returned {show(done, 20)}, not {count}"
    assert description.close_time
    return (description.close_time - description.start_time).total_seconds()


async def _problem(run: WorkflowHandle[Any, Any]) -> str | None:
    """Wait until the run is over or wedged."""
    while (now := await run.describe()).status == WorkflowExecutionStatus.RUNNING:
        if now.raw_description.pending_workflow_task.attempt > 1:
            return "its workflow task failed"
        await asyncio.sleep(0.2)
    assert now.status
    return None if now.status == WorkflowExecutionStatus.COMPLETED else now.status.name.lower()


def _draw(times: dict[LabSpec, float | str]) -> None:
    console = Console()
    labels = {lab: f"{lab.id} {lab.name.replace('_', ' ')}" for lab in times}
    margin = max(map(len, labels.values())) + 2
    room = max(min(console.width, 80) - margin - 10, 10)
    longest = max((time for time in times.values() if isinstance(time, float)), default=0)
    for lab, time in times.items():
        row = Text(f"{labels[lab]:{margin}}")
        if isinstance(time, str):
            row.append(printable(time), "red")
        else:
            row.append(f"{time:6.2f} s  ").append(
                "█" * max(round(room * time / longest), 1), "cyan"
            )
        console.print(row, soft_wrap=True)
