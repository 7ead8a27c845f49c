"""States the rules in annotations, builds its own converter, and gives stored keys a prefix."""

import hashlib
from datetime import date, timedelta
from typing import Annotated

from temporalio import activity, workflow
from temporalio.converter import DataConverter

with workflow.unsafe.imports_passed_through():
    from pydantic import BaseModel, Field, ValidationError, model_validator
    from temporalio.contrib.pydantic import PydanticPayloadConverter

    from durable_labs.services import blobs, notices, statements

TIMEOUT = timedelta(seconds=10)
INLINE_BYTES = 1000


class Request(BaseModel, validate_by_name=True):
    account: Annotated[str, Field(pattern=".", validation_alias="customer")]
    months: Annotated[int, Field(ge=1, le=12)] = 1
    due: date | None = None


class Document(BaseModel):
    """The text itself, or the key under which `blobs` has it."""

    text: str | None = None
    key: str | None = None

    @model_validator(mode="before")
    @classmethod
    def from_plain_text(cls, value: object) -> object:
        return {"text": value} if isinstance(value, str) else value


def converter() -> DataConverter:
    return DataConverter(payload_converter_class=PydanticPayloadConverter)


@activity.defn
async def export(request: Request) -> Document:
    text = await statements.fetch(request.account, request.months)
    data = text.encode()
    if len(data) <= INLINE_BYTES:
        return Document(text=text)
    key = f"statements/{hashlib.blake2b(data).hexdigest()}"
    await blobs.put(key, text)
    return Document(key=key)


@activity.defn
async def publish(document: Document) -> int:
    text = await blobs.get(document.key) if document.key else document.text or ""
    await notices.post("auditor", text, key=activity.info().workflow_run_id)
    return len(text)


@workflow.defn(failure_exception_types=[ValidationError])
class StatementWorkflow:
    @workflow.run
    async def run(self, request: Request) -> int:
        document = await workflow.execute_activity(export, request, start_to_close_timeout=TIMEOUT)
        return await workflow.execute_activity(publish, document, start_to_close_timeout=TIMEOUT)
