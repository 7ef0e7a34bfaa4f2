"""Reads dissimilarities from a text file: a square, condensed lines, or a row for each pair."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

from tachisto.data.files.tables import is_blank, to_number
from tachisto.data.files.text import read_text
from tachisto.errors import InputError

Cells = list[list[str]]


@dataclass(frozen=True)
class Matrix:
    name: str
    # Square, with NaN where a cell is empty.
    values: NDArray[np.float64]
    # Of its rows, if the file names them.
    images: list[str] | None = None


def read_text_matrices(path: Path, count: int, knows: Callable[[str], bool]) -> list[Matrix]:
    if len(rows := _cells(path)) == 0:
        return []
    if found := _as_pairs(path, rows, knows):
        return found
    pairs, top, side = count * (count - 1) // 2, rows[0], [row[0] for row in rows]
    # Words are headings. Numbers are if they only count, or if the shape leaves no other reading.
    headed = not all(map(_is_number, top[1:] or top))
    indexed = len(top) > 1 and not all(map(_is_number, side[1:]))
    if len(rows) >= pairs or len(top) >= pairs:
        indexed |= len(top) == pairs + 1 or (len(top) > 1 and _counts(side[-pairs:], pairs))
        headed |= len(rows) == pairs + 1 or (len(rows) > 1 and _counts(top[-pairs:], pairs))
    elif not _is_number(top[0]) or (
        not top[0] and len(top) > 1 and rows[-1][-1] == rows[1][1] != ""
    ):
        headed, indexed = True, indexed or len(rows) == len(top)
    else:
        headed, indexed = headed or len(rows) == count + 1, indexed or len(top) == count + 1
    across, down = top[indexed:] * headed, side[headed:] * indexed
    values = _numbers(path, [row[indexed:] for row in rows[headed:]])
    if pairs in values.shape:
        lines, names = (values, down) if values.shape[1] == pairs else (values.T, across)
        names = names or [
            f"{path.stem} {n + 1}" if len(lines) > 1 else path.stem for n in range(len(lines))
        ]
        return [
            Matrix(n, squareform(line, checks=False)) for n, line in zip(names, lines, strict=True)
        ]
    across, down = (_image_names(own, knows) for own in (across, down))
    if across and down:
        return [_by_name(path.stem, [(a, b) for a in down for b in across], values.ravel())]
    size = len(across or down) or count
    if len(values) == size - 1 and np.isnan(values).any():
        # A triangle without its diagonal has one empty row.
        lower, missing = int(np.isnan(values[0, -1])), max(size - values.shape[1], 0)
        pads = (lower, 1 - lower), (missing * (1 - lower), missing * lower)
        values = np.pad(values, pads, constant_values=np.nan)
    return [Matrix(path.stem, values, across or down or None)] * (values.shape == (size, size))


def _cells(path: Path) -> Cells:
    text = read_text(path)
    # A comma may be a decimal one, so it separates only where nothing else does.
    last = text.rstrip().rpartition("\n")[2]
    separator = next((mark for mark in "\t;|," if mark in last), " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = [row for cells in reader if any(row := [cell.strip() for cell in cells])]
    rows = [row for row in rows if not row[0].startswith("#")]
    while len(rows) > 1 and not _is_number(rows[0][0]) and sum(map(bool, rows[0])) == 1:
        rows.pop(0)  # a title
    # 1,234 could be a thousand, unless the file has other commas too.
    if separator != "," and re.search(r"(?<![\d.])0,\d|,(\d{1,2}|\d{4,})(?!\d)", text):
        rows = [[c.replace(",", ".") if _is_number(c) else c for c in row] for row in rows]
    # R's write.table leaves out the corner.
    if len(rows) > 2 and len(rows[0]) + 1 == len(rows[1]) == len(rows[-1]) and rows[1][-1]:
        rows[0].insert(0, "")
    width = max((at + 1 for row in rows for at, cell in enumerate(row) if cell), default=0)
    return [(row + [""] * width)[:width] for row in rows]


def _is_number(cell: str) -> bool:
    try:
        return is_blank(cell) or float(cell.replace(",", ".").replace("−", "-")) is not None
    except ValueError:
        return False


def _counts(cells: Sequence[str], length: int) -> bool:
    """As a data frame's index does, from 0 or from 1."""
    return any(list(cells) == [str(n + first) for n in range(length)] for first in (0, 1))


def _image_names(cells: list[str], knows: Callable[[str], bool]) -> list[str]:
    """None where they only count places, as pandas' 0, 1, 2 and R's V1, V2, V3 do."""
    plain = [cell.lstrip("VX") for cell in cells]
    return [] if _counts(plain, len(cells)) and not all(map(knows, cells)) else cells


def _numbers(path: Path, rows: Cells) -> NDArray[np.float64]:
    try:
        known = {c: np.nan if is_blank(c) else to_number(c, "A cell") for c in set().union(*rows)}
    except InputError as fault:
        raise InputError(f"{path}: {fault}") from None
    return np.array([[known[cell] for cell in row] for row in rows], ndmin=2)


def _by_name(name: str, pairs: Sequence[Sequence[str]], values: NDArray[np.float64]) -> Matrix:
    places = {image: at for at, image in enumerate(sorted(set().union(*pairs)))}
    square = np.full((len(places),) * 2, np.nan)
    square[*np.array([[places[a], places[b]] for a, b in pairs]).T] = values
    return Matrix(name, square, list(places))


def _as_pairs(path: Path, rows: Cells, knows: Callable[[str], bool]) -> list[Matrix]:
    """Perhaps a person, then two images, and last their dissimilarity."""
    rows = rows[not _is_number(rows[0][-1]) :]
    if rows and len(rows[0]) > 3 and _counts([row[0] for row in rows], len(rows)):
        rows = [row[1:] for row in rows]
    if not rows or len(rows[0]) not in (3, 4):
        return []
    images = {cell for row in rows for cell in row[-3:-1]}
    once = len({tuple(row[:-1]) for row in rows}) == len(rows)
    if all(map(_is_number, images)) and not (once and all(map(knows, images))):
        return []
    if not once:
        raise InputError(f"{path} gives a pair twice for one person. Keep one row, or name people.")
    people: dict[str, Cells] = {}
    for row in rows:
        people.setdefault("".join(row[:-3]) or path.stem, []).append(row)
    return [
        _by_name(name, [row[-3:-1] for row in own], _numbers(path, [[row[-1] for row in own]])[0])
        for name, own in people.items()
    ]
