"""Gaussian fits to tuning curves on compressed number axes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

Floats = NDArray[np.floating]

AXES: dict[str, Callable[[Floats], Floats]] = {
    "linear": np.asarray,
    "power_half": np.sqrt,
    "power_third": np.cbrt,
    "log": np.log2,
}


class GaussianFit(NamedTuple):
    width: float
    r2: float


def fit_gaussian(x: Floats, y: Floats, centre: float) -> GaussianFit:
    """Least squares for height and sd, with the peak held at `centre`."""

    def error(log_width: float) -> float:
        shape = np.exp(-0.5 * ((x - centre) / np.exp(log_width)) ** 2)
        return float(y @ y - (shape @ y) ** 2 / (shape @ shape))

    # A coarse search first, since a noisy curve has several minima.
    grid = np.linspace(np.log(np.diff(x).min() / 4), np.log(4 * np.ptp(x)), 40)
    best = int(np.argmin([error(value) for value in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = optimize.minimize_scalar(error, bounds=bounds, method="bounded")
    return GaussianFit(float(np.exp(found.x)), float(1 - found.fun / np.sum((y - y.mean()) ** 2)))
