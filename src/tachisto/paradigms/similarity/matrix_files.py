"""Reads dissimilarity matrices from CSV, NumPy and MATLAB files."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.io import loadmat, matlab
from scipy.spatial.distance import squareform

from tachisto.data.files.listing import visible_files
from tachisto.errors import InputError, unknown
from tachisto.paradigms.similarity.matrix_text import Matrix, read_text_matrices

_SUFFIXES = (".csv", ".tsv", ".txt", ".npy", ".npz", ".mat")


def read_matrices(
    path: Path, count: int, knows: Callable[[str], bool], variable: str | None = None
) -> list[Matrix]:
    """Of a file or a folder of them. Those without names are of `count` images.

    `knows` says whether a name is an image's. The `variable` "*" takes all that a file holds.
    """
    if path.is_dir():
        files = [file for file in visible_files(path) if file.suffix.lower() in _SUFFIXES]
        files.sort(key=lambda file: by_number(str(file)))
        found = [own for file in files for own in read_matrices(file, count, knows, variable)]
    elif path.suffix.lower() in (".npy", ".npz", ".mat"):
        arrays = read_arrays(path)
        texts = (own for own in map(_texts, arrays.values()) if len(set(own)) == len(own) > 3)
        lists = sorted(texts, key=lambda own: not all(map(knows, own)))
        images = (
            lists[0] if lists and (len(lists[0]) == count or all(map(knows, lists[0]))) else None
        )
        size = len(images) if images else count
        held = {
            n: [replace(m, images=images) for m in _within(own, n, size, path)]
            for n, own in arrays.items()
        }
        held = {name: own for name, own in held.items() if own}
        if variable not in (None, "*", *held):
            raise unknown(f"variable of {path}", variable, held)
        if len(held) > 1 and not variable:
            raise InputError(
                f"{path} holds several sets. Set data.variable to {' or '.join(held)}."
            )
        found = [one for name, own in held.items() if variable in (None, "*", name) for one in own]
    else:
        found = read_text_matrices(path, count, knows)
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
    stacks = (
        [values.reshape(-1, *square)] if values.shape[-2:] == square and values.ndim < 4 else []
    )
    if values.shape[:2] == square and values.ndim == 3:
        stacks.append(values.transpose(2, 0, 1))
    if stacks:
        # With as many people as images, the right way round is the one with an even diagonal.
        return list(min(stacks, key=lambda own: np.nan_to_num(own).diagonal(0, 1, 2).std()))
    if pairs in values.shape and values.ndim < 3:
        rows = values if values.shape[-1] == pairs else values.T
        return [squareform(row, checks=False) for row in rows.reshape(-1, pairs)]
    return []


def _texts(node: Any) -> list[str]:
    """The strings of an array or of MATLAB's cells."""
    if isinstance(node, np.ndarray) and node.dtype == object:
        return [text for own in node.flat for text in _texts(own)]
    is_text = isinstance(node, np.ndarray) and node.dtype.kind in "US"
    return [text.strip() for text in node.astype(str).flat] if is_text else []


def by_number(name: str) -> list[Any]:
    """A key that sorts 2 before 10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]
