"""Collects people's and an observer's figures in the form that the report sets side by side."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tachisto.analysis.statistics import Estimate, estimate, t_interval

# The prefixes of their metrics.
PEOPLE, OBSERVER = "people", "test"


@dataclass
class Comparison:
    metrics: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    points: list[dict[str, Any]] = field(default_factory=list)

    def measure(self, who: str, name: str, found: Estimate | None) -> None:
        if found:
            self.metrics[f"{who}/{name}"] = found.mean
            if found.low is not None and found.high is not None:
                self.intervals[f"{who}/{name}"] = found.low, found.high

    def point(
        self,
        who: str,
        plot: str,
        panel: str,
        x: float | str,
        found: Estimate | None,
        style: str = "joined",
    ) -> None:
        """`style` is "joined", or "dots" for data that have a "fit" drawn through them."""
        if found:
            place = {"who": who, "plot": plot, "panel": panel, "style": style, "x": x}
            self.points.append(place | {"mean": found.mean, "low": found.low, "high": found.high})


def over_people(values: Iterable[float]) -> Estimate | None:
    defined = [float(value) for value in values if math.isfinite(value)]
    return estimate(defined) if defined else None


def jackknife(
    fit: Callable[[NDArray[np.bool_]], dict[str, float]], groups: NDArray[np.integer]
) -> dict[str, Estimate]:
    """`fit` of all rows, with 95% t intervals from leaving out each group of rows in turn.

    A value that is undefined without some group gets no interval.
    """
    names = np.unique(groups)
    partial = [fit(groups != name) for name in names] if len(names) > 1 else []
    found = {}
    for name, value in fit(np.ones(len(groups), dtype=np.bool_)).items():
        found[name] = Estimate(len(names), value)
        if partial and all(name in one for one in partial):
            error = math.sqrt((len(names) - 1) * np.var([one[name] for one in partial]))
            ends = t_interval(value, error, len(names) - 1)
            found[name] = Estimate(len(names), value, None, *ends)
    return found
