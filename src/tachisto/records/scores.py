"""Reads each metric of a stored run together with the items that it was measured on."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tachisto.analysis import classification
from tachisto.analysis.classification import ITEM_TABLES, luck_of_training
from tachisto.analysis.intervals import Design, Items, Score, cluster_ids, jackknifed, mean_over
from tachisto.records.files import Row
from tachisto.records.integrity import damaged
from tachisto.records.run import Run, built_in

# A metric's name, its value by the stored rows, and those rows as items or else an interval.
Means = Iterator[tuple[str, float, Items | tuple[float, float]]]


def design_of(run: Run) -> Design:
    return run.result["provenance"]["design"]


def luck_of(run: Run) -> float:
    if run.result["kind"] != "classification":
        return 0
    trained, tested = (sum(run.details["counts"][split]) for split in ("train", "test"))
    tested /= run.config["data"].get("folds") or 1
    return luck_of_training(trained, tested, run.details.get("settled", 0))


def scores_of(run: Run) -> dict[str, Score]:
    items, ends, reader = (
        dict[str, Items](),
        _own_intervals(run),
        built_in(run.result.get("item_means")),
    )
    for name, value, own in (reader or _named_columns)(run):
        # A table gives the level 2 back as 2.0.
        name = name if name in run.metrics else name.removesuffix(".0")
        if math.isclose(value, run.metrics.get(name, math.nan), rel_tol=1e-4, abs_tol=1e-5):
            if isinstance(own, Items):
                items[name] = own
            else:
                ends[name] = own
        elif reader and name in run.metrics:
            raise damaged(run.folder / "*.csv")
    for name, parts in columns_of(rows := run.table("left_out")).items():
        if name in run.metrics and None not in parts:
            items[name] = jackknifed(run.metrics[name], parts, ids_of(rows, "part"))
    design, luck = design_of(run), luck_of(run)
    return {
        name: Score(value, design, items.get(name), ends.get(name), luck)
        for name, value in run.metrics.items()
    }


def _own_intervals(run: Run) -> dict[str, tuple[float, float]]:
    """For fits, whose intervals were worked out within the run."""
    stored = run.details.get("intervals", {})
    ends = {name: (low, high) for name, (low, high) in stored.items() if low < high}
    for row in run.table("intervals"):
        ends[f"{row['layer']}/{row['metric']}"] = row["low"], row["high"]
        if row["layer"] == run.details["layers"][-1]:
            ends[row["metric"]] = row["low"], row["high"]
    return ends


def columns_of(rows: list[Row]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}


def ids_of(rows: list[Row], column: str) -> np.ndarray:
    return cluster_ids(row[column] for row in rows)


def mean_of(name: str, values: Any, clusters: np.ndarray, where: Any = True) -> Means:
    values = np.array(values, dtype=np.float64)
    if (known := ~np.isnan(values) & where).any():
        yield name, *mean_over(values[known], clusters[known])


def _named_columns(run: Run) -> Means:
    """test/NAME, or test_NAME, is the mean of the column NAME of the run's `items`."""
    columns = columns_of(rows := run.table("items"))
    clusters = cluster_ids(r.get("group") or r.get("name") or n for n, r in enumerate(rows))
    columns = dict.fromkeys(["accuracy", "acc"], columns.get("correct", [""])) | columns
    for name, values in columns.items():
        for metric in {f"test/{name}", f"test_{name}"}.intersection(run.metrics):
            if not any(isinstance(value, str) for value in values):
                yield from mean_of(metric, values, clusters)


def item_means(run: Run) -> Means:
    if len(run.table("items")) != sum(run.details["counts"]["test"]):
        raise damaged(run.folder / "items.csv")
    return classification.item_means(
        {name: run.table(name) for name in ITEM_TABLES.values()}, run.details
    )
