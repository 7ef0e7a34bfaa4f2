"""Average precision by the protocols of COCO and of Pascal VOC."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import hotcoco
import numpy as np

from tachisto.paradigms.detection.analysis.boxes import (
    Detections,
    Flags,
    Floats,
    Indices,
    TrueBoxes,
    best_for_each,
    overlaps,
)

COCO_FIGURES = (
    *("map", "map_50", "map_75", "map_small", "map_medium", "map_large"),
    *("mar_1", "mar_10", "mar_100", "mar_small", "mar_medium", "mar_large"),
)
RECALLS = np.linspace(0, 1, 101)
# COCO has no flag for difficult boxes, but ignores one whose area is past its range of "all".
_IGNORED_AREA = 1e11


@dataclass(frozen=True)
class CocoScores:
    # Without those that are undefined, such as AP for small objects where there are none.
    figures: dict[str, float]
    # (10 IoU thresholds from 0.5 to 0.95, RECALLS, classes); NaN for a class without true boxes.
    precision: Floats
    # The figures of each subset that was asked for.
    of_subsets: list[dict[str, float]]


def _defined(figures: Iterable[float]) -> dict[str, float]:
    return {name: float(v) for name, v in zip(COCO_FIGURES, figures, strict=True) if v >= 0}


def coco_scores(
    truth: TrueBoxes, found: Detections, images: int, classes: int, subsets: Sequence[Flags] = ()
) -> CocoScores:
    """Each of `subsets` marks some of the images, which are also scored by themselves."""
    expected = hotcoco.COCO.from_arrays(
        [{"id": image, "width": 1, "height": 1} for image in range(images)],
        [{"id": label, "name": str(label)} for label in range(classes)],
        truth.image,
        truth.label,
        truth.xywh,
        area=np.where(truth.difficult, _IGNORED_AREA, truth.area),
        iscrowd=truth.crowd,
    )
    rows = np.column_stack([found.image, found.xywh, found.score, found.label])
    scoring = hotcoco.COCOeval(expected, expected.load_res(rows), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summary_lines()  # fills `stats` as summarize() does, without printing
    assert scoring.eval is not None
    precision = np.asarray(scoring.eval["precision"])[..., 0, -1]
    figures, slices = (
        _defined(scoring.stats),
        {str(n): np.flatnonzero(s).tolist() for n, s in enumerate(subsets)},
    )
    sliced = scoring.slice_by(slices) if slices else {}
    keys = scoring.metric_keys()
    of_subsets = [_defined(sliced[name][key] for key in keys) for name in slices]
    return CocoScores(figures, np.where(precision < 0, np.nan, precision), of_subsets)


def voc_precisions(
    truth: TrueBoxes, found: Detections, classes: int, subsets: Sequence[Flags] = ()
) -> list[Floats]:
    """(classes, 2): AP over all recalls (VOC 2010 on), and over eleven (VOC 2007).

    First for all images, and then for each of `subsets`.

    Unlike in COCO, a detection goes to the box that it overlaps most even if that one is taken,
    and an image may have any number of detections. A crowd excuses what would else be false.
    """
    found = found[np.lexsort((found.image, -found.score, found.label))]
    pairs = overlaps(found, truth, 0.5, same_class=True)
    single = pairs[~truth.crowd[pairs.true]]
    best = single[best_for_each(single.found, single.iou)]
    counted, right = np.ones(len(found), dtype=np.bool_), np.zeros(len(found), dtype=np.bool_)
    counted[pairs.found[truth.crowd[pairs.true]]] = False
    counted[best.found[truth.difficult[best.true]]] = False
    best = best[truth.required[best.true]]
    right[best.found[np.unique(best.true, return_index=True)[1]]] = True
    counted |= right

    parts = [(counted, truth.required)]
    parts += [(counted & own[found.image], truth.required & own[truth.image]) for own in subsets]
    return [
        _voc_averages(
            right[own], found.label[own], np.bincount(truth.label[true], minlength=classes)
        )
        for own, true in parts
    ]


def _voc_averages(right: Flags, labels: Indices, wanted: Indices) -> Floats:
    """From detections by class and then by rank, and each class's number of true boxes."""
    classes = len(wanted)
    by_class = np.split(right, np.searchsorted(labels, range(1, classes)))
    result = np.full((classes, 2), np.nan)
    for label in np.flatnonzero(wanted):
        ranks = np.flatnonzero(by_class[label]) + 1
        hits = np.arange(1, len(ranks) + 1)
        envelope = np.maximum.accumulate((hits / ranks)[::-1])[::-1]
        # In whole numbers, so that a recall of exactly 0.3 reaches the point at 0.3.
        points = np.searchsorted(10 * hits, np.arange(11) * wanted[label])
        result[label] = envelope.sum() / wanted[label], np.append(envelope, 0)[points].mean()
    return result
