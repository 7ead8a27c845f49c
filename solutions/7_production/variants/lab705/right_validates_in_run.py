"""Validates in `run`, renames the old field itself, and stores under the activity's identity."""

from datetime import date, timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.converter import DataConverter
from temporalio.exceptions import ApplicationError

with workflow.unsafe.imports_passed_through():
    from pydantic import BaseModel, Field, ValidationError, model_validator
    from temporalio.contrib.pydantic import pydantic_data_converter

    from durable_labs.services import blobs, notices, statements

TIMEOUT = timedelta(seconds=10)
INLINE_BYTES = 1000


class Request(BaseModel):
    account: str = Field(min_length=1)
    months: int = Field(1, gt=0, lt=13)
    due: date | None = None

    @model_validator(mode="before")
    @classmethod
    def rename(cls, value: Any) -> Any:
        if isinstance(value, dict) and "customer" in value:
            return {"account": value["customer"]} | value
        return value


class Document(BaseModel):
    """The text itself, or the key under which `blobs` has it."""

    text: str | None = None
    key: str | None = None

    @model_validator(mode="before")
    @classmethod
    def from_plain_text(cls, value: object) -> object:
        return {"text": value} if isinstance(value, str) else value


def converter() -> DataConverter:
    return pydantic_data_converter


@activity.defn
async def export(request: Request) -> Document:
    text = await statements.fetch(request.account, request.months)
    data = text.encode()
    if len(data) <= INLINE_BYTES:
        return Document(text=text)
    key = f"{activity.info().workflow_run_id}/{activity.info().activity_id}"
    await blobs.put(key, text)
    return Document(key=key)


@activity.defn
async def publish(document: Document) -> int:
    text = await blobs.get(document.key) if document.key else document.text or ""
    await notices.post("auditor", text, key=activity.info().workflow_run_id)
    return len(text)


@workflow.defn
class StatementWorkflow:
    @workflow.run
    async def run(self, raw: Any) -> int:
        try:
            request = Request.model_validate(raw)
        except ValidationError as error:
            raise ApplicationError(str(error), type="BadRequest") from error
        document = await workflow.execute_activity(export, request, start_to_close_timeout=TIMEOUT)
        return await workflow.execute_activity(publish, document, start_to_close_timeout=TIMEOUT)
