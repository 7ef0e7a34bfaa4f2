"""Numbers and tables as text."""

import math
import re
from dataclasses import dataclass, field

from tachisto.analysis.statistics import Estimate

MISSING = "–"
UNPINNED = "not pinned down"
# A table of detail with more rows than this starts folded.
MOST_ROWS_UNFOLDED = 24
_FIGURES = re.compile(rf"[-+0-9.,/< {MISSING}]*(\(?[-+0-9.]* to [-+0-9.]+\)?)?|{UNPINNED}")


@dataclass
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    # Long tables of detail start folded on the page.
    folded: bool = False
    numeric: list[bool] = field(init=False)

    def __post_init__(self) -> None:
        self.numeric = [
            all(_FIGURES.fullmatch(row[i]) for row in self.rows) for i in range(len(self.header))
        ]


def number(value: float | None, signed: bool = False) -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    decimals = 0 if abs(value) >= 1000 else 2 if abs(value) >= 10 else 4
    return f"{value:{'+' * signed}z.{decimals}f}"


def interval(low: float | None, high: float | None, signed: bool = False) -> str:
    return MISSING if low is None else f"{number(low, signed)} to {number(high, signed)}"


def mean_and_interval(found: Estimate | None, signed: bool = False) -> list[str]:
    if found is None or not found.pinned:
        return [UNPINNED if found else MISSING, MISSING]
    return [number(found.mean, signed), interval(found.low, found.high, signed)]


def with_interval(found: Estimate | None, seeds: int = 0) -> str:
    if found is None:
        return MISSING
    if not found.pinned:
        return UNPINNED
    ends = "" if found.low is None else f" ({found.low:z.3f} to {found.high:z.3f})"
    return f"{found.mean:z.3f}{ends}" + f", in {found.n} of {seeds} seeds" * (found.n < seeds)
