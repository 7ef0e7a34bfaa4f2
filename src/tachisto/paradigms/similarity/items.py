"""Reads what each image and person did to a stored run's metrics, for their intervals."""

from tachisto.analysis.intervals import crossed
from tachisto.records.run import Run
from tachisto.records.scores import Means


def item_means(run: Run) -> Means:
    if names := run.details["scores"]:
        for name, images, people in zip(
            names, run.array("images"), run.array("people"), strict=True
        ):
            yield name, run.metrics[name], crossed(run.metrics[name], images, people)
