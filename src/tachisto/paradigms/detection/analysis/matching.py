"""Pairs detections with true boxes, and names each error (after Bolya et al. 2020)."""

from dataclasses import dataclass

import numpy as np

from tachisto.paradigms.detection.analysis.boxes import (
    Detections,
    Floats,
    Indices,
    Overlaps,
    TrueBoxes,
    overlaps,
)

OUTCOMES = "correct", "missed", "wrong class", "badly placed", "duplicate", "background", "ignored"
CORRECT, MISSED, WRONG_CLASS, BADLY_PLACED, DUPLICATE, BACKGROUND, IGNORED = range(len(OUTCOMES))
ERRORS = MISSED, WRONG_CLASS, BADLY_PLACED, DUPLICATE, BACKGROUND
# Below this IoU a detection is not of that object at all.
NEAR = 0.1


@dataclass(frozen=True)
class Matches:
    # For each true box: its outcome, its detection or -1, and their IoU if the class is right.
    true_outcome: Indices
    partner: Indices
    iou: Floats
    # For each detection.
    found_outcome: Indices


def match(truth: TrueBoxes, found: Detections, least_iou: float) -> Matches:
    """No detection serves two boxes. The most confident choose first."""
    pairs = overlaps(found, truth, min(NEAR, least_iou))
    pairs = pairs[np.lexsort((-pairs.iou, pairs.found, -found.score[pairs.found]))]
    same = found.label[pairs.found] == truth.label[pairs.true]
    close, required = pairs.iou >= least_iou, truth.required[pairs.true]
    true_outcome = np.where(truth.required, MISSED, IGNORED)
    found_outcome = np.full(len(found), BACKGROUND)
    partner, iou = np.full(len(truth), -1), np.zeros(len(truth))

    def name(candidates: Overlaps, outcome: int) -> None:
        unexplained = found_outcome[candidates.found] == BACKGROUND
        found_outcome[candidates.found[unexplained]] = outcome

    def pair_up(candidates: Overlaps, outcome: int) -> None:
        for one, box, overlap in zip(*(c.tolist() for c in vars(candidates).values()), strict=True):
            if found_outcome[one] == BACKGROUND and partner[box] < 0:
                found_outcome[one] = true_outcome[box] = outcome
                partner[box], iou[box] = one, overlap * (outcome != WRONG_CLASS)

    pair_up(pairs[same & close & required], CORRECT)
    name(pairs[same & close & ~required], IGNORED)
    name(pairs[same & close], DUPLICATE)
    pair_up(pairs[same & ~close & required], BADLY_PLACED)
    pair_up(pairs[~same & close & required], WRONG_CLASS)
    name(pairs[same & required], BADLY_PLACED)
    name(pairs[close & ~truth.crowd[pairs.true]], WRONG_CLASS)
    return Matches(true_outcome, partner, iou, found_outcome)
