"""One layer of one condition, over its seeds: the unit of the number studies' figures."""

import textwrap
from dataclasses import dataclass
from typing import Any

from tachisto.analysis.statistics import Estimate
from tachisto.records.conditions import Condition
from tachisto.records.files import Row
from tachisto.records.run import Run
from tachisto.records.study import Study


@dataclass(frozen=True)
class Series:
    condition: Condition
    layer: str
    label: str

    @property
    def runs(self) -> list[Run]:
        return self.condition.runs

    @property
    def title(self) -> str:
        """The label, narrow enough for a panel."""
        return textwrap.fill(self.label, 40)

    def rows(self, run: Run, table: str) -> list[Row]:
        return [row for row in run.table(table) if row["layer"] == self.layer]

    def estimate(self, metric: str) -> Estimate | None:
        """Over seeds; a single run gives its own interval, where it has one."""
        several = len(self.runs[0].details["layers"]) > 1
        found = self.condition.estimate(f"{self.layer}/" * several + metric)
        if found and len(self.runs) == 1:
            for row in self.rows(self.runs[0], "intervals"):
                if row["metric"] == metric:
                    return Estimate(1, found.mean, None, row["low"], row["high"])
        return found

    def curve(self, table: str, x: str, y: str, **where: Any) -> dict[Any, Estimate]:
        """Column `y` over seeds, for each value of column `x`."""
        return self.condition.curve(table, x, y, layer=self.layer, **where)


def all_series(study: Study, conditions: list[Condition]) -> list[Series]:
    return [
        Series(condition, layer, f"{condition.label}: {layer}" if study.axes else layer)
        for condition in conditions
        for layer in condition.runs[0].details["layers"]
    ]
