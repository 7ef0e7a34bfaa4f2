"""How often the intervals of average precision and of BLEU hold the truth.

    python scripts/simulate_jackknife.py [STUDIES]

A study is one test set from a simulated detector or captioner. The truth is the mean score of all
the studies, and so that of a test set of this size.
"""

import sys
from collections.abc import Callable

import numpy as np

from tachisto.analysis.intervals import Score, condition_estimate, jackknifed
from tachisto.paradigms.detection.analysis.boxes import Detections, TrueBoxes
from tachisto.paradigms.detection.analysis.scoring import JACKKNIFE_PARTS, score_boxes
from tachisto.paradigms.retrieval.caption_scores import SCORES, corpus_scores, left_out_scores

ITEMS, CLASSES = 200, 10
Study = dict[str, tuple[float, list[float]]]


def detector(rng: np.random.Generator) -> Study:
    """Some classes are rare, and some images are hard for all of their boxes."""
    image = np.repeat(np.arange(ITEMS), rng.poisson(4, ITEMS))
    commonness = 1 / np.arange(1, CLASSES + 1)
    label = rng.choice(CLASSES, len(image), p=commonness / commonness.sum())
    xywh = rng.uniform([0, 0, 20, 20], [500, 500, 150, 150], (len(image), 4))
    twice, hardness = np.tile(np.arange(len(image)), 2), rng.lognormal(0, 0.6, ITEMS)
    error = hardness[image[twice]] * np.repeat([0.07, 0.4], len(image))
    moved = xywh[twice] + error[:, None] * np.tile(xywh[twice, 2:], 2) * rng.normal(
        size=(len(twice), 4)
    )
    found = Detections(
        image[twice], label[twice], np.abs(moved), np.exp(-error * rng.gamma(3, size=len(twice)))
    )
    truth, scored = TrueBoxes.plain(image, label, xywh), np.ones(CLASSES, bool)
    scores = score_boxes(truth, found, ITEMS, scored, parts=JACKKNIFE_PARTS)
    return {
        name: (scores.metrics[name], [part[name] for part in scores.left_out])
        for name in ("map", "map_50", "voc_map", "precision")
    }


def captioner(rng: np.random.Generator) -> Study:
    """A caption's words are right with a chance of its own, and longer runs of them more rarely."""
    length, chance = rng.integers(8, 14, ITEMS), rng.beta(3, 4, ITEMS)
    right = rng.random((ITEMS, 13)) < chance[:, None]
    right &= np.arange(13) < length[:, None]
    windows = (np.lib.stride_tricks.sliding_window_view(right, n, axis=1) for n in range(1, 5))
    matched = [own.all(axis=2).sum(axis=1) for own in windows]
    reference = length + rng.integers(-1, 2, ITEMS)
    tallies = np.column_stack(
        [matched[0] / length, length, reference, *matched, *(length - n for n in range(4))]
    )
    return dict(
        zip(
            SCORES,
            zip(corpus_scores(tallies), left_out_scores(tallies).T, strict=True),
            strict=True,
        )
    )


def coverage(study: Callable[[np.random.Generator], Study], count: int) -> dict[str, float]:
    studies, found = [study(np.random.default_rng(seed)) for seed in range(count)], {}
    for name in studies[0]:
        truth, held = np.mean([own[name][0] for own in studies]), []
        for value, without in (own[name] for own in studies):
            items = jackknifed(value, without, range(len(without)))
            estimate = condition_estimate([Score(value, items=items)], share=True)
            held.append(estimate.low <= truth <= estimate.high)
        found[name] = float(np.mean(held))
    return found


if __name__ == "__main__":
    for kind in (detector, captioner):
        print(coverage(kind, int(sys.argv[1]) if sys.argv[1:] else 1000))
