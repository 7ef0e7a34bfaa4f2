"""Category-learning sessions side by side, and what is measured of each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tachisto.stimuli.prototypes import PATTERN_TYPES, TRAINING

Floats = NDArray[np.float64]
Whole = NDArray[np.int64]

NO_TRIAL = -2
_CURVE_POINTS = 10


@dataclass(frozen=True)
class Sessions:
    """(people, trials), in each person's own order; shorter sessions end in NO_TRIAL."""

    points: NDArray[np.float32]  # and (9, 2), on the grid from 0 to 49
    labels: Whole
    kinds: Whole  # TRAINING, NO_TRIAL, or a position in PATTERN_TYPES
    responses: Whole  # -1 for none
    conditions: list[str]  # by person
    categories: int

    @property
    def feedback(self) -> Whole:
        """The category that each trial teaches, or -1."""
        return np.where(self.kinds == TRAINING, self.labels, -1)


def mean_where(values: NDArray[np.generic], where: NDArray[np.bool_]) -> Floats:
    """For each person; NaN for one without such a trial."""
    counts = where.sum(axis=1)
    totals = np.where(where, values, 0).sum(axis=1)
    return np.divide(totals, counts, out=np.full(len(counts), np.nan), where=counts > 0)


def measures_of_test(right: Floats, kinds: Whole) -> dict[str, Floats]:
    """For each person. `right` is 0 or 1, or the chance of being right."""
    by_type = {name: mean_where(right, kinds == kind) for kind, name in enumerate(PATTERN_TYPES)}
    new = (by_type["low"] + by_type["medium"] + by_type["high"]) / 3
    return {
        "accuracy": mean_where(right, kinds >= 0),
        **{f"accuracy_{name}": values for name, values in by_type.items()},
        "accuracy_new": new,
        "typicality_gradient": by_type["low"] - by_type["high"],
        "prototype_advantage": by_type["prototype"] - new,
    }


def learning_curve(
    right: Floats, training: NDArray[np.bool_], counted: NDArray[np.bool_]
) -> dict[int, Floats]:
    """Each person's accuracy in ten equal blocks, by the number of the block's last trial."""
    numbers = training.cumsum(axis=1)
    step = -(-int(numbers.max()) // _CURVE_POINTS)
    return {
        min(end, int(numbers.max())): mean_where(
            right, training & counted & (numbers > end - step) & (numbers <= end)
        )
        for end in range(step, int(numbers.max()) + step, step)
    }


def error_consistency(first: Floats, second: Floats, where: NDArray[np.bool_]) -> Floats:
    """Cohen's kappa of being right or wrong, for each person (Geirhos et al. 2020).

    With chances in place of 0 and 1, the agreement is the expected one. NaN where neither varies.
    """
    one, other = mean_where(first, where), mean_where(second, where)
    observed = mean_where(first * second + (1 - first) * (1 - second), where)
    chance = one * other + (1 - one) * (1 - other)
    return np.divide(observed - chance, 1 - chance, out=np.full(len(one), np.nan), where=chance < 1)


def without_pictures(sessions: Sessions) -> Floats:
    """(people, trials, categories): a baseline's chances, from other people's accuracy alone.

    It is right as often as the others of the person's condition were on that type of pattern, and
    shares its errors among the other categories. One guess is added, for want of such others.
    """
    answered, count = (sessions.kinds >= 0) & (sessions.responses >= 0), sessions.categories
    right = answered & (sessions.responses == sessions.labels)
    conditions = np.unique(sessions.conditions, return_inverse=True)[1]
    accuracy = np.full(sessions.kinds.shape, 1 / count)
    for kind in range(len(PATTERN_TYPES)):
        own = [(flags & (sessions.kinds == kind)).sum(axis=1) for flags in (right, answered)]
        hits, trials = (np.bincount(conditions, sums)[conditions] - sums for sums in own)
        others = (hits + 1 / count) / (trials + 1)
        accuracy = np.where(sessions.kinds == kind, others[:, None], accuracy)
    is_label = np.arange(count) == sessions.labels[..., None]
    return np.where(is_label, accuracy[..., None], (1 - accuracy[..., None]) / max(count - 1, 1))
