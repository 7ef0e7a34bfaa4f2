"""Intervals for fits, from leaving out each group of rows in turn."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tachisto.analysis.metric_kinds import is_positive_fit, is_share, judged
from tachisto.analysis.statistics import Estimate, share_interval, t_interval

# What a fit gives for a value that its data do not pin down.
OPEN = math.nan
# More groups are dealt into this many parts, or the time would grow with their number squared.
_MOST_PARTS = 40


def jackknife(
    fit: Callable[[NDArray[np.bool_]], dict[str, float]], groups: NDArray[np.integer]
) -> dict[str, Estimate]:
    """`fit` of all rows, by metric. A value that is absent without some group gets no interval."""
    groups = np.unique(groups, return_inverse=True)[1] % _MOST_PARTS
    names = np.unique(groups)
    partial = [fit(groups != name) for name in names] if len(names) > 1 else []
    found = {}
    for name, value in fit(np.ones(len(groups), dtype=np.bool_)).items():
        without = [one[name] for one in partial if name in one]
        if not np.isfinite([value, *without]).all():
            found[name] = Estimate(len(names), value, pinned=False)
        elif len(without) == len(names):
            ends = _ends(name, value, np.array(without))
            found[name] = judged(name, Estimate(len(names), value, None, *ends))
        else:
            found[name] = Estimate(len(names), value)
    return found


def _ends(name: str, value: float, without: NDArray[np.float64]) -> tuple[float, float]:
    freedom = len(without) - 1
    if is_positive_fit(name):
        error = math.sqrt(freedom * np.log(without).var())
        low, high = np.exp(np.clip(t_interval(math.log(value), error, freedom), -700, 700))
        return float(low), float(high)
    variance = freedom * float(without.var())
    low, high = t_interval(value, math.sqrt(variance), freedom)
    if is_share(name):
        # Wilson's alone never reaches 0, which a fitted rate may well be.
        wilson = share_interval(value, variance, freedom, len(without))
        return max(min(low, wilson[0]), 0), min(max(high, wilson[1]), 1)
    return low, high
