"""A read-only look at the dev server's own tables."""

import sqlite3
import uuid
from contextlib import closing
from pathlib import Path
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.timestamp_pb2 import Timestamp
from google.protobuf.unknown_fields import UnknownFieldSet
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from temporalio.api.enums.v1 import WorkflowExecutionStatus
from temporalio.api.history.v1 import History

from durable_labs.errors import UsageError
from durable_labs.files import show_path
from durable_labs.history.listing import type_name
from durable_labs.history.values import seconds, show_time
from durable_labs.live.terminal import note, print_answer
from durable_labs.text import printable

_ROWS = 200
_EXPIRY_TIME = 3
"""Its field number in the server's TimerInfo message, which the SDK does not carry."""

_RUN = "(SELECT run_id FROM current_executions WHERE workflow_id = :id)"
_EXECUTIONS = (
    "SELECT workflow_id, run_id, status_name(status) AS status, next_event_id\n"
    "FROM current_executions JOIN executions USING (shard_id, namespace_id, workflow_id, run_id)\n"
)
_OVERVIEW = [f"{_EXECUTIONS}WHERE workflow_id NOT LIKE 'temporal-sys-%' ORDER BY start_time DESC"]
_ONE_RUN = [
    f"{_EXECUTIONS}WHERE workflow_id = :id",
    "SELECT node_id, data, event_types(data) AS events FROM history_node\n"
    f"WHERE tree_id = {_RUN}\nORDER BY node_id",
    f"SELECT timer_id, data, due(data) AS due FROM timer_info_maps\nWHERE run_id = {_RUN}",
]


def look(database: Path, workflow_id: str | None, query: str | None) -> None:
    if not database.is_file():
        raise UsageError(f"There is no {show_path(database)}. `labs live server` makes it.")
    queries = [query] if query else _ONE_RUN if workflow_id else _OVERVIEW
    try:
        with closing(_open(database)) as connection:
            for text in queries:
                rows = connection.execute(text, {"id": workflow_id})
                note(text, style="dim")
                _print(rows)
    except sqlite3.Error as error:
        raise UsageError(
            f"SQLite says: {printable(str(error))}. {show_path(database)} is open for reading only."
        ) from None


def _open(database: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)
    # ATTACH and VACUUM INTO would write other files.
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    for function in (status_name, event_types, due):
        connection.create_function(function.__name__, 1, function)
    return connection


def status_name(status: Any) -> str:
    return str(WorkflowExecutionStatus.Name(status)).partition("_STATUS_")[2].lower()


def event_types(data: bytes) -> str:
    return ", ".join(map(type_name, History.FromString(data).events))


def due(data: bytes) -> str:
    fields: Any = UnknownFieldSet(Empty.FromString(data))
    expiry = next(field.data for field in fields if field.field_number == _EXPIRY_TIME)
    return show_time(seconds(Timestamp.FromString(expiry)))


def _print(cursor: sqlite3.Cursor) -> None:
    names = [name for name, *_ in cursor.description or ()]
    rows = cursor.fetchmany(_ROWS + 1)
    columns = (Column(Text(printable(name)), overflow="fold") for name in names)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows[:_ROWS]:
        table.add_row(*map(_cell, names, row))
    Console().print(table)
    if len(rows) > _ROWS:
        print_answer(f"Only the first {_ROWS} rows are shown.")
    print_answer("" if rows else "No rows.\n")


def _cell(column: str, value: object) -> Text:
    if isinstance(value, bytes):
        is_uuid = column.endswith("_id") and len(value) == 16
        value = uuid.UUID(bytes=value) if is_uuid else f"<{len(value):,} bytes>"
    return Text("NULL" if value is None else printable(str(value)))
