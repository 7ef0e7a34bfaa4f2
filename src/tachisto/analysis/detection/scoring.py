"""Everything that is measured of one set of detections."""

from dataclasses import dataclass

import numpy as np

from tachisto.analysis.detection import matching
from tachisto.analysis.detection.boxes import Detections, Flags, Floats, TrueBoxes
from tachisto.analysis.detection.matching import Matches
from tachisto.analysis.detection.precision import coco_scores, voc_precisions
from tachisto.analysis.statistics import ratio_interval


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    precision: Floats  # see CocoScores
    voc: Floats  # see voc_precisions
    confident: Detections  # those at or above the score threshold, which `matches` is about
    matches: Matches
    # Which true boxes and confident detections count.
    true_counted: Flags
    found_counted: Flags


def score_boxes(
    truth: TrueBoxes,
    found: Detections,
    images: int,
    scored: Flags,
    score_threshold: float = 0.5,
    iou_threshold: float = 0.5,
) -> Scores:
    """`scored` says for each class whether it counts. The others only explain mistakes."""
    own = truth[scored[truth.label]], found[scored[found.label]]
    coco, voc = coco_scores(*own, images, len(scored)), voc_precisions(*own, len(scored))
    confident = found[found.score >= score_threshold]
    matches = matching.match(truth, confident, iou_threshold)
    true_counted = scored[truth.label] & truth.required
    found_counted = scored[confident.label] & (matches.found_outcome != matching.IGNORED)
    claimed = found_counted.sum()
    # A car that is called a truck is an error about cars, whether or not trucks are scored.
    partners = matches.partner[true_counted]
    found_counted[partners[partners >= 0]] = True
    counts = np.bincount(matches.found_outcome[found_counted], minlength=len(matching.OUTCOMES))
    counts[matching.MISSED] = (partners < 0).sum()

    metrics, intervals = dict(coco.figures), {}
    if true_counted.any():
        metrics["voc_map"], metrics["voc07_map"] = np.nanmean(voc, axis=0).tolist()
        owners = truth.image[true_counted]
        shares = {"mean_iou": matches.iou, "recall": matches.true_outcome == matching.CORRECT}
        for name, values in shares.items():
            metrics[name] = float(values[true_counted].mean())
            if interval := ratio_interval(owners, values[true_counted]):
                intervals[name] = max(interval[0], 0), min(interval[1], 1)
    if claimed:
        metrics["precision"] = float(counts[matching.CORRECT] / claimed)
    for error in matching.ERRORS:
        metrics[matching.OUTCOMES[error].replace(" ", "_")] = int(counts[error])
    return Scores(
        metrics, intervals, coco.precision, voc, confident, matches, true_counted, found_counted
    )
