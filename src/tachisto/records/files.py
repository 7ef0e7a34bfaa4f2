"""Writes files whole or not at all, and tables that spreadsheets open safely."""

import csv
import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# A spreadsheet runs a cell that starts with one of these; an apostrophe before it keeps it text.
_ESCAPED_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")


def write_whole(path: Path, content: str | bytes | memoryview) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(
            content.encode(errors="replace") if isinstance(content, str) else content
        )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _cell(value: Any) -> Any:
    if value is None or (isinstance(value, int | float) and not isinstance(value, bool)):
        return value
    text = str(value)
    return "'" + text if text.startswith(_ESCAPED_STARTS) else text


def rows_of(columns: Mapping[str, Iterable[Any]]) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def write_table(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    write_whole(path, table_text(rows))


def table_text(rows: Iterable[Mapping[str, Any]]) -> str:
    """Text is quoted and numbers are not, so a class named 007 is read back as text."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return buffer.getvalue()


def read_table(path: Path) -> list[Row]:
    """A table from `write_table`: numbers as floats, empty cells as None."""
    with path.open(encoding="utf-8", newline="") as file:
        header, *lines = (
            [(cell.removeprefix("'") or None) if isinstance(cell, str) else cell for cell in line]
            for line in csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
        )
    return [dict(zip(map(str, header), line, strict=True)) for line in lines]
