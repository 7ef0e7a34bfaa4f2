"""Finds near-copies: one picture saved twice, or the frames of a burst."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tachisto.data.cache.images import DecodedImages
from tachisto.stimuli.draws import uniform

Groups = NDArray[np.intp]

# Of two grey thumbnails. Different faces of Extended Yale B reach 0.988.
CORRELATION = 0.99
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_LEAF, _TREES = 256, 12
_SIDE, _MOST_ERROR, _ORIGINALS_TRIED = 64, 0.15, 8


def joined(count: int, first: NDArray[np.intp], second: NDArray[np.intp]) -> Groups:
    """A number for each of `count` items, shared by those that a chain of the pairs links."""
    links = sparse.coo_array((np.ones(len(first), np.bool_), (first, second)), shape=(count, count))
    return sparse.csgraph.connected_components(links, directed=False)[1].astype(np.intp)


def _standardised(thumbnails: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Their products are the grey pictures' correlations. A flat one has none with any other."""
    grey = np.einsum("nyxc,c->nyx", thumbnails, _LUMA).reshape(len(thumbnails), -1)
    grey -= grey.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(grey, axis=1, keepdims=True)
    grey /= np.where(lengths > 0.01, lengths, np.inf)
    return grey


def near_copies(thumbnails: NDArray[np.uint8]) -> Groups:
    """A number for each image, shared by near-copies.

    It compares only within the leaves of random projection trees, so time grows as n log n.
    """
    units, count = _standardised(thumbnails), len(thumbnails)
    depth = max(math.ceil(math.log2(count / _LEAF)), 0)
    firsts, seconds = [np.arange(count)], [np.arange(count)]
    for tree in range(_TREES if depth else 1):
        directions = uniform(tree, "near copies", np.arange(depth), units.shape[1]) - 0.5
        leaves = [np.arange(count)]
        for along in directions.astype(np.float32) @ units.T:
            leaves = [
                half
                for leaf in leaves
                for half in np.array_split(leaf[np.argpartition(along[leaf], len(leaf) // 2)], 2)
            ]
        for leaf in leaves:
            own = units[leaf]
            alike = own @ own.T >= CORRELATION
            np.fill_diagonal(alike, False)
            if alike.any():
                parts = joined(len(leaf), *alike.nonzero())
                firsts.append(leaf)
                seconds.append(leaf[np.unique(parts, return_index=True)[1]][parts])
    return joined(count, np.concatenate(firsts), np.concatenate(seconds))


def originals(images: DecodedImages, groups: Groups) -> NDArray[np.intp]:
    """For each image, the first that is the same picture, if resized or recompressed."""
    found, by_digest = np.arange(len(groups)), dict[str, int]()
    earlier: dict[int, list[int]] = {}
    for row, group in enumerate(groups.tolist()):
        if images.digests[row] not in by_digest:
            others = earlier.setdefault(group, [])
            same = (
                o for o in others[-_ORIGINALS_TRIED:] if _same_picture(*images.pixels[[o, row]])
            )
            by_digest[images.digests[row]] = original = next(same, row)
            others += [row] * (original == row)
        found[row] = by_digest[images.digests[row]]
    return found


def _same_picture(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    """Thumbnails alone would confuse faint pictures, such as two line drawings."""
    one, other = (
        cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
        for image in (first, second)
    )
    return bool((one - other).std() < _MOST_ERROR * (one - one.mean(axis=(0, 1))).std())
