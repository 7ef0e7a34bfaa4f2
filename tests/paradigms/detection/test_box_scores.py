"""Scores against pycocotools and against loops that follow each protocol's definition."""

import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from scipy import stats

from tachisto.paradigms.detection.analysis import matching
from tachisto.paradigms.detection.analysis.boxes import Detections, TrueBoxes, overlaps
from tachisto.paradigms.detection.analysis.precision import (
    COCO_FIGURES,
    coco_scores,
    voc_precisions,
)
from tachisto.paradigms.detection.analysis.scoring import score_boxes
from tachisto.paradigms.search.signal_detection import (
    best_threshold,
    sensitivity_intervals,
    signal_detection,
)

IMAGES, CLASSES = 4, 3
seeds = st.integers(0, 10**6)


def random_case(seed, crowds=0.0, difficult=0.0):
    """Whole pixels and few distinct scores, so that ties and exact thresholds occur."""
    rng = np.random.default_rng(seed)
    count, guesses = rng.integers(1, 25), rng.choice([1, 30, 1500])
    xywh = np.hstack([rng.integers(0, 9, (count, 2)), rng.integers(1, 15, (count, 2))]) * 10.0
    area = xywh[:, 2] * xywh[:, 3] * rng.uniform(0.5, 1, count)
    flags = rng.random((2, count)) < [[crowds], [difficult]]
    truth = TrueBoxes(
        rng.integers(0, IMAGES, count), rng.integers(0, CLASSES, count), xywh, area, *flags
    )
    near = truth[rng.integers(0, count, guesses)]
    label = np.where(rng.random(guesses) < 0.2, rng.integers(0, CLASSES, guesses), near.label)
    moved = np.abs(near.xywh + rng.integers(-2, 3, (guesses, 4)) * 5)
    return truth, Detections(near.image, label, moved, rng.integers(1, 20, guesses) / 20)


def by_pycocotools(truth, found):
    def listed(boxes, **more):
        columns = {"image_id": boxes.image, "category_id": boxes.label, "bbox": boxes.xywh} | more
        return [
            {"id": i + 1} | {name: column[i].tolist() for name, column in columns.items()}
            for i in range(len(boxes))
        ]

    with contextlib.redirect_stdout(io.StringIO()):
        expected = COCO()
        expected.dataset = {
            "images": [{"id": i} for i in range(IMAGES)],
            "categories": [{"id": i} for i in range(CLASSES)],
            "annotations": listed(truth, area=truth.area, iscrowd=truth.crowd.astype(int)),
        }
        expected.createIndex()
        scoring = COCOeval(expected, expected.loadRes(listed(found, score=found.score)), "bbox")
        scoring.evaluate()
        scoring.accumulate()
        scoring.summarize()
    return {name: v for name, v in zip(COCO_FIGURES, scoring.stats, strict=True) if v != -1}


@given(seeds)
def test_the_twelve_figures_are_pycocotools(seed):
    truth, found = random_case(seed, crowds=0.15)
    figures = coco_scores(truth, found, IMAGES, CLASSES).figures
    assert figures == pytest.approx(by_pycocotools(truth, found), abs=1e-9)


@given(seeds)
def test_overlaps_are_pycocotools(seed):
    truth, found = random_case(seed, crowds=0.3)
    expected = mask.iou(found.xywh, truth.xywh, truth.crowd.astype(np.uint8))
    expected *= (found.image[:, None] == truth.image) & (expected >= 0.1)
    pairs, got = overlaps(found, truth, 0.1), np.zeros_like(expected)
    got[pairs.found, pairs.true] = pairs.iou
    assert got == pytest.approx(expected)


@given(seeds)
def test_voc_follows_its_definition(seed):
    truth, found = random_case(seed, difficult=0.2)
    ious = mask.iou(found.xywh, truth.xywh, [0] * len(truth))
    (got,) = voc_precisions(truth, found, CLASSES)
    for label in range(CLASSES):
        wanted, taken, points, tried = (
            ((truth.label == label) & ~truth.difficult).sum(),
            set(),
            [],
            0,
        )
        if not wanted:
            assert np.isnan(got[label]).all()
            continue
        for one in sorted(
            np.flatnonzero(found.label == label), key=lambda i: (-found.score[i], found.image[i])
        ):
            own = ious[one] * (truth.label == label) * (truth.image == found.image[one])
            if own.max() >= 0.5 and truth.difficult[own.argmax()]:
                continue
            tried += 1
            if own.max() >= 0.5:
                taken.add(own.argmax())
            points.append((len(taken), len(taken) / tried))

        def best_from(hits, points=points):
            return max((p for reached, p in points if reached >= hits), default=0)

        every = np.mean([best_from(hits) for hits in range(1, wanted + 1)])
        eleven = np.mean([best_from(tenth * wanted / 10) for tenth in range(11)])
        assert got[label] == pytest.approx([every, eleven])


def boxes(*rows):
    """Rows of label, x, y, width, height and, for detections, a score; all in one image."""
    table = np.array(rows, dtype=float).reshape(len(rows), -1 if rows else 6)
    parts = np.zeros(len(rows), np.intp), table[:, 0].astype(np.intp), table[:, 1:5]
    return Detections(*parts, table[:, 5]) if table.shape[1] == 6 else TrueBoxes.plain(*parts)


