"""Boxes of many images as columns, and their overlaps."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

_PAIRS_AT_ONCE = 100_000


@dataclass(frozen=True)
class Boxes:
    """Pixel (0, 0) covers 0 to 1 on both axes, as in COCO."""

    image: Indices
    label: Indices
    xywh: Floats

    def __len__(self) -> int:
        return len(self.image)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)})


@dataclass(frozen=True)
class TrueBoxes(Boxes):
    # Sorts a box into small, medium or large. COCO gives that of the object's outline.
    area: Floats
    crowd: Flags
    difficult: Flags

    @classmethod
    def plain(cls, image: Indices, label: Indices, xywh: Floats) -> "TrueBoxes":
        unflagged = np.zeros(len(image), dtype=np.bool_)
        return cls(image, label, xywh, xywh[:, 2] * xywh[:, 3], unflagged, unflagged)

    @property
    def required(self) -> Flags:
        """Finding a crowd or a difficult object is neither asked for nor held against anyone."""
        return ~(self.crowd | self.difficult)


@dataclass(frozen=True)
class Detections(Boxes):
    score: Floats


@dataclass(frozen=True)
class Overlaps:
    """Pairs of a detection and a true box."""

    found: Indices
    true: Indices
    iou: Floats

    def __getitem__(self, rows: Any) -> "Overlaps":
        return Overlaps(self.found[rows], self.true[rows], self.iou[rows])


def overlaps(found: Boxes, truth: TrueBoxes, least: float, same_class: bool = False) -> Overlaps:
    """Every pair in one image with an IoU of `least` or more.

    For a crowd it is the share of the detection that lies inside, as in COCO.
    """
    classes = max(found.label.max(initial=0), truth.label.max(initial=0)) + 1
    own, theirs = (b.image * classes + b.label * same_class for b in (found, truth))
    # Along one line, on which each image and class has a stretch of its own, only true boxes that
    # start within their widest one's width of a detection can reach it.
    groups = np.unique(np.concatenate([own, theirs]), return_inverse=True)[1]
    own, theirs = groups[: len(own)], groups[len(own) :]
    widest = np.zeros(len(groups))
    np.maximum.at(widest, theirs, truth.xywh[:, 2])
    (x, _, width, _), starts = found.xywh.T, truth.xywh[:, 0]
    low, high = starts.min(initial=0) - 1, starts.max(initial=0) + 1
    line = theirs * (stretch := high - low + 1) + starts
    order = np.argsort(line, kind="stable")
    first, last = (
        np.searchsorted(line[order], own * stretch + edge.clip(low, high))
        for edge in (x - widest[own] - 1, x + width + 1)
    )
    counts = last - first
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    parts = []
    for rows in np.split(np.arange(len(found)), cuts):
        n = counts[rows]
        left = np.repeat(rows, n)
        right = order[np.arange(n.sum()) + np.repeat(first[rows] - np.cumsum(n) + n, n)]
        iou = paired_iou(found.xywh[left], truth.xywh[right], truth.crowd[right])
        near = np.flatnonzero(iou >= least)
        # In the true boxes' own order, by which ties are settled.
        near = near[np.lexsort((right[near], left[near]))]
        parts.append([column[near] for column in (left, right, iou)])
    return Overlaps(*map(np.concatenate, zip(*parts, strict=True)))


def paired_iou(found: Floats, true: Floats, crowd: Flags | bool = False) -> Floats:
    """Row by row, for x, y, width and height."""
    (x, y, w, h), (tx, ty, tw, th) = found.T, true.T
    across = (np.minimum(x + w, tx + tw) - np.maximum(x, tx)).clip(min=0)
    shared = across * (np.minimum(y + h, ty + th) - np.maximum(y, ty)).clip(min=0)
    whole = np.where(crowd, w * h, w * h + tw * th - shared)
    return np.divide(shared, whole, out=np.zeros(len(shared)), where=shared > 0)


def best_for_each(owners: Indices, values: Floats) -> Indices:
    """For each distinct owner, the first position of its largest value."""
    order = np.lexsort((-values, owners))
    return order[np.diff(owners[order], prepend=-1) != 0]
