"""Tables as spreadsheets save them, and CSV that they can safely open."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, time
from pathlib import Path

from durable_labs.errors import UsageError
from durable_labs.text import decode, printable

# Where the list separator is a semicolon, Excel also starts a cell after one.
_FORMULA = re.compile(r"(^|[;\t\n])(?=[ \"]*[=+@-].)", re.S)
_NUMBER = re.compile(r"\d+([.,]\d+)?")


def read_table(path: Path) -> list[list[str]]:
    """The rows that are not empty."""
    try:
        table = _read_workbook(path) if path.suffix.lower() == ".xlsx" else _read_text(path)
    except (OSError, csv.Error) as error:
        raise UsageError(f"{path} cannot be read: {error}.") from None
    return [[cell.strip() for cell in row] for row in table if "".join(row).strip()]


def _read_text(path: Path) -> list[list[str]]:
    """Split at commas, semicolons or tabs."""
    text = decode(path.read_bytes())
    if "\0" in text:
        raise UsageError(f"{path} is not a table that can be read. Save it as CSV or as .xlsx.")
    tables = [
        list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
        for delimiter in "\t;,"
    ]
    # Names such as "Doe, Jane" are full of commas, but a header has only the true separator.
    return max(tables, key=lambda rows: (sum(len(row) > 1 for row in rows), sum(map(len, rows))))


def _read_workbook(path: Path) -> list[list[str]]:
    """The sheet that was open when it was saved."""
    import openpyxl

    try:
        sheet = openpyxl.load_workbook(path, data_only=True).active
    except Exception as error:  # It raises whatever its parsers do.
        raise UsageError(f"{path} cannot be read as an Excel workbook: {error}.") from None
    rows = sheet.iter_rows(values_only=True) if sheet else ()
    return [[_cell_text(cell) for cell in row] for row in rows]


def _cell_text(cell: object) -> str:
    """A workbook keeps a date as its midnight."""
    if isinstance(cell, datetime) and cell.time() == time.min:
        return str(cell.date())
    return "" if cell is None else str(cell)


def fit(path: Path, row: list[str], header: list[str]) -> list[str]:
    """The row, at the header's width."""
    if any(row[len(header) :]):
        raise UsageError(
            f"{path}: the row {printable(', '.join(row))!r} has more cells than the header. "
            "Put quotes around a cell that holds a comma."
        )
    return (row + [""] * len(header))[: len(header)]


def heading(cell: str) -> str:
    """`Student ID`, `student_id` and `StudentID` are one heading."""
    return re.sub(r"[\W_]", "", cell.casefold())


def number(cell: str) -> float | None:
    """The value of `7.50` or `7,50`."""
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def to_csv(rows: Iterable[Sequence[str | float | None]]) -> bytes:
    """The byte-order mark tells Excel that it is UTF-8, and no text can act as a formula."""
    text = io.StringIO()
    for row in rows:
        cells = [_FORMULA.sub(r"\1'", printable(c)) if isinstance(c, str) else c for c in row]
        csv.writer(text).writerow(cells)
    return text.getvalue().encode("utf-8-sig")
