"""Scores each layer's read-out from its rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tachisto.analysis.intervals import Items, cluster_ids, jackknifed, mean_over, parts_of

Row = dict[str, Any]


def correlation(predicted: Any, true: Any) -> float:
    """Pearson's, and 0 for a prediction that never varies."""
    varies = all(np.ptp(own) > 1e-12 * np.abs(own).max() for own in (predicted, true))
    return float(np.corrcoef(predicted, true)[0, 1]) if varies else 0.0


def scores_of_layer(
    rows: list[Row], layer: str, numeric: bool
) -> Iterator[tuple[str, float, Items]]:
    """Each row has its `target`, and the prediction from each layer."""
    clusters = cluster_ids(row.get("group") or row["name"] for row in rows)
    predicted, true = (np.array([row[key] for row in rows]) for key in (f"from {layer}", "target"))
    if numeric:
        value, names = correlation(predicted, true), np.unique(parts := parts_of(clusters))
        without = [
            correlation(predicted[parts != p], true[parts != p]) for p in names if len(names) > 1
        ]
        yield "correlation", value, jackknifed(value, without or [value], names)
    else:
        classes = np.unique(true, return_inverse=True)[1]
        yield "accuracy", *mean_over(predicted == true, clusters)
        yield "balanced_accuracy", *mean_over(predicted == true, clusters, classes)


def item_means(rows: list[Row], details: dict[str, Any]) -> Iterator[tuple[str, float, Items]]:
    """test/ is the layer that was best on the validation images."""
    for layer in details["layers"]:
        for name, value, items in scores_of_layer(rows, layer, details["numeric"]):
            for prefix in [layer, *["test"] * (layer == details["best"])]:
                yield f"{prefix}/{name}", value, items
