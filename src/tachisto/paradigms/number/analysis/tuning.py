"""Units' tuning to number, summed as responses stream by, and the rules that select units."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from scipy.spatial.distance import cdist

Responses = NDArray[np.float32]
Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]

ALPHA = 0.01
_UNITS_AT_ONCE = 20_000
# One-sided, at 5%.
_Z = float(special.ndtri(0.95))


class TuningSums:
    """Totals for each set, number and unit. Memory does not depend on the number of images."""

    def __init__(self, sets: int, numbers: int, units: int) -> None:
        self.sums = np.zeros((sets, numbers, units), dtype=np.float32)
        self.squares = np.zeros((sets, units))
        self.counts = np.zeros((sets, numbers), dtype=int)
        # Responses are summed relative to the first, so a large constant costs no precision.
        self.origin: Responses = np.zeros(units, dtype=np.float32)

    def add(self, sets: Sequence[int], numbers: Sequence[int], responses: Responses) -> None:
        """`sets` and `numbers` are each image's positions on those axes."""
        if not self.counts.any():
            self.origin = responses[0].copy()
        for set_, number, response in zip(sets, numbers, responses, strict=True):
            shifted = response - self.origin
            self.sums[set_, number] += shifted
            self.squares[set_] += np.square(shifted, dtype=float)
            self.counts[set_, number] += 1

    @property
    def repeats(self) -> int:
        if self.counts.min() != self.counts.max():
            raise ValueError("Every set and number needs the same number of images.")
        return int(self.counts[0, 0])

    def curves(self, units: NDArray[np.intp], sets: Sequence[int] | None = None) -> Responses:
        """Mean responses (numbers, units), pooled over `sets`."""
        sets = range(len(self.sums)) if sets is None else sets
        total = sum(self.sums[set_][:, units] for set_ in sets)
        return self.origin[units] + total / np.float32(len(sets) * self.repeats)

    def noise(self, units: NDArray[np.intp]) -> Floats:
        """The variance between images of one set and number."""
        between = sum(np.square(sums[:, units], dtype=float).sum(axis=0) for sums in self.sums)
        within = self.squares[:, units].sum(axis=0) - between / self.repeats
        return np.maximum(within, 0) / (self.counts.size * (self.repeats - 1))

    def responsive(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.squares.any(axis=0))

    def select(self, rule: str, subsets: Sequence[Sequence[int]], step: int = 1) -> Mask:
        """Which of every `step`th unit pass, for each subset of the sets: (subsets, units)."""
        parts = []
        for means, squares in self._chunks(step):
            if rule == "anova":
                tests = (anova(means[list(s)], squares[list(s)], self.repeats) for s in subsets)
                parts.append([(p[0] < ALPHA) & (p[1] > ALPHA) & (p[2] > ALPHA) for p in tests])
            else:
                agreeing = correlate_positively(means)
                parts.append([agreeing[np.ix_(s, s)].all(axis=(0, 1)) for s in subsets])
        return np.concatenate(parts, axis=1)

    def _chunks(self, step: int) -> Iterator[tuple[Floats, Floats]]:
        sums, squares = self.sums[..., ::step], self.squares[:, ::step]
        for start in range(0, sums.shape[2], _UNITS_AT_ONCE):
            units = np.s_[..., start : start + _UNITS_AT_ONCE]
            yield sums[units].astype(float) / self.repeats, squares[units]


def correlate_positively(means: Floats) -> Mask:
    """(sets, sets, units) from curves (sets, numbers, units). A flat curve correlates with none."""
    centred = (means - means.mean(axis=1, keepdims=True)) * (np.ptp(means, axis=1) > 0)[:, None]
    return np.einsum("anu,bnu->abu", centred, centred) > 0


def anova(means: Floats, squares: Floats, repeats: int) -> Floats:
    """p-values (3, units) of number, set and their interaction in a balanced two-way design.

    From cell means (sets, numbers, units) and each set's sum of squared responses. A unit that
    never varies gets NaN.
    """
    sets, numbers, _ = means.shape
    grand = means.mean(axis=(0, 1))
    by_number, by_set = means.mean(axis=0) - grand, means.mean(axis=1) - grand
    interaction = means - grand - by_number - by_set[:, None]
    effects = [
        (sets * np.square(by_number).sum(axis=0), numbers - 1),
        (numbers * np.square(by_set).sum(axis=0), sets - 1),
        (np.square(interaction).sum(axis=(0, 1)), (numbers - 1) * (sets - 1)),
    ]
    freedom = sets * numbers * (repeats - 1)
    within = np.maximum(squares.sum(axis=0) - repeats * np.square(means).sum(axis=(0, 1)), 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.array(
            [
                special.fdtrc(df, freedom, repeats * ss / df / (within / freedom))
                for ss, df in effects
            ]
        )


def normalise(curves: Floats) -> Floats:
    """Each column from 0 to 1; a flat one is all 0."""
    span = np.ptp(curves, axis=0)
    return (curves - curves.min(axis=0)) / np.where(span > 0, span, 1)


def column_correlations(first: Floats, second: Floats) -> Floats:
    """Pearson's r, column by column; 0 where either is flat."""
    first, second = (values - values.mean(axis=0) for values in (first, second))
    scale = np.linalg.norm(first, axis=0) * np.linalg.norm(second, axis=0)
    return (first * second).sum(axis=0) / np.where(scale > 0, scale, np.inf)


def curve_shapes(curves: Floats, preferred: NDArray[np.intp], error: Floats) -> tuple[Mask, Mask]:
    """Which units are peaked, and which monotonic, on images that did not choose `preferred`.

    Peaked: above both ends of the range at the preferred number, each at one-sided p < .05, given
    the standard `error` of a point. Monotonic: not peaked, and Spearman's |rho| is at least 0.7.
    """
    at_preferred = curves[preferred, np.arange(curves.shape[1])]
    peaked = at_preferred - curves[[0, -1]].max(axis=0) > _Z * np.sqrt(2) * error
    order = np.arange(len(curves), dtype=float)[:, None]
    trend = np.abs(column_correlations(stats.rankdata(curves, axis=0), order))
    return peaked, ~peaked & (trend >= 0.7)


def closest(templates: Responses, responses: Responses) -> NDArray[np.intp]:
    """For each image, the row of `templates` that is nearest in Euclidean distance."""
    return cdist(responses, templates, "sqeuclidean").argmin(axis=1)
