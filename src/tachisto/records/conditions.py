"""The runs that differ only by seed, and the difference between two such groups."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tachisto.analysis.statistics import Estimate, estimate
from tachisto.records.run import Run


@dataclass(frozen=True)
class Condition:
    values: dict[str, Any]  # by axis
    label: str
    runs: list[Run]  # the finished ones, by seed
    failed: int

    def by_seed(self, metric: str) -> dict[int, float]:
        return {run.seed: run.metrics[metric] for run in self.runs if metric in run.metrics}

    def estimate(self, metric: str) -> Estimate | None:
        values = list(self.by_seed(metric).values())
        return estimate(values) if values else None

    def same_items(self, metric: str) -> bool:
        """Whether every seed met the same images or people, and has an interval over those."""
        splits = {run.result["provenance"]["fingerprints"]["split"] for run in self.runs}
        return len(splits) == 1 and all(metric in r.details.get("intervals", {}) for r in self.runs)

    def best_estimate(self, metric: str) -> Estimate | None:
        """Seeds that share their items say nothing of the luck in those, so that is added."""
        found = self.estimate(metric)
        if not found or not self.same_items(metric):
            return found
        by_seeds = 0 if found.high is None else found.high - found.mean
        ends = np.mean([run.details["intervals"][metric] for run in self.runs], axis=0)
        below, above = np.hypot(ends - found.mean, by_seeds).tolist()
        return replace(found, low=found.mean - below, high=found.mean + above)

    def curve(self, table: str, x: str, y: str, **where: Any) -> dict[Any, Estimate]:
        """A stored table's column `y` over seeds, for each value of its column `x`."""
        values = defaultdict(list)
        for run in self.runs:
            for row in run.table(table):
                if row.get(y) is not None and all(row[key] == v for key, v in where.items()):
                    values[row[x]].append(row[y])
        return {place: estimate(values[place]) for place in sorted(values)}


@dataclass(frozen=True)
class Comparison:
    """`second` minus `first`, seed by seed, for two conditions that differ on one axis."""

    axis: str
    first: Condition
    second: Condition
    difference: Estimate

    @property
    def verdict(self) -> str:
        low, high = self.difference.low, self.difference.high
        if low is None or high is None:
            return "one seed: cannot tell"
        if self.difference.sd == 0 and self.difference.mean != 0:
            return "the same difference in every seed"
        return "within noise" if low <= 0 <= high else "higher" if low > 0 else "lower"
