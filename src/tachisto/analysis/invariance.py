"""Whether a representation follows identity or a nuisance, such as the light."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def _share_below(values: NDArray[Any], marks: NDArray[Any]) -> float:
    """Of all pairs of a value and a mark, without making them; a tie counts half."""
    ordered, marks = np.sort(values), np.sort(marks)
    below, up_to = ordered.searchsorted(marks, "left"), ordered.searchsorted(marks, "right")
    return float(below.sum() + up_to.sum()) / (2 * len(values) * len(marks))


def nuisance_wins(
    features: NDArray[np.floating], labels: NDArray[np.int64], nuisance: NDArray[Any]
) -> NDArray[np.float64]:
    """How often another class with the same nuisance is nearer than the same class with another.

    For each item, the share over all pairs of one such image of each kind, a tie counting half.
    0 is full invariance, and NaN marks an item that lacks one of the kinds.
    """

    def distances_within(groups: NDArray[Any], apart: NDArray[Any]) -> dict[int, NDArray[Any]]:
        found = {}
        for group in np.unique(groups):
            members = np.flatnonzero(groups == group)
            block = features[members]
            # Small norms keep down the rounding error of their difference.
            block -= block[0].copy()
            products = block @ block.T
            squared = products.diagonal()[:, None] + products.diagonal() - 2 * products
            for item, row in zip(members, squared, strict=True):
                found[int(item)] = row[apart[members] != apart[item]]
        return found

    own, others = distances_within(labels, nuisance), distances_within(nuisance, labels)
    return np.array(
        [
            _share_below(others[item], own[item])
            if len(own[item]) and len(others[item])
            else np.nan
            for item in range(len(labels))
        ]
    )
