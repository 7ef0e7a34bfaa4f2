"""Intervals and tests for scores, from each seed's items. docs/statistics.md has the method.

Seeds that share images are not independent, so the spread between seeds is only a part of the
error. The other part is the choice of the items, which more seeds do not shrink.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray
from scipy import special

from tachisto.analysis.statistics import Estimate, estimate, p_value, share_interval, t_interval

Floats = NDArray[np.float64]
# Every seed tests the same items, a new draw of them, all of them in turn, or new ones.
Design = Literal["fixed", "resampled", "folds", "generated"]

# An image that trains some models and tests others sways a score in both ways, which multiplies
# the variance of a mean, and of a difference. scripts/simulate_intervals.py checks these factors.
_CHANGING_SIDES = {1: 1.5, 2: 2.0}
_JACKKNIFE_PARTS = 30


@dataclass(frozen=True)
class Items:
    """A score as a weighted mean over its items, with a row for each cluster and class.

    A cluster is what was sampled as one: an image, a group of images, or a person.
    """

    clusters: NDArray[Any]
    classes: NDArray[np.intp]
    weights: Floats
    values: Floats
    # Where every item is right or wrong: how many of them each row stands for.
    sizes: Floats | None = None


@dataclass(frozen=True)
class Score:
    """One run's value of a metric, with its items or else an interval of its own, if it has any."""

    value: float
    design: Design = "fixed"
    items: Items | None = None
    ends: tuple[float, float] | None = None
    # The variance between seeds, as a multiple of that over items, to assume of a lone seed.
    luck: float = 0


def cluster_ids(names: Iterable[object]) -> NDArray[np.uint64]:
    """The same name gives the same number in every run, and numbers sort faster than text."""
    encoded = (str(name).encode(errors="replace") for name in names)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64)


def mean_over(
    values: ArrayLike, clusters: ArrayLike, classes: ArrayLike | None = None
) -> tuple[float, Items]:
    """The mean of a value for each item. With `classes`, the mean of the classes' means."""
    values = np.asarray(values, dtype=np.float64)
    classes = np.zeros(len(values), np.intp) if classes is None else np.asarray(classes)
    counts, (names, members) = np.bincount(classes), np.unique(clusters, return_inverse=True)
    value = float((np.bincount(classes, values) / counts.clip(1))[counts > 0].mean())
    cells, rows, sizes = np.unique(
        members * len(counts) + classes, return_inverse=True, return_counts=True
    )
    members, classes = np.divmod(cells, len(counts))
    weights = sizes / counts[classes] / np.count_nonzero(counts)
    means, binary = np.bincount(rows, values) / sizes, ((values == 0) | (values == 1)).all()
    return value, Items(
        names[members], classes, weights, means, sizes.astype(float) if binary else None
    )


def jackknifed(value: float, left_out: ArrayLike, clusters: ArrayLike) -> Items:
    """For a score that is no mean: Tukey's pseudo-values, from the score without each cluster."""
    without = np.asarray(left_out, dtype=np.float64)
    count = len(without)
    values = value + (count - 1) * (without.mean() - without)
    return Items(np.asarray(clusters), np.zeros(count, np.intp), np.full(count, 1 / count), values)


def parts_of(clusters: NDArray[np.uint64]) -> NDArray[np.intp]:
    """For a jackknife. A cluster is in the same part in every run, so that runs can be paired."""
    return (clusters % np.uint64(_JACKKNIFE_PARTS)).astype(np.intp)


def crossed(value: float, *influences: Floats) -> Items:
    """For a score over two samples at once, such as images and people.

    Each member's influence is its pseudo-value, less their mean.
    """
    kinds = [own for own in influences if len(own) > 1]
    count = sum(map(len, kinds))

    def reach(members: int) -> float:
        return float(special.stdtrit(members - 1, 0.975)) / math.sqrt(members * (members - 1))

    # Each sample counts with its own t (Banerjee 1961), since people may be few.
    values = value + np.concatenate([own * reach(len(own)) / reach(count) for own in kinds])
    return Items(np.arange(count), np.zeros(count, np.intp), np.full(count, 1 / count), values)