def test_each_kind_of_error_is_counted_once():
    truth = boxes(*([0, x, 0, 10, 10] for x in (0, 100, 200, 300)))
    found = boxes(
        [0, 0, 0, 10, 8, 0.9],
        [0, 0, 0, 10, 10, 0.8],
        [0, 100, 0, 10, 3, 0.9],
        [1, 200, 0, 10, 10, 0.9],
        [0, 500, 0, 10, 10, 0.9],
        [1, 600, 0, 10, 10, 0.9],
        [0, 300, 0, 10, 10, 0.4],
    )
    scores = score_boxes(truth, found, 1, np.array([True, False]))
    assert scores.matches.iou.tolist() == [0.8, 0.3, 0, 0]
    errors = "missed", "wrong_class", "badly_placed", "duplicate", "background"
    assert [scores.metrics[error] for error in errors] == [1] * 5
    assert [scores.metrics[m] for m in ("mean_iou", "recall", "precision")] == [0.275, 0.25, 0.25]


def test_two_perfect_boxes_score_one_and_no_detections_zero():
    truth = boxes([0, 0, 0, 50, 50], [0, 100, 0, 50, 50])
    perfect = score_boxes(
        truth, boxes([0, 0, 0, 50, 50, 1], [0, 100, 0, 50, 50, 1]), 1, np.ones(1, bool)
    )
    nothing = score_boxes(truth, boxes(), 1, np.ones(1, bool))
    for name in ("map", "voc_map", "mean_iou"):
        assert (perfect.metrics[name], nothing.metrics[name]) == pytest.approx((1, 0))
    assert not {"map_small", "map_large", "precision"} & nothing.metrics.keys()


@pytest.mark.parametrize("flag", ["crowd", "difficult"])
@pytest.mark.parametrize("detected", [False, True])
def test_a_flagged_box_neither_helps_nor_harms(flag, detected):
    plain = boxes([0, 0, 0, 50, 50], [0, 100, 0, 50, 50])
    truth = TrueBoxes(**vars(plain) | {flag: np.array([False, True])})
    found = boxes([0, 0, 0, 50, 50, 0.6], *[[0, 100, 0, 50, 50, 0.9]] * detected)
    metrics = score_boxes(truth, found, 1, np.ones(1, bool)).metrics
    assert [metrics[m] for m in ("map", "voc_map", "mean_iou", "precision")] == pytest.approx(
        [1] * 4
    )


@given(seeds)
def test_no_detection_serves_two_boxes(seed):
    truth, found = random_case(seed, 0.1, 0.1)
    matches = matching.match(truth, found, 0.5)
    partners = matches.partner[matches.partner >= 0]
    assert len(set(partners)) == len(partners)
    assert (matches.found_outcome[partners] == matches.true_outcome[matches.partner >= 0]).all()
    assert ((matches.iou >= 0.5) == (matches.true_outcome == matching.CORRECT)).all()


@given(seeds)
def test_no_threshold_makes_fewer_errors_than_the_best(seed):
    rng = np.random.default_rng(seed)
    evidence, present = rng.integers(0, 11, 30) / 10, rng.random(30) < rng.random()
    errors = [((evidence >= t) != present).sum() for t in np.arange(0.05, 1.1, 0.1)]
    assert ((evidence >= best_threshold(evidence, present)) != present).sum() == min(errors)


def test_d_prime_is_finite_for_a_perfect_observer_and_absent_without_noise_trials():
    present = np.arange(30) < 10
    metrics = signal_detection(present, present, present)
    assert metrics["d_prime"] == pytest.approx(stats.norm.ppf(10.5 / 11) - stats.norm.ppf(0.5 / 21))
    assert "d_prime" not in signal_detection(present[:10], present[:10], present[:10])


@given(seeds)
def test_a_left_out_score_is_that_of_the_other_images(seed):
    truth, found = random_case(seed, crowds=0.15, difficult=0.15)
    scored = np.ones(CLASSES, bool)
    for part, got in enumerate(score_boxes(truth, found, IMAGES, scored, parts=2).left_out):
        rest = truth[truth.image % 2 != part], found[found.image % 2 != part]
        if len(rest[0]) and len(rest[1]):
            expected = score_boxes(*rest, IMAGES, scored).metrics
            assert got == pytest.approx({name: expected[name] for name in got})
            assert ("map" in got) == ("map" in expected)


@pytest.mark.parametrize(("hits", "false_alarms"), [(0.7, 0.2), (0.98, 0.005)])
def test_the_interval_of_d_prime_holds_the_truth(hits, false_alarms):
    rng, present = np.random.default_rng(0), np.arange(500) < 250
    truth = stats.norm.ppf(hits) - stats.norm.ppf(false_alarms)
    said = rng.random((400, 500)) < np.where(present, hits, false_alarms)
    ends = np.array([sensitivity_intervals(present, own)["d_prime"] for own in said])
    assert 0.93 <= np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) <= 0.995
