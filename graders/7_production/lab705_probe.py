"""Ask what a bug in the workflow would do, without planting one."""

from types import ModuleType

from durable_labs.sdk.definitions import workflow_definition


def bugs_that_fail_the_run(lab: ModuleType) -> list[str]:
    listed = tuple(workflow_definition(lab.StatementWorkflow).failure_exception_types)
    bugs = (AttributeError, KeyError, RuntimeError, TypeError, ValueError)
    return [bug.__name__ for bug in bugs if issubclass(bug, listed)]
