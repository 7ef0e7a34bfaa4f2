"""Random numbers addressed by item, so that item i never depends on which others are made.

Each item has its own SplitMix64 sequence (Steele, Lea and Flood 2014). NumPy's generators give one
sequence at a time, and building one for each item would cost more than drawing its picture.
"""

import hashlib

import numpy as np
from numpy.typing import ArrayLike, NDArray

_STEP = np.uint64(0x9E3779B97F4A7C15)


def _scramble(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


def uniform(seed: int, stream: str, items: ArrayLike, count: int) -> NDArray[np.float64]:
    """`count` numbers in [0, 1) for each item; another seed or stream gives unrelated ones."""
    address = f"{seed} {stream}".encode(errors="surrogateescape")
    key = np.uint64(int.from_bytes(hashlib.sha256(address).digest()[:8]))
    starts = _scramble(key + np.asarray(items, dtype=np.uint64) * _STEP)
    bits = _scramble(starts[:, None] + np.arange(1, count + 1, dtype=np.uint64) * _STEP)
    return (bits >> np.uint64(11)) * 2.0**-53


def permutation(seed: int, stream: str, length: int) -> NDArray[np.intp]:
    """A random order of `range(length)`."""
    return np.argsort(uniform(seed, stream, np.arange(length), 1)[:, 0], kind="stable")


def subseed(seed: int, stream: str) -> int:
    """A seed whose streams are unrelated to those of `seed` and of any other `stream`."""
    return int(uniform(seed, f"subseed {stream}", [0], 1)[0, 0] * 2**53)
