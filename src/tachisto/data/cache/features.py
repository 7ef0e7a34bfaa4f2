"""Keeps a frozen network's outputs, so that it sees each image once across runs."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import xxhash
from numpy.typing import NDArray
from tqdm import tqdm

from tachisto.data.cache.entries import claimed_entry, make_room
from tachisto.data.cache.row_file import RowFile
from tachisto.data.stimulus_set import Images, Split

Encode = Callable[[NDArray[np.uint8]], NDArray[np.float32]]

# Kernels round differently for different batch sizes. Always using this one makes a feature the
# same whichever run happened to compute it.
_BATCH = 16
_SEAL_BYTES, _AHEAD = 8, 4


def _read_ahead(images: Images, batches: list[list[int]]) -> Iterator[NDArray[np.uint8]]:
    """The disk fetches the next batches while the cores work on this one."""
    with ThreadPoolExecutor(1) as reader:
        coming: deque[Future[NDArray[np.uint8]]] = deque()
        for rows in batches:
            coming.append(reader.submit(images.__getitem__, np.resize(rows, _BATCH)))
            if len(coming) > _AHEAD:
                yield coming.popleft().result()
        yield from (batch.result() for batch in coming)


def cached_features(
    splits: list[Split], encode: Encode, shape: tuple[int, ...], key: str
) -> RowFile | None:
    """`encode`'s output by row of the splits' common images, filled in for their own rows.

    None where the cache has no room. A row counts only if it matches its seal, which covers rows
    that were never computed, cut off by a crash, or damaged since.
    """
    images, row_bytes = splits[0].images, 4 * math.prod(shape)
    wanted = np.unique(np.concatenate([split.rows for split in splits])).tolist()
    size = len(images) * row_bytes
    with claimed_entry("features", splits[0].source, key) as entry:
        file = entry / "values"
        file.touch()
        # The seals follow the values.
        if file.stat().st_size != (whole := size + len(images) * _SEAL_BYTES):
            if not make_room(entry, whole):
                return None
            os.truncate(file, whole)
        with file.open("r+b") as stored:
            stored.seek(size)
            seals, missing = stored.read(), []
            for row in wanted:
                seal = seals[row * _SEAL_BYTES : (row + 1) * _SEAL_BYTES]
                stored.seek(row * row_bytes)
                if not any(seal) or xxhash.xxh3_64_digest(stored.read(row_bytes), row) != seal:
                    missing.append(row)
            batches = [missing[start : start + _BATCH] for start in range(0, len(missing), _BATCH)]
            shown = tqdm(batches, desc="Frozen layers", leave=False, disable=None, delay=0.5)
            for rows, pixels in zip(shown, _read_ahead(images, batches), strict=True):
                for row, feature in zip(rows, encode(pixels), strict=False):
                    stored.seek(row * row_bytes)
                    stored.write(content := feature.tobytes())
                    stored.seek(size + row * _SEAL_BYTES)
                    stored.write(xxhash.xxh3_64_digest(content, row))
        return RowFile(file, np.float32, (len(images), *shape))
