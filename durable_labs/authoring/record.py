"""Record a lab's histories by running its grader's recordings on the solution."""

import re
from pathlib import Path

from durable_labs.course import LabSpec
from durable_labs.course.answers import Answer
from durable_labs.errors import UsageError
from durable_labs.history.files import to_json
from durable_labs.history.steps import History
from durable_labs.judge.api.checks import Recording
from durable_labs.judge.api.lab import Lab
from durable_labs.judge.collect import import_grader
from durable_labs.judge.running.lab_processes import LabProcesses
from durable_labs.judge.scenario import Setup, run_scenario
from durable_labs.protocol.fork_servers import ForkServers
from durable_labs.report.text import finding_lines


async def record(spec: LabSpec, fork_servers: ForkServers) -> list[Path]:
    recordings = [v for v in import_grader(spec).values() if isinstance(v, Recording)]
    lab = Lab(LabProcesses(spec, Answer.read(spec.solution), fork_servers))
    try:
        histories = {recording.name: await _record(lab, recording) for recording in recordings}
    finally:
        await lab.processes.close()

    for stale in spec.histories.glob("*.json"):
        stale.unlink()
    for name, history in histories.items():
        spec.histories.mkdir(parents=True, exist_ok=True)
        # Stack traces would name the author's folders.
        text = re.sub(r'(File \\")[^"]*/', r"\1", to_json(history))
        (spec.histories / f"{name}.json").write_text(text, "utf-8")
    return sorted(spec.histories.glob("*.json"))


async def _record(lab: Lab, recording: Recording) -> History:
    histories = []

    async def scenario() -> None:
        run = await recording.scenario(lab)
        await lab.settle()
        histories.append(run.history)

    outcome = await run_scenario(
        lab, scenario, Setup(recording.budget, restarts=True, dev_server=recording.dev_server)
    )
    if outcome.finding:
        raise UsageError(
            "\n".join([f"Recording {recording.name}:", *finding_lines(outcome.finding)])
        )
    return histories[-1]
