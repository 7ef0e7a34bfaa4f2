"""Collects people's and an observer's figures in the form that the report sets side by side."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tachisto.analysis.intervals import over_clusters
from tachisto.analysis.statistics import Estimate

# The prefixes of their metrics.
PEOPLE, OBSERVER, BASELINE = "people", "test", "baseline"


@dataclass
class SideBySide:
    metrics: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    points: list[dict[str, Any]] = field(default_factory=list)
    # The fits that the data do not pin down, and that so have no metric.
    unpinned: list[str] = field(default_factory=list)

    def measure(self, who: str, name: str, found: Estimate | None) -> None:
        if found and not found.pinned:
            self.unpinned.append(f"{who}/{name}")
        elif found:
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


def over_people(values: NDArray[np.float64], share: bool) -> Estimate | None:
    defined = np.flatnonzero(np.isfinite(values))
    return over_clusters(values[defined], defined, share) if len(defined) else None