@dataclass(frozen=True)
class _Error:
    variance: float
    freedom: float
    # As many equal clusters, and as many independent right-or-wrong items, would weigh the same.
    clusters: float = math.inf
    trials: float = math.inf

    def plus(self, other: "_Error") -> "_Error":
        """With Satterthwaite's degrees of freedom."""
        total = self.variance + other.variance
        if not 0 < total < math.inf:
            return replace(self, variance=total)
        freedom = 1 / sum((part.variance / total) ** 2 / part.freedom for part in (self, other))
        return replace(self, variance=total, freedom=freedom)


def _pulls(side: Sequence[Score]) -> tuple[NDArray[Any], Floats, _Error]:
    """Pools the seeds: how far each cluster moves their mean, and what those pulls cannot show."""
    runs = [score.items for score in side if score.items]
    clusters, classes, weights, values = (
        np.concatenate([getattr(own, column) for own in runs])
        for column in ("clusters", "classes", "weights", "values")
    )
    weights, (names, members) = weights / len(runs), np.unique(clusters, return_inverse=True)
    classes = np.unique(classes, return_inverse=True)[1]
    totals = np.bincount(classes, weights)
    cells, rows = np.unique(members * len(totals) + classes, return_inverse=True)
    in_cell = np.bincount(rows, weights)
    squares = np.bincount(cells % len(totals), in_cell**2)
    # Each class's degrees of freedom: its effective number of clusters (Kish's), less one.
    spare = (totals**2 / squares - 1).round(9)
    # A class with one cluster shows no variance, and is given the most that a share can have.
    lone = spare == 0
    means = np.bincount(classes, weights * values) / totals
    pulls = weights * (values - means[classes]) * np.sqrt(1 + 1 / (spare + lone))[classes]
    trials = math.inf
    if len(sizes := [own.sizes for own in runs if own.sizes is not None]) == len(runs):
        in_a_run = np.bincount(rows, np.concatenate(sizes)) / np.bincount(rows)
        trials = 1 / float((in_cell**2 / in_a_run).sum())
    freedom = squares.sum() ** 2 / (squares**2 / spare.clip(min=1)).sum()
    unseen = _Error(
        math.inf if len(names) == 1 else float(squares[lone].sum()) / 4,
        float(freedom),
        1 / float(np.square(np.bincount(members, weights)).sum()),
        trials,
    )
    return names, np.bincount(members, pulls).astype(float), unseen


def changes_sides(side: Sequence[Score]) -> bool:
    """Whether an item that one model is tested on may train another."""
    tested = [score.items.clusters for score in side if score.items]
    stays = len(tested) > 1 and all(np.array_equal(tested[0], own) for own in tested)
    return any(s.design == "folds" or (s.design == "resampled" and not stays) for s in side)


def _over_seeds(found: Estimate) -> _Error:
    return _Error((found.sd or 0) ** 2 / found.n, max(found.n - 1, 1))


def _over_items(*sides: Sequence[Score]) -> _Error:
    """Of the first side's mean, less the second's if there is one."""
    names, pulls, unseen = zip(*(_pulls(_apart(side)) for side in sides), strict=True)
    members = np.unique(np.concatenate(names), return_inverse=True)[1]
    both = np.bincount(members, np.concatenate([pulls[0], *(-own for own in pulls[1:])]))
    factor = max(
        _CHANGING_SIDES[len(sides)] if any(map(changes_sides, sides)) else 1,
        1 + max(side[0].luck * (len(side) == 1) for side in sides),
    )
    return _Error(
        factor * (float(both @ both) + sum(own.variance for own in unseen)),
        min(own.freedom for own in unseen),
        min(own.clusters for own in unseen) / factor,
        min(own.trials for own in unseen),
    )


def _independent(side: Sequence[Score]) -> bool:
    return len(side) > 1 and all(score.design == "generated" for score in side)


def _apart(side: Sequence[Score]) -> list[Score]:
    """Generated items of one name are other items in each seed."""
    if not _independent(side):
        return list(side)
    apart, start = [], 0
    for score in side:
        assert score.items is not None
        clusters = np.arange(start, start := start + len(score.items.clusters))
        apart.append(replace(score, items=replace(score.items, clusters=clusters)))
    return apart


