"""Turns a classifier's scores into the chance that its answer is right."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special


def confidence(scores: NDArray[np.floating], temperature: float) -> NDArray[np.float64]:
    """The softmax share of each row's leading class."""
    return special.softmax(scores.astype(np.float64) / temperature, axis=1).max(axis=1)


def fit_temperature(scores: NDArray[np.floating], labels: NDArray[np.int64]) -> float:
    """The temperature (Guo et al. 2017) whose `confidence` best predicts which answers are right.

    One more right and one more wrong answer are spread over the items, after Platt (1999). Or else
    a few validation images without a mistake would promise certainty.
    """
    right = ((scores.argmax(axis=1) == labels) * len(labels) + 1) / (len(labels) + 2)
    second, first = np.partition(scores.astype(np.float64), -2, axis=1)[:, -2:].T
    scale = float(np.median(first - second)) or 1.0

    def cost(log_temperature: float) -> float:
        sure = confidence(scores, scale * np.exp(log_temperature)).clip(max=1 - 1e-15)
        return -float(np.mean(right * np.log(sure) + (1 - right) * np.log1p(-sure)))

    # Where it is too cold the cost is flat, so the search starts from a grid.
    start = min(np.arange(-6.0, 7.0), key=cost)
    found = optimize.minimize_scalar(cost, bounds=(start - 1, start + 1), method="bounded")
    return scale * float(np.exp(found.x))
