"""Figures of merit for one label an item."""

import numpy as np
from numpy.typing import NDArray

Labels = NDArray[np.int64]


def confusion_matrix(labels: Labels, predicted: Labels, classes: int) -> NDArray[np.int64]:
    """Counts, with a row for each true class."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


def balanced_accuracy(labels: Labels, predicted: Labels) -> float:
    """The mean of each class's own accuracy, over the classes that have items."""
    totals = np.bincount(labels)
    hits = np.bincount(labels, weights=labels == predicted)
    return float(np.mean(hits[totals > 0] / totals[totals > 0]))


def margins(scores: NDArray[np.float32], labels: Labels) -> NDArray[np.float32]:
    """The true class's score minus the best other one: below zero for a mistake."""
    items = np.arange(len(labels))
    others = scores.copy()
    others[items, labels] = -np.inf
    return scores[items, labels] - others.max(axis=1)