def condition_estimate(scores: Sequence[Score], share: bool) -> Estimate:
    """The mean of a condition's seeds, with its 95% interval. A `share` lies within 0..1."""
    found = estimate([score.value for score in scores])
    ends: tuple[float, float] | None = None
    if _independent(scores) and found.sd:
        assert found.low is not None and found.high is not None
        ends = found.low, found.high
    elif all(score.items for score in scores):
        error = _over_items(scores).plus(_over_seeds(found))
        if share:
            ends = share_interval(
                found.mean, error.variance, error.freedom, error.clusters, error.trials
            )
        elif 0 < error.variance < math.inf:
            ends = t_interval(found.mean, math.sqrt(error.variance), error.freedom)
    elif all(score.ends for score in scores):
        by_seeds = 0 if found.high is None else found.high - found.mean
        own = np.mean([score.ends for score in scores if score.ends], axis=0)
        below, above = np.hypot(own - found.mean, by_seeds).tolist()
        ends = found.mean - below, found.mean + above
    low, high = (None, None) if ends is None else np.clip(ends, 0, 1).tolist() if share else ends
    return replace(found, low=low, high=high)


def over_generated_seeds(values: Sequence[float], share: bool) -> Estimate:
    return condition_estimate([Score(value, "generated") for value in values], share)


def over_clusters(values: ArrayLike, clusters: ArrayLike, share: bool) -> Estimate:
    """A mean within one run."""
    value, items = mean_over(values, clusters)
    return condition_estimate([Score(value, items=items)], share)


def difference(
    second: Sequence[Score], first: Sequence[Score], paired: bool, share: bool
) -> tuple[Estimate, float | None]:
    """`second` minus `first` with its 95% interval, and the two-sided p of no difference.

    `paired` says that the two hold the same seeds in the same order.
    """
    sides = [second, first]
    seeds = [estimate([score.value for score in side]) for side in sides]
    found = Estimate(min(map(len, sides)), seeds[0].mean - seeds[1].mean)
    if paired:
        # Rounded, so that equal differences in counts are equal here too.
        gaps = [round(a.value - b.value, 12) for a, b in zip(second, first, strict=True)]
        seeds = [found := replace(estimate(gaps), low=None, high=None)]
    error = functools.reduce(_Error.plus, map(_over_seeds, seeds))
    if not (all(map(_independent, sides)) and error.variance):
        if not all(score.items for side in sides for score in side):
            return _from_own_intervals(found, *(condition_estimate(side, share) for side in sides))
        error = _over_items(*sides).plus(error)
        # One disagreement each way (Bonett and Price 2012), since none seen is not none at all.
        error = replace(error, variance=error.variance + 2 / error.trials**2)
    if not 0 < error.variance < math.inf:
        return found, 1.0 if error.variance == 0 == found.mean else None
    spread = math.sqrt(error.variance)
    ends = t_interval(found.mean, spread, error.freedom)
    low, high = np.clip(ends, -1, 1).tolist() if share else ends
    p = 2 * float(special.stdtr(error.freedom, -abs(found.mean) / spread))
    return replace(found, low=low, high=high), p


def _from_own_intervals(
    found: Estimate, second: Estimate, first: Estimate
) -> tuple[Estimate, float | None]:
    """As if the two erred independently, which overstates the error where they share items."""
    if second.low is None or second.high is None or first.low is None or first.high is None:
        return found, None
    below = math.hypot(second.mean - second.low, first.high - first.mean)
    above = math.hypot(second.high - second.mean, first.mean - first.low)
    found = replace(found, low=found.mean - below, high=found.mean + above)
    return found, p_value(replace(found, sd=None), 0)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Corrected for their number, so that 5% of null studies at most have any below 0.05."""
    order = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, place) in enumerate(order):
        corrected[place] = highest = max(highest, min((len(order) - rank) * p, 1.0))
    return corrected


def pairs_to_compare(levels: int, ordered: bool) -> list[tuple[int, int]]:
    """All pairs of a few levels. Of more, each with its neighbour if `ordered`, or the first."""
    if levels <= 3:
        return [(first, second) for second in range(levels) for first in range(second)]
    return [(level - 1 if ordered else 0, level) for level in range(1, levels)]
