"""Reads the items behind a stored run's metrics, for their intervals."""

from tachisto.paradigms.robustness.analysis import curves_of
from tachisto.records import scores
from tachisto.records.run import Run


def item_means(run: Run) -> scores.Means:
    yield from scores.item_means(run)
    for curve in curves_of(run.details, run.table("level_items")):
        yield from curve.means()
