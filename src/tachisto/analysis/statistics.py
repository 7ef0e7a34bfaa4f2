"""Means over seeds, with their uncertainty."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


@dataclass(frozen=True)
class Estimate:
    """A mean with the sample sd and the 95% t interval, which one value does not have."""

    n: int
    mean: float
    sd: float | None = None
    low: float | None = None
    high: float | None = None


def t_interval(mean: float, standard_error: float, freedom: int) -> tuple[float, float]:
    """Student's 95% interval."""
    half_width = float(special.stdtrit(freedom, 0.975)) * standard_error
    return mean - half_width, mean + half_width


def estimate(values: Sequence[float]) -> Estimate:
    # Exact arithmetic, so that equal values have an sd of exactly 0 and order does not matter.
    n, mean = len(values), float(statistics.mean(values))
    if n == 1:
        return Estimate(n, mean)
    sd = statistics.stdev(values)
    return Estimate(n, mean, sd, *t_interval(mean, sd / math.sqrt(n), n - 1))


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% score interval of a share, which stays sensible near 0 and 1."""
    z = float(special.ndtri(0.975))
    centre = (successes + z**2 / 2) / (trials + z**2)
    half_width = (
        z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    )
    return max(centre - half_width, 0), min(centre + half_width, 1)


def ratio_interval(groups: ArrayLike, values: ArrayLike) -> tuple[float, float] | None:
    """The 95% t interval of a mean whose values come in groups, such as the boxes of an image.

    The error is the cluster-robust one. None for a single group.
    """
    members, values = np.unique(groups, return_inverse=True)[1], np.asarray(values, dtype=float)
    mean = float(values.mean())
    residuals = np.bincount(members, values - mean)
    if (n := len(residuals)) < 2:
        return None
    error = math.sqrt(n / (n - 1) * (residuals**2).sum()) / len(values)
    return t_interval(mean, error, n - 1)
