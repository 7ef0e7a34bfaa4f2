"""Everything that is measured of one set of detections."""

from dataclasses import dataclass

import numpy as np

from tachisto.errors import InputError
from tachisto.paradigms.detection.analysis import matching
from tachisto.paradigms.detection.analysis.boxes import Detections, Flags, Floats, TrueBoxes
from tachisto.paradigms.detection.analysis.matching import Matches
from tachisto.paradigms.detection.analysis.precision import coco_scores, voc_precisions

JACKKNIFE_PARTS = 20


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, float]
    # The metrics that are no mean over boxes, without each part of the images in turn.
    left_out: list[dict[str, float]]
    precision: Floats  # see CocoScores
    voc: Floats  # see voc_precisions
    confident: Detections  # those at or above the score threshold, which `matches` is about
    matches: Matches
    # Which true boxes and confident detections count.
    true_counted: Flags
    found_counted: Flags


def require_same_scale(threshold: float, scores: Floats | None = None) -> None:
    """Without `scores`, those are a detector's own, from 0 to 1."""
    low, high = (0, 1) if scores is None or not len(scores) else (scores.min(), scores.max())
    if threshold > 1 >= high:
        raise InputError(
            f"task.score_threshold={threshold:g} is above every possible score, since these run "
            f"from 0 to 1. For {threshold:g}%, give {threshold / 100:g}."
        )
    if 0 < threshold < 1 and low >= 0 and high > 1.001:
        raise InputError(
            f"The detections' scores reach {high:g}, and task.score_threshold={threshold:g} is for "
            "scores from 0 to 1. Give one on their scale, such as 50 for percentages."
        )


def score_boxes(
    truth: TrueBoxes,
    found: Detections,
    images: int,
    scored: Flags,
    score_threshold: float = 0.5,
    iou_threshold: float = 0.5,
    parts: int = 0,
) -> Scores:
    """`scored` says for each class whether it counts. The others only explain mistakes.

    With `parts`, the images are dealt into that many, and each part is left out in turn.
    """
    own = truth[scored[truth.label]], found[scored[found.label]]
    subsets = [np.arange(images) % parts != part for part in range(parts)]
    coco = coco_scores(*own, images, len(scored), subsets)
    voc, *voc_parts = voc_precisions(*own, len(scored), subsets)
    confident = found[found.score >= score_threshold]
    matches = matching.match(truth, confident, iou_threshold)
    true_counted = scored[truth.label] & truth.required
    found_counted = scored[confident.label] & (matches.found_outcome != matching.IGNORED)
    claimed = found_counted.copy()
    # A car that is called a truck is an error about cars, whether or not trucks are scored.
    partners = matches.partner[true_counted]
    found_counted[partners[partners >= 0]] = True
    counts = np.bincount(matches.found_outcome[found_counted], minlength=len(matching.OUTCOMES))
    counts[matching.MISSED] = (partners < 0).sum()

    def ranked(figures: dict[str, float], voc: Floats, claims: Flags) -> dict[str, float]:
        if not np.isnan(voc).all():
            figures = figures | dict(
                zip(("voc_map", "voc07_map"), np.nanmean(voc, axis=0).tolist(), strict=True)
            )
        right = matches.found_outcome[claims] == matching.CORRECT
        return figures | ({"precision": float(right.mean())} if len(right) else {})

    metrics = ranked(coco.figures, voc, claimed)
    left_out = [
        ranked(figures, own_voc, claimed & subset[confident.image])
        for figures, own_voc, subset in zip(coco.of_subsets, voc_parts, subsets, strict=True)
    ]
    if true_counted.any():
        metrics["mean_iou"] = float(matches.iou[true_counted].mean())
        metrics["recall"] = float((matches.true_outcome == matching.CORRECT)[true_counted].mean())
    for error in matching.ERRORS:
        metrics[matching.OUTCOMES[error].replace(" ", "_")] = int(counts[error])
    return Scores(
        metrics, left_out, coco.precision, voc, confident, matches, true_counted, found_counted
    )
