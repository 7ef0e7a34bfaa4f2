"""Reads the items behind a stored run's metrics, for their intervals."""

from tachisto.paradigms.layers import analysis
from tachisto.records.run import Run
from tachisto.records.scores import Means


def item_means(run: Run) -> Means:
    return analysis.item_means(run.table("items"), run.details)
