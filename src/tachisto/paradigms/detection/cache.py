"""Keeps each image's detections, so that a detector sees it once across runs."""

import numpy as np
from numpy.typing import NDArray

from tachisto.data.cache.entries import claimed_entry, make_room, read_sealed, write_sealed

_BYTES_AN_IMAGE = 8000


class DetectionCache:
    """By the detector's key and the content of each image's file."""

    def __init__(self, key: str, digests: list[str]) -> None:
        self.key, self.digests = key, digests
        with claimed_entry("detections", key) as entry:
            stored = (read_sealed(entry / digest) for digest in digests)
            # By position in `digests`, for the images that are there and whole.
            self.known = {
                row: np.frombuffer(content, np.float32).reshape(-1, 6)
                for row, content in enumerate(stored)
                if content is not None
            }
            images = len(list(entry.iterdir())) + len(digests) - len(self.known)
            self._has_room = make_room(entry, images * _BYTES_AN_IMAGE)

    def keep(self, row: int, detections: NDArray[np.float32]) -> None:
        if self._has_room:
            with claimed_entry("detections", self.key) as entry:
                write_sealed(entry / self.digests[row], detections.tobytes())
