"""Reads the items behind a stored run's metrics, for their intervals."""

from tachisto.records.run import Run
from tachisto.records.scores import Means, ids_of, mean_of


def item_means(run: Run) -> Means:
    images = ids_of(boxes := run.table("boxes"), "image")
    yield from mean_of("test/mean_iou", [box["iou"] for box in boxes], images)
    yield from mean_of("test/recall", [box["outcome"] == "correct" for box in boxes], images)
