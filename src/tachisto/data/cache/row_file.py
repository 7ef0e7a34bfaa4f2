"""An array on disk whose rows are read on demand."""

import math
import weakref
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class RowFile:
    """Unlike a memory map, it leaves nothing in the process's memory.

    The file is held open, so its rows stay as they are if another process replaces or removes it.
    """

    def __init__(self, path: Path, dtype: DTypeLike, shape: tuple[int, ...]) -> None:
        self.dtype, self.shape = np.dtype(dtype), shape
        self._row_bytes = self.dtype.itemsize * math.prod(shape[1:])
        self._file, self._lock = path.open("rb", buffering=0), Lock()
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return RowFile, (Path(self._file.name), self.dtype, self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: ArrayLike) -> NDArray[Any]:
        rows = np.asarray(rows)
        values = self.columns(rows.ravel(), 0, math.prod(self.shape[1:]))
        return values.reshape(*rows.shape, *self.shape[1:])

    def columns(self, rows: NDArray[Any], start: int, stop: int) -> NDArray[Any]:
        """A stretch of each flattened row."""
        values = np.empty((len(rows), stop - start), self.dtype)
        with self._lock:
            for row, out in zip(rows.tolist(), values, strict=True):
                self._file.seek(row * self._row_bytes + start * self.dtype.itemsize)
                if self._file.readinto(out) != out.nbytes:
                    raise IndexError(f"{self._file.name} has no row {row}.")
        return values
