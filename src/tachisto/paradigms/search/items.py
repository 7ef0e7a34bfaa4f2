"""Reads the items behind a stored run's metrics, for their intervals."""

import numpy as np

from tachisto.paradigms.detection import items as boxes
from tachisto.paradigms.search.signal_detection import sensitivity_intervals
from tachisto.records.run import Run
from tachisto.records.scores import Means, ids_of, mean_of


def _search_answers(run: Run) -> np.ndarray:
    """By display: whether a target was there, whether one was reported, and whether that one."""
    rows = [(row["target"], row["answer"]) for row in run.table("items")]
    return np.array([(true != "none", said != "none", true == said) for true, said in rows]).T


def item_means(run: Run) -> Means:
    yield from boxes.item_means(run)
    present, said_yes, named_right = _search_answers(run)
    displays = ids_of(rows := run.table("items"), "name")
    yield from mean_of("test/accuracy", present == said_yes, displays)
    yield from mean_of("test/hit_rate", said_yes, displays, present)
    yield from mean_of("test/false_alarm_rate", said_yes, displays, ~present)
    yield from mean_of("test/category_accuracy", named_right, displays, present & said_yes)
    placed = [row["iou"] >= 0.5 for row in rows]
    yield from mean_of("test/location_accuracy", placed, displays, present & said_yes)
    for name, ends in sensitivity_intervals(present, said_yes).items():
        yield f"test/{name}", run.metrics.get(f"test/{name}", np.nan), ends
