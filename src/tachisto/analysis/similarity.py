"""Compares the ways in which a network and people find images alike.

A matrix is condensed: its upper triangle, row by row. Intervals come from each image's influence on
a score, which is what a bootstrap over images estimates, and takes one pass over the pairs.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import squareform

Floats = NDArray[np.floating]


class Ranked:
    """A condensed matrix as ranks that are centred, and scaled to an sd of 1."""

    def __init__(self, values: Floats) -> None:
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        self._codes = codes.astype(np.int32)
        shares = (counts.cumsum() - counts / 2) / len(values) - 0.5
        self.sd = float(np.sqrt(counts @ shares**2 / len(values)))
        self.values = (shares / (self.sd or 1)).astype(np.float32)[codes]

    def beyond(self, weights: Floats) -> Floats:
        """For each pair, the mean of `weights` times the shift that it causes in others' ranks."""
        sums = np.bincount(self._codes, weights) / len(weights) / (self.sd or 1)
        return (sums.sum() - sums.cumsum() + sums / 2).astype(np.float32)[self._codes]


class Agreement(NamedTuple):
    """A mean of people's Spearman correlations, and each image's and each person's pull on it."""

    value: float
    images: Floats
    people: Floats


def agreement(pairs: Iterable[tuple[Ranked, Ranked]]) -> Agreement:
    """`pairs` holds, for each person, their matrix and the one that it is compared with."""
    values: list[float] = []
    pulls: Any = 0
    for a, b in pairs:
        values.append(rho := float((products := a.values * b.values).mean(dtype=np.float64)))
        pulls = pulls + products - rho / 2 * (a.values**2 + b.values**2)
        pulls += a.beyond(b.values - rho * a.values) + b.beyond(a.values - rho * b.values)
    totals = squareform((pulls - pulls.mean()) / len(values)).sum(axis=1, dtype=np.float64)
    # As the jackknife's pseudo-values of a mean over pairs.
    images = 2 * totals / max(len(totals) - 2, 1)
    return Agreement(float(np.mean(values)), images, np.array(values) - np.mean(values))


def noise_ceilings(people: Sequence[Ranked]) -> tuple[Agreement, Agreement]:
    """Each person against the mean of the ranked matrices, without them and with them.

    After Nili et al. (2014).
    """

    def ranks(person: Ranked) -> Floats:
        # In half ranks, which are whole numbers, so that equal sums tie exactly.
        return np.rint(person.values.astype(np.float64) * person.sd * 2 * len(person.values))

    total = sum(map(ranks, people))
    everyone = Ranked(np.asarray(total))
    lower = agreement((one, Ranked(total - ranks(one))) for one in people)
    upper = agreement((one, everyone) for one in people)
    # A person pulls twice: with their own score, and as a part of the mean in the others'.
    return lower._replace(people=2 * lower.people), upper._replace(people=2 * upper.people)


def products_of(parts: Iterable[Floats]) -> tuple[Floats, Floats]:
    """From (images, some units) in turn: one minus Pearson's r, condensed, and the Gram matrix.

    The Gram matrix is of units that are centred over images.
    """
    gram: Any = 0
    cross: Any = 0
    sums: Any = 0
    squares = units = 0.0
    for part in parts:
        # Float32 products lose little once the mean image is taken out.
        centred = part - (mean := part.mean(axis=0))
        gram = gram + (centred @ centred.T).astype(np.float64)
        cross, squares = cross + (centred @ mean).astype(np.float64), squares + float(mean @ mean)
        sums, units = sums + part.sum(axis=1, dtype=np.float64), units + part.shape[1]
    covariance = gram + cross[:, None] + cross + squares - np.outer(sums, sums) / units
    sds = np.sqrt(covariance.diagonal().clip(min=1e-30))
    return squareform(1 - covariance / np.outer(sds, sds), checks=False), gram


def _double_centred(square: Floats) -> Floats:
    return square - square.mean(axis=0) - square.mean(axis=1)[:, None] + square.mean()


def cka(first: Floats, second: Floats) -> float:
    """Linear centred kernel alignment of two Gram matrices (Kornblith et al. 2019)."""
    a, b = _double_centred(first), _double_centred(second)
    scale = float(np.linalg.norm(a)) * float(np.linalg.norm(b))
    return float(np.vdot(a, b)) / scale if scale else 0.0


def classical_scaling(square: Floats) -> Floats:
    """(images, 2): places whose distances are like these dissimilarities."""
    spectrum, vectors = np.linalg.eigh(-_double_centred(square**2) / 2)
    return vectors[:, :-3:-1] * np.sqrt(spectrum[:-3:-1].clip(min=0))
