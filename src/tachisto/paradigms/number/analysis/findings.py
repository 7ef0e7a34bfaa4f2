"""What an analysis found, ready to be stored."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from tachisto.analysis.statistics import Estimate, estimate


@dataclass
class Findings:
    metrics: dict[str, float] = field(default_factory=dict)
    tables: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)

    def add(self, metric: str, value: float, interval: tuple[Any, Any] | None = None) -> None:
        """An undefined value is left out. `interval` is a 95% one from within this run."""
        if math.isfinite(value):
            self.metrics[metric] = float(value)
            if interval and interval[0] is not None:
                low, high = map(float, interval)
                self.tables["intervals"].append({"metric": metric, "low": low, "high": high})

    def add_fit(self, metric: str, found: Estimate) -> None:
        if found.pinned:
            self.add(metric, found.mean, (found.low, found.high))
        else:
            self.notes.append(f"the data do not pin down {metric}, so it is left out")

    def add_mean(self, metric: str, values: Iterable[float]) -> None:
        found = estimate([float(value) for value in values])
        self.add(metric, found.mean, (found.low, found.high))


def notes_by_layer(findings: dict[str, Findings]) -> list[str]:
    return [f"In {layer}, {note}." for layer, own in findings.items() for note in own.notes]


def tables_by_layer(findings: dict[str, Findings]) -> dict[str, list[dict[str, Any]]]:
    tables: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for layer, own in findings.items():
        for name, rows in own.tables.items():
            tables[name] += [{"layer": layer} | row for row in rows]
    return dict(tables)
