"""Undo a payload codec, so that values are compared and not their ciphertexts."""

from collections.abc import Iterable, Sequence

from temporalio.api.common.v1 import Payload, Payloads
from temporalio.converter import DataConverter, SerializationContext, WorkflowSerializationContext

from durable_labs.history.commands import Command
from durable_labs.history.steps import History, Step
from durable_labs.sdk.payloads import activity_context, decode_in_place, nexus_context


async def decode_values(
    commands: list[Command], history: History, converter: DataConverter, namespace: str
) -> None:
    """Decode in place, each in the context that a worker encodes it in."""
    steps = {_key(step): step for step in history.steps}
    for command in commands:
        # Search attributes are never encoded: the server has to read them.
        if command.kind == "upsert" or not (command.values or command.memo):
            continue
        context = context_of(command, steps.get(_key(command)), history, namespace)
        in_context = converter.with_context(context)
        command.values = await _decoded(in_context, command.values)
        memo = await _decoded(in_context, command.memo.values())
        command.memo = dict(zip(command.memo, memo, strict=True))


def context_of(
    subject: Command | Step, recorded: Step | None, history: History, namespace: str
) -> SerializationContext:
    if subject.kind in ("activity", "local activity"):
        is_local = subject.kind == "local activity"
        start = recorded if recorded and not is_local else history.workflow
        return activity_context(
            namespace=namespace,
            activity_id=subject.id,
            activity_type=subject.name,
            activity_task_queue=start.attributes.task_queue.name,
            workflow_id=history.workflow_id,
            workflow_type=history.workflow.name,
            is_local=is_local,
        )
    if subject.kind == "nexus" and recorded and (context := nexus_context(recorded.attributes)):
        return context
    is_other = subject.kind in ("child", "signal to")
    workflow_id = subject.id if is_other else history.workflow_id
    return WorkflowSerializationContext(namespace=namespace, workflow_id=workflow_id)


def _key(subject: Command | Step) -> tuple[str, str]:
    return subject.kind, subject.id or subject.name


async def _decoded(converter: DataConverter, values: Iterable[Payload]) -> Sequence[Payload]:
    payloads = Payloads(payloads=values)
    if payloads.payloads:
        await decode_in_place(converter, payloads)
    return payloads.payloads
