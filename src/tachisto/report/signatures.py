"""Each published effect beside its measurement, with a verdict."""

from dataclasses import dataclass

from tachisto.analysis.statistics import Estimate
from tachisto.report.series import Series
from tachisto.report.text import MISSING, Table, interval, number

_VERDICT = "“Replicates” judges an effect's direction, and not whether its size is as published."


@dataclass(frozen=True)
class Signature:
    name: str
    metric: str
    published: str
    # The effect is that the metric lies above (+1) or below (-1) `null`; 0 makes no claim.
    direction: int = 0
    # A number, or the metric that gives it.
    null: float | str = 0

    def verdict(self, series: Series, found: Estimate) -> str:
        if not self.direction:
            return MISSING
        baseline = (
            series.estimate(self.null) if isinstance(self.null, str) else Estimate(1, self.null)
        )
        if found.low is None or found.high is None or baseline is None:
            return "cannot tell: no interval"
        if found.n < len(series.runs):
            return f"cannot tell: undefined in {len(series.runs) - found.n} seed(s)"
        # The slack is a fit's own rounding, which an interval of no width would not cover.
        slack = 1e-4 * abs(baseline.mean) + 1e-12
        if found.low - slack <= baseline.mean <= found.high + slack:
            return "no: within noise"
        return "yes" if (found.mean - baseline.mean) * self.direction > 0 else "no: reversed"


def signature_table(series: Series, signatures: list[Signature], note: str) -> Table:
    rows = []
    for signature in signatures:
        found = series.estimate(signature.metric)
        cells = [MISSING, MISSING, "no: undefined" if signature.direction else MISSING]
        if found:
            cells = [
                number(found.mean),
                interval(found.low, found.high),
                signature.verdict(series, found),
            ]
        rows.append([signature.name, signature.published, *cells])
    seeds = len(series.runs)
    source = (
        f"Intervals are over {seeds} seeds."
        if seeds > 1
        else "Intervals are over one run's images, with its units held fixed; add seeds for more."
    )
    header = ["signature", "published", "measured", "95% interval", "replicates"]
    return Table(f"Signatures: {series.label}", header, rows, f"{source} {_VERDICT} {note}")
