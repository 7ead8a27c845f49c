"""Lab 705: payloads that are checked, small, and able to change."""

import hashlib
from datetime import date, timedelta

from temporalio import activity, workflow
from temporalio.converter import DataConverter

with workflow.unsafe.imports_passed_through():
    from pydantic import AliasChoices, BaseModel, Field, ValidationError, model_validator
    from temporalio.contrib.pydantic import pydantic_data_converter

    from durable_labs.services import blobs, notices, statements

TIMEOUT = timedelta(seconds=10)
INLINE_BYTES = 1000


class Request(BaseModel):
    # TODO Task 1: declare the fields and their rules. Task 3: accept the old name too.
    due: date | None = None


class Document(BaseModel):
    """The text itself, or the key under which `blobs` has it."""

    text: str | None = None
    key: str | None = None

    # TODO Task 3: read what `export` used to return.


def converter() -> DataConverter:
    # TODO Task 1: return a converter that knows Pydantic.
    raise NotImplementedError("Task 1: return a converter that knows Pydantic.")


@activity.defn
async def export(request: Request) -> Document:
    # TODO Task 2: fetch the statement, and store it if it is large.
    raise NotImplementedError("Task 2: fetch the statement, and store it if it is large.")


@activity.defn
async def publish(document: Document) -> int:
    # TODO Task 2: post the text, and return its length.
    raise NotImplementedError("Task 2: post the text, and return its length.")


# TODO Task 1: let bad input fail the run.
@workflow.defn
class StatementWorkflow:
    @workflow.run
    async def run(self, request: Request) -> int:
        document = await workflow.execute_activity(export, request, start_to_close_timeout=TIMEOUT)
        return await workflow.execute_activity(publish, document, start_to_close_timeout=TIMEOUT)
