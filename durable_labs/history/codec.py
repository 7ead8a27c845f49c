"""Undo a payload codec, so that values are compared and not their ciphertexts."""

from temporalio.api.common.v1 import Payloads
from temporalio.converter import (
    ActivitySerializationContext,
    DataConverter,
    SerializationContext,
    WorkflowSerializationContext,
)

from durable_labs.history.commands import Command
from durable_labs.history.steps import History
from durable_labs.sdk.payloads import decode_in_place


async def decode_values(
    commands: list[Command], history: History, converter: DataConverter, namespace: str
) -> None:
    """Decode in place, each in the context that a worker encodes it in."""
    queues = {step.id: step.attributes.task_queue.name for step in history.activities}
    for command in commands:
        # Search attributes are never encoded: the server has to read them.
        if not command.values or command.kind in ("upsert", "nexus"):
            continue
        context: SerializationContext
        if command.kind == "activity":
            context = ActivitySerializationContext(
                namespace=namespace,
                activity_id=command.id,
                activity_type=command.name,
                activity_task_queue=queues.get(command.id),
                workflow_id=history.workflow_id,
                workflow_type=history.workflow.name,
                is_local=False,
            )
        else:
            context = WorkflowSerializationContext(
                namespace=namespace, workflow_id=command.id or history.workflow_id
            )
        payloads = Payloads(payloads=command.values)
        await decode_in_place(converter.with_context(context), payloads)
        command.values = payloads.payloads
