"""Finds images that are one picture, saved twice."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse, spatial

from tachisto.data.image_cache import DecodedImages

# Saving a picture again, even smaller, moves its sketch by a few levels at most.
_SKETCH_LEVELS, _CANDIDATES = 4, 4
_SIDE, _MOST_ERROR = 64, 0.15


def picture_groups(images: DecodedImages) -> NDArray[np.intp]:
    """A number for each image, shared by identical ones and by resized or recompressed copies."""
    _, distinct, group = np.unique(images.digests, return_index=True, return_inverse=True)
    sketches = images.sketches[distinct].reshape(len(distinct), -1)
    _, near = spatial.KDTree(sketches).query(
        sketches, _CANDIDATES + 1, p=np.inf, distance_upper_bound=_SKETCH_LEVELS + 0.5, workers=-1
    )
    own, slot = np.nonzero((near < len(distinct)) & (near != np.arange(len(distinct))[:, None]))
    pairs = np.unique(np.sort(np.column_stack([own, near[own, slot]])), axis=0)
    pairs = pairs[[_same_picture(*images.pixels[distinct[pair]]) for pair in pairs]]
    links = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(len(distinct),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1][group]


def _same_picture(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    """Sketches alone would confuse faint pictures, such as two line drawings."""
    one, other = (
        cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
        for image in (first, second)
    )
    return bool((one - other).std() < _MOST_ERROR * (one - one.mean(axis=(0, 1))).std())
