"""Ask what a bug in the workflow would do, without planting one."""

from types import ModuleType
from typing import Any

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker


def bugs_that_fail_the_run(lab: ModuleType, client: Client) -> list[str]:
    listed: list[type[BaseException]] = []

    class Reader(UnsandboxedWorkflowRunner):
        def prepare_workflow(self, defn: Any) -> None:
            listed.extend(defn.failure_exception_types)

    # Making a worker shows its runner each definition. This one never runs.
    workflows = [lab.StatementWorkflow]
    Worker(client, task_queue="probe", workflows=workflows, workflow_runner=Reader(), build_id="1")
    bugs = (AttributeError, KeyError, RuntimeError, TypeError, ValueError)
    return [bug.__name__ for bug in bugs if issubclass(bug, tuple(listed))]
