"""Reads a table as people save or type it, by the names in its header."""

import csv
import io
import itertools
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tachisto.data.files.text import MAX_TEXT_BYTES, read_text
from tachisto.errors import InputError

# What people call the column that names an image.
IMAGE_COLUMN = (
    "file",
    "file_name",
    "image_name",
    "image_file",
    "image_path",
    "path",
    "image_filename",
    "file_path",
    "photo",
    "picture",
    "img",
    "img_name",
    "img_path",
    "image_id",
)
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PERSON_COLUMN = (
    "participant_id",
    "subject",
    "subject_id",
    "subj",
    "person",
    "prolific_pid",
    "run_id",
)

_SEPARATORS = ",;\t| "
_LINES_ABOVE_A_HEADER = 50
_FLAGS = dict.fromkeys(["1", "1.0", "true", "yes", "y", "x"], True) | dict.fromkeys(
    ["", "0", "0.0", "false", "no", "n"], False
)


def plain_name(name: str) -> str:
    """A name without its case, spacing, punctuation or a bracket that says pixels."""
    return re.sub(r"[(\[] *(px|pixels?) *[)\]]|[^\w%]|_", "", name.casefold())


class _Cells(dict[str, str]):
    """One stripped copy of each distinct cell, since a table of trials has few among millions."""

    def __missing__(self, cell: str) -> str:
        # An accent may be typed as one character or as two.
        self[cell] = stripped = unicodedata.normalize("NFC", cell.strip())
        return stripped


@dataclass(frozen=True)
class UserTable:
    path: Path
    header: list[str]
    # By the names that were asked for: the cells of each column that is there.
    columns: dict[str, list[str]]
    rows: list[tuple[str, ...]]
    lines: list[int]
    # What `lines` count.
    unit: str = "line"

    def place(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def cell(self, name: str, row: int) -> str:
        return self.columns[name][row] if name in self.columns else ""

    def numbers(self, name: str) -> NDArray[np.float64]:
        cells, values = self.columns[name], {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = to_number(cell, name)
            except InputError as fault:
                raise InputError(f"{self.place(cells.index(cell))}: {fault}") from None
        return np.fromiter(map(values.__getitem__, cells), np.float64, len(cells))


def read_columns(
    path: Path,
    names: Mapping[str, Sequence[str]],
    required: Sequence[str],
    example: str,
    rows_needed: bool = True,
) -> UserTable:
    """`names` gives each column's other names, the preferred first. `example` is a good header."""
    text = _sheet_as_csv(path) if path.suffix.lower() in WORKBOOKS else read_text(path)
    csv.field_size_limit(MAX_TEXT_BYTES)  # jsPsych keeps whole recordings in a cell
    spellings = {
        name: [plain_name(other) for other in (name, *others)] for name, others in names.items()
    }
    separator, header_line, header = _find_header(text, spellings)
    plain = [plain_name(cell) for cell in header]
    positions = {}
    for name, options in spellings.items():
        if (option := next((o for o in options if o in plain), None)) is not None:
            if plain.count(option) > 1:
                raise InputError(f"{path} has two columns named {option}. Rename or remove one.")
            positions[name] = plain.index(option)
    if absent := [name for name in required if name not in positions]:
        raise InputError(
            f"{path} has no column named {' or '.join(absent)}. Give it a header such as: {example}"
        )
    # Strict, or a quote that is left open would swallow the rows after it. Spaces after a closing
    # quote are no such danger.
    tidy = re.sub(rf'" +(?={re.escape(separator)}|$)', '"', text, flags=re.MULTILINE)
    reader = _reader(tidy, separator, strict=True)
    rows, lines, line = [], [], 0
    width = max((index + 1 for index, cell in enumerate(header) if cell.strip()), default=1)
    stripped = _Cells().__getitem__
    again = tuple(map(stripped, header))
    try:
        for cells in reader:
            start, line, row = line + 1, reader.line_num, tuple(map(stripped, cells))
            if start <= header_line or not any(row) or row == again:
                continue
            if row[0].startswith("#") and not any(row[1:]):
                continue
            if any(row[width:]):
                raise InputError(
                    f"{path}, line {start} has {len(row)} cells, and the header {width}. Put "
                    f"double quotes around a cell that holds a '{separator}'."
                )
            rows.append(row + ("",) * (width - len(row)))
            lines.append(start)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line + 1}: {error}. Close the quote; if the cell's own text starts "
            'with one, put the cell in quotes and double those inside: """Stop"" sign".'
        ) from None
    if rows_needed and not rows:
        raise InputError(f"{path} has a header and no rows.")
    columns: dict[str, list[str]] = {name: [] for name in positions}
    # A few rows at a time, which then stay in the processor's cache for all the columns.
    for some in (rows[start : start + 256] for start in range(0, len(rows), 256)):
        for name, at in positions.items():
            columns[name] += map(itemgetter(at), some)
    return UserTable(path, header, columns, rows, lines)


def _sheet_as_csv(path: Path) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}. Save it again, or as CSV.") from error
    tables = [
        name
        for name, rows in sheets.items()
        if sum(len(row) - row.count("") > 1 for row in rows) > 1
    ]
    if len(tables) > 1:
        raise InputError(
            f"{path} has several tables, on the sheets {', '.join(tables)}. Save the one that is "
            "meant in a file of its own."
        )
    # A sheet keeps the label 3 as 3.0.
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in (sheets[tables[0]] if tables else [])
    )
    return text.getvalue()


def _reader(text: str, separator: str, strict: bool) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)


def _find_header(text: str, spellings: dict[str, list[str]]) -> tuple[str, int, list[str]]:
    """The separator and line that give the most known names; of equals, the first."""
    top = list(itertools.islice(io.StringIO(text), _LINES_ABOVE_A_HEADER))
    candidates: list[tuple[str, int, list[str]]] = [
        (separator, number, next(_reader(line[:100_000], separator, strict=False), []))
        for separator in _SEPARATORS
        for number, line in enumerate(top, start=1)
    ]

    widths = {separator: len(cells) for separator, _, cells in candidates if any(cells)}

    def known(candidate: tuple[str, int, list[str]]) -> tuple[bool, int, bool]:
        cells = set(map(plain_name, candidate[2]))
        count = sum(not cells.isdisjoint(options) for options in spellings.values())
        # A title's words are no header where a line with real separators has one.
        count *= count > 1 or candidate[0] != " "
        as_wide_as_a_row = 1 < len(cells - {""}) >= widths.get(candidate[0], 0) - 1
        return count > 1 and candidate[0] != " ", count, as_wide_as_a_row

    return max(candidates, key=known, default=(",", 0, []))


def is_blank(cell: str) -> bool:
    """As PsychoPy, jsPsych, R and pandas write a missing value."""
    return cell.casefold() in ("", "none", "null", "undefined", "na", "n/a", "nan")


def to_number(cell: object, name: str) -> float:
    """Takes a decimal comma too, except in 1,234, which could be either."""
    text = str(cell).strip().replace("−", "-")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"{name} is {text}, which could be {text.replace(',', '')} or "
            f"{text.replace(',', '.')}. Write it as one of those."
        )
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{name} is '{text}'. Give a number." if text else f"{name} is blank.")
    return value


def to_flag(cell: object, name: str) -> bool:
    text = str(cell or "").strip().casefold()
    if text not in _FLAGS:
        raise InputError(f"{name} is '{cell}'. Give 1 or 0.")
    return _FLAGS[text]
