"""Reads dissimilarity matrices from CSV, NumPy and MATLAB files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat, matlab
from scipy.spatial.distance import squareform

from tachisto.data.files.listing import visible_files
from tachisto.data.files.tables import is_blank, to_number
from tachisto.data.files.text import read_text
from tachisto.errors import InputError, unknown

_SUFFIXES = (".csv", ".tsv", ".txt", ".npy", ".npz", ".mat")


@dataclass(frozen=True)
class Matrix:
    name: str
    # Square, with NaN where a cell is empty.
    values: NDArray[np.float64]
    # Of its rows, if the file names them.
    images: list[str] | None = None


def read_matrices(path: Path, count: int, variable: str | None = None) -> list[Matrix]:
    """Of a file or a folder of them. Those without names are of `count` images."""
    if path.is_dir():
        files = [file for file in visible_files(path) if file.suffix.lower() in _SUFFIXES]
        found = [own for file in files for own in read_matrices(file, count, variable)]
    elif path.suffix.lower() in (".npy", ".npz", ".mat"):
        held = {n: list(_within(own, n, count, path)) for n, own in read_arrays(path).items()}
        held = {name: own for name, own in held.items() if own}
        if variable and variable not in held:
            raise unknown(f"variable of {path}", variable, held)
        if len(held) > 1 and not variable:
            raise InputError(
                f"{path} holds several sets. Set data.variable to {' or '.join(held)}."
            )
        found = held.get(variable or next(iter(held), ""), [])
    else:
        found = _read_text(path, count)
    if not found:
        raise InputError(
            f"{path} holds no matrix of {count} images: neither {count} × {count} cells, nor "
            f"{count * (count - 1) // 2:,} pairs. Check it against data.root."
        )
    return found


def read_arrays(path: Path) -> dict[str, Any]:
    try:
        if path.suffix.lower() == ".mat":
            content = loadmat(path, struct_as_record=False)
            return {name: own for name, own in content.items() if not name.startswith("__")}
        loaded = np.load(path, allow_pickle=False)
        return {path.stem: loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # Each reader fails in its own ways on a foreign file.
        raise InputError(
            f"Cannot read {path}: {error}. Save plain arrays of numbers; in MATLAB, with -v7."
        ) from error


def _within(node: Any, name: str, count: int, path: Path) -> Iterator[Matrix]:
    if isinstance(node, matlab.mat_struct):
        fields = {key.lower(): own for key, own in vars(node).items() if key[0] != "_"}
        name = "".join(map(str, np.ravel(fields.get("name", name))))
        for own in [fields["rdm"]] if "rdm" in fields else fields.values():
            yield from _within(own, name, count, path)
    elif isinstance(node, np.ndarray) and node.dtype == object:
        if node.ndim > 2 and node.shape[0] > 1:
            raise InputError(f"{path} holds several regions. Save the one that is meant alone.")
        # The RSA toolbox's arrays are regions × people × sessions, and sessions are averaged.
        for sessions in node.reshape(-1, node.shape[2] if node.ndim > 2 else 1):
            own = [one for part in sessions for one in _within(part, name, count, path)]
            mean = [replace(own[0], values=np.mean([o.values for o in own], axis=0))] if own else []
            yield from mean if len(sessions) > 1 else own
    elif isinstance(node, np.ndarray) and node.dtype.kind in "fiub":
        for number, values in enumerate(
            stack := _squares(np.squeeze(node).astype(float), count), 1
        ):
            yield Matrix(name + f" {number}" * (len(stack) > 1), values)


def _squares(values: NDArray[np.float64], count: int) -> list[NDArray[np.float64]]:
    """People may be the first axis, as in NumPy, or the last, as in MATLAB."""
    square, pairs = (count, count), count * (count - 1) // 2
    if values.shape[-2:] == square and values.ndim < 4:
        stack = values.reshape(-1, *square)
        mirrored = np.allclose(stack, stack.transpose(0, 2, 1), equal_nan=True)
        return list(
            stack if mirrored or values.shape != (count,) * 3 else values.transpose(2, 0, 1)
        )
    if values.shape[:2] == square and values.ndim == 3:
        return list(values.transpose(2, 0, 1))
    if pairs in values.shape and values.ndim < 3:
        rows = values if values.shape[-1] == pairs else values.T
        return [squareform(row, checks=False) for row in rows.reshape(-1, pairs)]
    return []


def _read_text(path: Path, count: int) -> list[Matrix]:
    text = read_text(path)
    # A comma may be a decimal one, so it separates only where nothing else does.
    last = text.rstrip().rpartition("\n")[2]
    separator = next((mark for mark in "\t;|," if mark in last), " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = [row for cells in reader if any(row := [cell.strip() for cell in cells])]
    while len(rows) > 1 and not _is_number(rows[0][0]) and sum(map(bool, rows[0])) == 1:
        rows.pop(0)  # a title
    width = max((at + 1 for row in rows for at, cell in enumerate(row) if cell), default=0)
    if not (rows := [(row + [""] * width)[:width] for row in rows]):
        return []
    # 1,234 could be a thousand, unless the file has other commas too.
    if re.search(r"(?<![\d.])0,\d|,(\d{1,2}|\d{4,})(?!\d)", text):
        rows = [
            [cell.replace(",", ".") if _is_number(cell) else cell for cell in row] for row in rows
        ]
    named = [not all(map(_is_number, column[1:])) for column in zip(*rows, strict=True)]
    if sum(named) > 1 and width < 6:
        return _read_pairs(path, rows, named)
    # A data frame's export numbers its rows and columns, and leaves the corner empty.
    framed = (
        not rows[0][0] and len(rows) == len(rows[0]) and rows[0][1:] == [r[0] for r in rows[1:]]
    )
    framed &= len(rows) != count or named[0]
    header = rows.pop(0) if framed or not all(map(_is_number, rows[0][1:] or rows[0])) else None
    index = [row.pop(0) for row in rows] if framed or named[0] else None
    try:
        numbers = {c: np.nan if is_blank(c) else to_number(c, "A cell") for c in set().union(*rows)}
    except InputError as fault:
        raise InputError(f"{path}: {fault}") from None
    values = np.array([[numbers[cell] for cell in row] for row in rows])
    if (
        not index
        and len(values) + 1 == (side := len(header or range(count)))
        and np.isnan(values).any()
    ):
        # A triangle without its diagonal has one empty row.
        lower = bool(np.isnan(values[0, -1]))
        missing = max(side - values.shape[1], 0)
        pads = (int(lower), int(not lower)), (missing * (not lower), missing * lower)
        values = np.pad(values, pads, constant_values=np.nan)
    if values.ndim == 2 and len(values) == values.shape[1] and (header or index):
        across = [name for name in header or () if name][-len(values) :] or index or []
        if sorted(across) != sorted(down := index or across):
            raise InputError(f"The rows and columns of {path} name other images. Make them agree.")
        positions = across == list(map(str, range(count)))
        order = list(map(across.index, down))
        return [Matrix(path.stem, values[:, order], None if positions else down)]
    return list(_within(values, path.stem, count, path))


def _is_number(cell: str) -> bool:
    try:
        return is_blank(cell) or float(cell.replace(",", ".").replace("−", "-")) is not None
    except ValueError:
        return False


def _read_pairs(path: Path, rows: list[list[str]], named: list[bool]) -> list[Matrix]:
    """A row for each pair: perhaps a person, then two images, and last their dissimilarity."""
    if len(named) not in (3, 4) or named[-1]:
        raise InputError(f"Give {path} the columns person,image_1,image_2,dissimilarity.")
    rows = rows[not _is_number(rows[0][-1]) :]
    images = sorted({name for row in rows for name in row[-3:-1]})
    places, found = {name: place for place, name in enumerate(images)}, {}
    for *who, one, two in (
        pair for pair, n in Counter(tuple(r[:-1]) for r in rows).items() if n > 1
    ):
        raise InputError(
            f"{path} gives {one} and {two} twice{' for ' * bool(who)}{''.join(who)}. Keep one."
        )
    for *who, one, two, value in rows:
        if (name := "".join(who) or path.stem) not in found:
            found[name] = np.full((len(images),) * 2, np.nan)
        found[name][places[one], places[two]] = (
            np.nan if is_blank(value) else to_number(value, str(path))
        )
    return [Matrix(name, values, images) for name, values in found.items()]
