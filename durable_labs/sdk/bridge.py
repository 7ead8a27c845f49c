"""The messages between the SDK and its Rust core, which a workflow runner sees."""

from temporalio.bridge.proto.workflow_activation import WorkflowActivation
from temporalio.bridge.proto.workflow_commands import WorkflowCommand
from temporalio.bridge.proto.workflow_completion import WorkflowActivationCompletion

__all__ = ["WorkflowActivation", "WorkflowActivationCompletion", "WorkflowCommand"]
