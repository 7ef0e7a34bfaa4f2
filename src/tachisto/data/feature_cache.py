"""Keeps a frozen network's outputs, so that it sees each image once across runs."""

import math
import shutil
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from tachisto.data.cache import claimed_entry
from tachisto.data.labelled import Split
from tachisto.data.row_file import RowFile

Encode = Callable[[NDArray[np.uint8]], NDArray[np.float32]]

# Kernels round differently for different batch sizes. Always using this one makes a feature the
# same whichever run happened to compute it.
_BATCH = 16


def cached_features(
    splits: list[Split], encode: Encode, shape: tuple[int, ...], key: str
) -> RowFile | None:
    """`encode`'s output by row of the splits' common images, filled in for their own rows.

    None where that would take more than half of the free disk.
    """
    split, wanted = splits[0], np.concatenate([split.rows for split in splits])
    count, row_bytes = len(split.images), 4 * math.prod(shape)
    with claimed_entry("features", split.source, key) as entry:
        values_file, done_file = entry / "values", entry / "done"
        sizes = {values_file: count * row_bytes, done_file: count}
        if any(not file.exists() or file.stat().st_size != size for file, size in sizes.items()):
            done_file.write_bytes(bytes(count))
            with values_file.open("wb") as values:
                values.truncate(count * row_bytes)
        done = np.fromfile(done_file, dtype=np.bool_)
        missing = np.unique(wanted[~done[wanted]])
        if len(missing) * row_bytes > shutil.disk_usage(entry).free / 2:
            return None
        starts = range(0, len(missing), _BATCH)
        with values_file.open("r+b") as values:
            for start in tqdm(starts, desc="Frozen layers", leave=False, disable=None, delay=0.5):
                rows = missing[start : start + _BATCH]
                features = encode(split.images[np.resize(rows, _BATCH)])
                for row, feature in zip(rows.tolist(), features, strict=False):
                    values.seek(row * row_bytes)
                    values.write(feature.tobytes())
        done[missing] = True
        done.tofile(done_file)
        return RowFile(values_file, np.float32, (count, *shape))
