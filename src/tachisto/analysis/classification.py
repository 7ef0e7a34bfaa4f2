"""Figures of merit for one label an item."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tachisto.analysis.intervals import Items, cluster_ids, mean_over

Labels = NDArray[np.int64]

# By split, the table with a row for each of its images.
ITEM_TABLES = {"val": "val_items", "test": "items"}
_LEVELS_AS_METRICS = 10
BLANK = "(blank)"


def confusion_matrix(labels: Labels, predicted: Labels, classes: int) -> NDArray[np.int64]:
    """Counts, with a row for each true class."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


def item_means(
    tables: Mapping[str, list[dict[str, Any]]], details: Mapping[str, Any]
) -> Iterator[tuple[str, float, Items]]:
    """Each metric of a classification run, with its value and its items."""
    labels = class_positions(details["classes"])
    for split, table in ITEM_TABLES.items():
        if not (rows := tables.get(table)):
            continue
        clusters = cluster_ids(row.get("group") or row["name"] for row in rows)
        correct, classes = np.array(
            [(row["correct"], labels[row["label"]]) for row in rows], np.intp
        ).T
        yield f"{split}/accuracy", *mean_over(correct, clusters)
        yield f"{split}/balanced_accuracy", *mean_over(correct, clusters, classes)
        # An image's rank among the others depends on them, most of all on those of its class.
        for name, own in {
            "loss": clusters,
            "probability": clusters,
            "other_class_nearer": classes,
        }.items():
            values = np.array([row.get(name) for row in rows], np.float64)
            if (known := ~np.isnan(values)).any():
                yield f"{split}/{name}", *mean_over(values[known], own[known])
        for factor in details["factors"] if split == "test" else []:
            # A finer factor is plotted from the items, and would flood the tables.
            if len({row[factor] for row in rows}) <= _LEVELS_AS_METRICS:
                for level, found in accuracy_by(rows, factor).items():
                    yield f"test/accuracy_{factor}_{level}", *found


def item_metrics(
    tables: Mapping[str, list[dict[str, Any]]], details: Mapping[str, Any]
) -> dict[str, float]:
    return {name: value for name, value, _ in item_means(tables, details)}


def accuracy_by(rows: list[dict[str, Any]], factor: str) -> dict[Any, tuple[float, Items]]:
    clusters = cluster_ids(row.get("group") or row["name"] for row in rows)
    correct = np.array([row["correct"] for row in rows])
    levels = np.array([BLANK if row[factor] is None else row[factor] for row in rows])
    return {
        level: mean_over(correct[levels == level], clusters[levels == level])
        for level in np.unique(levels).tolist()
    }


def class_positions(classes: list[str]) -> dict[str, int]:
    """Also by each name as a table gives it back, which for undecodable bytes is not as stored."""
    return {
        spelling: position
        for position, name in enumerate(classes)
        for spelling in (name.encode(errors="replace").decode(), name)
    }


def margins(scores: NDArray[np.float32], labels: Labels) -> NDArray[np.float32]:
    """The true class's score minus the best other one: below zero for a mistake."""
    items = np.arange(len(labels))
    others = scores.copy()
    others[items, labels] = -np.inf
    return scores[items, labels] - others.max(axis=1)


def luck_of_training(trained: float, tested: float, settled: float) -> float:
    """The variance between seeds to assume of a lone one, as a multiple of that over test items.

    Few training images are more a matter of luck than many. `settled` is the share of the training
    that no seed changes: 1 for a fit in closed form to a whole training folder.
    """
    return (1 - settled) * max(tested / trained, 1)


def is_unequal(counts: list[int]) -> bool:
    """Whether a test set's classes differ enough in size for plain accuracy to mislead."""
    return max(counts) >= 1.25 * min(count for count in counts if count)
