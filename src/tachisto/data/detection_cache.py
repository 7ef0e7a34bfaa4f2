"""Keeps each image's detections, so that a detector sees it once across runs."""

import numpy as np
from numpy.typing import NDArray

from tachisto.data.cache import claimed_entry
from tachisto.fingerprints import fingerprint

_SEAL = 16  # the hex digits of a fingerprint


class DetectionCache:
    """By the detector's key and the content of the image's file."""

    def __init__(self, key: str) -> None:
        self.key = key

    def read(self, digests: list[str]) -> dict[int, NDArray[np.float32]]:
        """By position in `digests`, for the images that are there and whole."""
        found = {}
        with claimed_entry("detections", self.key) as entry:
            for row, digest in enumerate(digests):
                stored = (entry / digest).read_bytes() if (entry / digest).exists() else b""
                if stored[:_SEAL] == fingerprint(stored[_SEAL:]).encode():
                    found[row] = np.frombuffer(stored[_SEAL:], np.float32).reshape(-1, 6)
        return found

    def write(self, digest: str, detections: NDArray[np.float32]) -> None:
        content = detections.tobytes()
        with claimed_entry("detections", self.key) as entry:
            (entry / digest).write_bytes(fingerprint(content).encode() + content)
